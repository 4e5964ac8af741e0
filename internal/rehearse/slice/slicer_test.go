package slice

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/report"
)

var inShop = Guess{Namespaces: []string{"shop"}}

func TestWrittenNamespaceBringsItsDirectNeighbours(t *testing.T) {
	c := newTestCluster(t)
	c.application("shop/web", "n1").calls("db.data")
	c.application("shop/idle")
	c.application("data/db", "n2").calls("backup.data")
	c.application("data/backup", "n3")
	c.application("edge/proxy", "n4").calls("web.shop.svc")
	c.application("edge/cache", "n5").calls("proxy")
	c.application("edge/aliased", "n6").calls("alias")
	c.application("edge/assumed", "n7")
	c.yaml(`{apiVersion: v1, kind: Service, metadata: {name: alias, namespace: edge},
		spec: {type: ExternalName, externalName: web.shop.svc.cluster.local}}`)
	c.config.Assumptions.Calls = []assumptions.CallRule{{From: "edge/assumed", To: "idle.shop"}}

	s := c.around(inShop)
	c.wantPlayed(s, kube.KindDeployment, "shop/web shop/idle data/db edge/proxy edge/aliased edge/assumed")
	c.wantPlayed(s, kube.KindPod, "shop/web-0 data/db-0 edge/proxy-0 edge/aliased-0 edge/assumed-0")
	if nodes := c.played(s, kube.KindNode); !nodes.HasAll("n1", "n2", "n4") || nodes.HasAny("n3", "n5", "n19") {
		t.Errorf("the slice has the nodes %v", nodes)
	}
}

func TestWrittenNodeBringsWhatMayHaveToMove(t *testing.T) {
	c := newTestCluster(t)
	c.application("shop/web", "n1", "n2").calls("db.data")
	c.application("shop/other", "n3")
	c.application("shop/follower", "n4").edit(func(spec *corev1.PodSpec) {
		required := []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelTopologyZone}}
		spec.Affinity = &corev1.Affinity{
			PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required},
		}
	})
	c.application("data/db", "n5")
	c.application("edge/proxy", "n6").calls("web.shop")
	c.yaml(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly, namespace: edge}}`)

	s := c.around(Guess{Nodes: []string{"n1", "no-such-node"}})
	c.wantPlayed(s, kube.KindDeployment, "shop/web shop/follower data/db")
	c.wantPlayed(s, kube.KindCronJob, "edge/nightly")
}

func TestApplicationIsPlayedWithAllThatActsOnIt(t *testing.T) {
	c := newTestCluster(t)
	for _, name := range []string{"web", "other"} {
		c.application("shop/"+name, map[string]string{"web": "n1", "other": "n2"}[name]).edit(func(s *corev1.PodSpec) {
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
			s.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		})
		c.yaml(`
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `, namespace: shop}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: ` + name + `},
 spec: {claimRef: {namespace: shop, name: ` + name + `}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: ` + name + `, namespace: shop},
 spec: {selector: {matchExpressions: [{key: app, operator: In, values: [` + name + `]}]}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: ` + name + `, namespace: shop},
 spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ` + name + `}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: ` + name + `, namespace: shop,
 ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: ` + name + `}]}}`)
	}

	s := c.around(Guess{Nodes: []string{"n1"}})
	for _, kind := range []kube.Kind{
		kube.KindService, kube.KindPersistentVolumeClaim, kube.KindPodDisruptionBudget,
		kube.KindHorizontalPodAutoscaler,
	} {
		c.wantPlayed(s, kind, "shop/web")
	}
	c.wantPlayed(s, kube.KindPersistentVolume, "web")
	c.wantPlayed(s, kube.KindSecret, "shop/web shop/other")

	c.yaml(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: all, namespace: shop,
		ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: other}]}}`)
	c.wantPlayed(c.around(Guess{Nodes: []string{"n1"}}), kube.KindDeployment, "shop/web shop/other")
}

func TestEverySliceHasInfrastructureAndAllThatIsUnsettled(t *testing.T) {
	c := newTestCluster(t)
	c.application("kube-system/dns", "n1")
	c.application("hooks/policy", "n2")
	c.application("ops/controller", "n3")
	c.application("apps/fine", "n4")
	c.application("apps/unready", "n5").pods[0].Status.Conditions = nil
	c.application("apps/rolling", "n6").deployment.Status.UpdatedReplicas = 0
	c.application("apps/restarted", "n7").pods[0].Status.ContainerStatuses = []corev1.ContainerStatus{{
		LastTerminationState: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(taken)},
		},
	}}
	c.node("lost").Status.Conditions[0].Status = corev1.ConditionUnknown
	c.application("apps/stranded", "lost")
	for _, name := range []string{"meshed", "meshed-too"} {
		pod := c.application("apps/"+name, "n8").pods[0]
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy"})
	}
	c.yaml(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: policy},
 webhooks: [{name: a.example, clientConfig: {service: {namespace: hooks, name: policy}}}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: ops},
 roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, namespace: ops, name: default}]}`)

	c.wantPlayed(c.around(Guess{}), kube.KindDeployment, "kube-system/dns hooks/policy ops/controller "+
		"apps/unready apps/rolling apps/restarted apps/stranded apps/meshed")
}

func TestNamespacesThatNameEachOtherArePlayedTogether(t *testing.T) {
	c := newTestCluster(t)
	for i, path := range []string{"shop/web", "reports/reader", "routes/api", "tenant/other", "apart/app"} {
		c.application(path, []string{"n1", "n2", "n3", "n4", "n5"}[i])
	}
	c.find(deployment("shop", "web")).GetLabels()["kustomize.toolkit.fluxcd.io/namespace"] = "tenant"
	c.yaml(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: read, namespace: shop},
 roleRef: {kind: Role, name: read}, subjects: [{kind: Group, name: "system:serviceaccounts:reports"}]}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: api, namespace: routes},
 spec: {parentRefs: [{name: public, namespace: shop}]}}`)

	s := c.around(inShop)
	c.wantPlayed(s, kube.KindDeployment, "shop/web reports/reader routes/api")
	c.wantPlayed(s, kube.KindNamespace, "bulk shop reports routes tenant")
}

func TestSliceHasSpareNodesOfEachType(t *testing.T) {
	c := newTestCluster(t)
	for _, name := range []string{"arm-full", "arm-a", "arm-b"} {
		c.node(name).Labels[corev1.LabelArchStable] = "arm64"
	}
	c.node("tainted").Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	c.application("apps/filler", "arm-full", "arm-full")

	c.wantPlayed(c.around(Guess{}), kube.KindNode, "n0 n1 n10 arm-a arm-b")
}

func TestWhenTheWholeClusterIsPlayed(t *testing.T) {
	c := newTestCluster(t)
	c.wantWhole(c.around(Guess{Namespaces: []string{"bulk"}}), "more than half")
	c.wantWhole(c.around(Guess{Whole: "it must"}), "it must")
	c.wantWhole(c.around(Guess{Targets: []Target{{Name: "typo"}}}), "nothing called typo")

	withGap := c.config
	withGap.Source.Copy = c.copy()
	nodes := snapshot.Type{Version: "v1", Resource: "nodes", Kind: "Node"}
	withGap.Source.Copy.Gaps = snapshot.Gaps{{Type: nodes, Cause: snapshot.Forbidden}}
	c.wantWhole(new(Slicer).Around(withGap, Guess{}), "may lack some nodes")

	withOperator := c.config
	withOperator.Operators.Requests = make([]operators.Request, 1)
	c.wantWhole(new(Slicer).Around(withOperator, Guess{}), "an operator runs")

	var r report.Report
	(*Slicer)(nil).Around(c.config, Guess{}).Describe(&r)
	if r.Slice != nil || r.WholeBecause != "" {
		t.Errorf("with no slicer the report has the slice %v and the reason %q", r.Slice, r.WholeBecause)
	}
}

func TestCopyIsIndexedOnce(t *testing.T) {
	c := newTestCluster(t)
	c.config.Source.Copy = c.copy()
	var slicer Slicer
	first, second := slicer.Around(c.config, Guess{}), slicer.Around(c.config, inShop)
	c.config.Source.Copy = c.copy()
	if third := slicer.Around(c.config, Guess{}); first.index != second.index || third.index == first.index {
		t.Error("want one index for each copy")
	}
}

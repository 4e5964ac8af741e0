package slice

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
	"github.com/kubedry/kubedry/internal/report"
)

// newChain returns a cluster in which front calls mid, which calls back, which calls store.
func newChain(t *testing.T) *testCluster {
	c := newTestCluster(t)
	c.application("a/front", "n1").calls("mid.b")
	c.application("b/mid", "n2").calls("back.c")
	c.application("c/back", "n3").calls("store.d")
	c.application("d/store", "n4").edit(func(spec *corev1.PodSpec) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
		spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	})
	c.find(service("d", "store")).(*corev1.Service).Spec.Ports = []corev1.ServicePort{{Port: 80, NodePort: 30080}}
	c.yaml(`{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: n4},
		spec: {drivers: [{name: disks.example, allocatable: {count: 2}}]}}`)
	return c
}

func TestWidenAddsWhatThePlayHasReached(t *testing.T) {
	deployments := schema.GroupResource{Group: "apps", Resource: "deployments"}
	pods := corev1.Resource("pods")
	requesting := func(r Request) Footprint { return Footprint{Requests: []Request{r}} }
	for name, test := range map[string]struct {
		footprint Footprint
		want      string
	}{
		"an object by name":   {requesting(Request{Resource: deployments, Namespace: "b", Name: "mid"}), "b/mid"},
		"a list by label":     {requesting(Request{Resource: deployments, LabelSelector: "app=back"}), "c/back"},
		"the pods of a node":  {requesting(Request{Resource: pods, FieldSelector: "spec.nodeName=n1"}), "a/front"},
		"a written namespace": {Footprint{WrittenIn: []string{"b"}}, "a/front b/mid c/back"},
		"a refused write":     {Footprint{Written: []kube.Ref{deployment("a", "new")}}, "a/front b/mid"},
		"a written node":      {Footprint{WrittenNodes: []string{"n3"}}, "c/back d/store"},
		"a node in trouble":   {Footprint{DisturbedNodes: []string{"n2"}}, "b/mid c/back"},
		"a named namespace":   {Footprint{Named: []string{"c"}}, "c/back"},
		"a node port":         {Footprint{Taken: []string{"node port 30080"}}, "d/store"},
		"too many volumes":    {Footprint{NewClaims: map[string]int{"n4": 2}}, "d/store"},
		"an error":            {Footprint{Reported: []kube.Ref{deployment("c", "back")}}, "b/mid c/back d/store"},
		"an old problem":      {Footprint{Preexisting: []kube.Ref{deployment("c", "back")}}, "c/back d/store"},
		"a failed call":       {Footprint{CutOff: []kube.Ref{deployment("c", "back")}}, "a/front b/mid c/back"},
		"an outage":           {Footprint{Down: []kube.Ref{service("d", "store")}}, "a/front b/mid c/back d/store"},
		"a new alias":         {Footprint{Aliases: []string{"store.d.svc.cluster.local"}}, "d/store"},
		"a new address": {
			Footprint{Workloads: []Workload{{Dialled: []address.Address{{Host: "store.d", Port: 80}}}}}, "d/store",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newChain(t)
			s := c.around(Guess{})
			if !s.Widen(&test.footprint) {
				t.Fatal("the slice was not widened")
			}
			c.wantPlayed(s, kube.KindDeployment, test.want)
			if s.Widen(&test.footprint) || s.plays != 2 {
				t.Errorf("the same footprint has widened it again; plays: %d", s.plays)
			}
		})
	}
}

func TestWidenLeavesASliceThatWasEnough(t *testing.T) {
	c := newChain(t)
	s := c.around(Guess{Namespaces: []string{"a"}})
	enough := &Footprint{
		WrittenIn: []string{"a"}, Written: []kube.Ref{deployment("a", "front")},
		Requests:  []Request{{Resource: corev1.Resource("pods"), LabelSelector: "app=none"}},
		NewClaims: map[string]int{"n4": 1}, BoundTo: []string{"n1", ""},
	}
	if s.Widen(enough) {
		t.Errorf("the slice was widened to %v", c.played(s, kube.KindDeployment))
	}
}

func TestWidenLooksAtHarmOnlyOnceItsCauseIsPlayed(t *testing.T) {
	c := newChain(t)
	s := c.around(Guess{})
	s.Widen(&Footprint{Named: []string{"d"}, CutOff: []kube.Ref{deployment("c", "back")}})
	c.wantPlayed(s, kube.KindDeployment, "d/store")
}

func TestWidenAddsTheOtherRightsOfAWorkloadThatLacksSome(t *testing.T) {
	c := newChain(t)
	c.yaml(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: read, namespace: d},
 roleRef: {kind: Role, name: read}, subjects: [{kind: ServiceAccount, namespace: a, name: default}]}`)
	s := c.around(Guess{ReadNamespaces: []string{"a"}})
	c.wantPlayed(s, kube.KindRoleBinding, "")

	lost := report.Finding{Code: report.AccessLost, Severity: report.Warning, Object: deployment("a", "front")}
	var f Footprint
	f.addReport(report.Report{Findings: []report.Finding{lost}})
	if !s.Widen(&f) {
		t.Fatal("the slice was not widened")
	}
	c.wantPlayed(s, kube.KindRoleBinding, "d/read")
}

func TestWidenAddsNodes(t *testing.T) {
	agent := kube.KindDaemonSet.Named("logs", "agent")
	for name, test := range map[string]struct {
		footprint Footprint
		want      []string
	}{
		"by the scheduler":  {Footprint{Needs: leftout.Needs{Nodes: []string{"n19"}}}, []string{"n19"}},
		"by nodeName":       {Footprint{BoundTo: []string{"n18"}}, []string{"n18"}},
		"for a DaemonSet":   {Footprint{Written: []kube.Ref{agent}}, []string{"n18", "n19"}},
		"for its ConfigMap": {Footprint{Written: []kube.Ref{kube.KindConfigMap.Named("logs", "x")}}, []string{"n19"}},
		"for a lost zone":   {Footprint{LostZones: []string{""}}, []string{"n18", "n19"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTestCluster(t)
			c.daemonSet("logs", "agent")
			s := c.around(Guess{})
			if before := c.played(s, kube.KindNode); before.HasAny(test.want...) {
				t.Fatalf("the first slice has the nodes %v", sets.List(before))
			}
			s.Widen(&test.footprint)
			nodes, pods := c.played(s, kube.KindNode), c.played(s, kube.KindPod)
			if !nodes.HasAll(test.want...) || pods.Len() != nodes.Len() {
				t.Errorf("the slice has the nodes %v, and the pods %v", sets.List(nodes), sets.List(pods))
			}
		})
	}
}

func TestWidenGivesUpForTheWholeCluster(t *testing.T) {
	dns, corefile := deployment("kube-system", "dns"), kube.KindConfigMap.Named("kube-system", "dns")
	for because, footprint := range map[string]Footprint{
		"it is needed":                        {Needs: leftout.Needs{Whole: "it is needed"}},
		"could keep any pod from starting":    {BlocksAll: true},
		"writes ConfigMap kube-system/dns":    {Written: []kube.Ref{corefile}},
		"writes Deployment ops/controller":    {Written: []kube.Ref{deployment("ops", "controller")}},
		"Deployment kube-system/dns is in":    {Reported: []kube.Ref{dns}},
		"Service kube-system/dns is in":       {Down: []kube.Ref{service("kube-system", "dns")}},
		"writes Deployment edge/ingress":      {Written: []kube.Ref{deployment("edge", "ingress")}},
		"any workload may have rights from":   {Written: []kube.Ref{kube.KindRole.Named("open", "read")}},
		"more than half of its pods would be": {Named: []string{"bulk"}},
	} {
		t.Run(because, func(t *testing.T) {
			c := newTestCluster(t)
			c.application("kube-system/dns", "n1")
			c.application("ops/controller", "n2")
			c.application("edge/ingress", "n3").edit(func(spec *corev1.PodSpec) {
				spec.Containers[0].Args = []string{"--controller-class=example.com/proxy"}
			})
			c.yaml(`
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: public}, spec: {controller: example.com/proxy}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ops},
 rules: [{verbs: [patch], resources: [pods]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: ops},
 roleRef: {kind: ClusterRole, name: ops}, subjects: [{kind: ServiceAccount, namespace: ops, name: default}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: read, namespace: open},
 roleRef: {kind: Role, name: read}, subjects: [{kind: Group, name: "system:authenticated"}]}`)
			s := c.around(Guess{})
			if !s.Widen(&footprint) {
				t.Error("the slice was not widened")
			}
			c.wantWhole(s, because)
			if s.Widen(nil) {
				t.Error("the whole cluster was widened")
			}
		})
	}
}

func TestWideningComesToAnEnd(t *testing.T) {
	c := newChain(t)
	s := c.around(Guess{})
	for _, namespace := range []string{"a", "b", "c", "d"} {
		s.Widen(&Footprint{Named: []string{namespace}})
	}
	c.wantWhole(s, "each of 4 slices")
}

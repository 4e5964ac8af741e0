package syncer

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/argocd"
)

// objectOf returns an object of a kind that has some more fields, which are in flow style.
func objectOf(t *testing.T, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	apiVersion := map[string]string{"Deployment": "apps/v1", "Job": "batch/v1", "Widget": "example.com/v1"}[kind]
	if apiVersion == "" {
		apiVersion = "v1"
	}
	object := new(unstructured.Unstructured)
	if err := yaml.Unmarshal([]byte("{apiVersion: "+apiVersion+", kind: "+kind+", "+fields+"}"), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestKeepLiveValues(t *testing.T) {
	for _, c := range []struct{ name, kind, base, head, live, want string }{{
		name: "a placeholder that stays keeps the live value, and one that is new does not", kind: "ConfigMap",
		base: "data: {host: a.placeholder, image: nginx, drifted: git}",
		head: "data: {host: a.placeholder, image: placeholder, drifted: git}",
		live: "data: {host: a.example.com, image: nginx, drifted: hand}",
		want: "data: {host: a.example.com, image: placeholder, drifted: git}",
	}, {
		name: "a variable may stand for a number", kind: "Deployment",
		base: "spec: {replicas: placeholder}", head: "spec: {replicas: placeholder}",
		live: "spec: {replicas: 3}", want: "spec: {replicas: 3}",
	}, {
		name: "a Secret changes only where the revisions differ", kind: "Secret",
		base: "stringData: {same: a, edited: a, dropped: a}",
		head: "stringData: {same: a, edited: b, added: b}",
		live: "data: {same: TElWRQ==, edited: TElWRQ==, dropped: TElWRQ==}",
		want: "data: {same: TElWRQ==, edited: Yg==, added: Yg==}",
	}, {
		name: "the marks of the owner stay", kind: "ConfigMap",
		base: "data: {}", head: "data: {}",
		live: "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps, other: a}}",
		want: "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps}}, data: {}",
	}} {
		t.Run(c.name, func(t *testing.T) {
			got := objectOf(t, c.kind, c.head)
			keepLiveValues(got, objectOf(t, c.kind, c.base), objectOf(t, c.kind, c.live))
			if diff := cmp.Diff(objectOf(t, c.kind, c.want), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestIgnoredFields(t *testing.T) {
	got := objectOf(t, "Deployment", "spec: {replicas: 2, list: [{a/b: git}], paused: true}")
	live := objectOf(t, "Deployment", "spec: {replicas: 7, list: [{a/b: live}], paused: false, other: live}")
	rule := argocd.IgnoreRule{
		JSONPointers:      []string{"/spec/list/0/a~1b", "/spec/other", "/spec/list/9"},
		JQPathExpressions: []string{".spec.replicas", ".spec | keys"},
	}
	for _, field := range rule.Fields() {
		copyField(live, got, field)
	}
	want := objectOf(t, "Deployment", "spec: {replicas: 7, list: [{a/b: live}], paused: true}")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestHealth(t *testing.T) {
	const started = "status: {startTime: '2026-01-01T00:00:00Z', "
	for _, c := range []struct {
		kind, fields    string
		goal            goal
		reached, failed bool
	}{
		{kind: "Deployment", fields: "spec: {replicas: 1}", goal: ready},
		{kind: "Deployment", fields: "spec: {replicas: 1, paused: true}", goal: ready, reached: true},
		{kind: "Deployment", fields: "spec: {replicas: 1}", goal: finished, reached: true},
		{kind: "Widget", fields: "metadata: {generation: 2}, status: {observedGeneration: 1}", goal: ready,
			reached: true},
		{kind: "Job", fields: started + "active: 1}", goal: ready},
		{kind: "Job", fields: started + "active: 1}", goal: readyButForJobs, reached: true},
		{kind: "Job", fields: started + "conditions: [{type: Failed, status: 'True'}]}", goal: finished, failed: true},
		{kind: "Job", fields: started + "completionTime: '2026-01-01T00:01:00Z'}", goal: finished, reached: true},
		{kind: "Pod", fields: "status: {phase: Running}", goal: finished},
		{kind: "Pod", fields: "status: {phase: Failed}", goal: finished, failed: true},
	} {
		object := objectOf(t, c.kind, c.fields)
		if got := c.goal(kube.RefOf(object), object); got.reached != c.reached || got.failed != c.failed {
			t.Errorf("%s with %s: got %+v", c.kind, c.fields, got)
		}
	}
}

func TestAssumedKinds(t *testing.T) {
	for _, c := range []struct{ kind, namespace, want string }{
		{"Gateway", "shop", "gateways.example.com Namespaced"},
		{"Policy", "shop", "policies.example.com Namespaced"},
		{"Cluster", "shop", "clusters.example.com Namespaced"},
		{"ClusterIssuer", "shop", "clusterissuers.example.com Cluster"},
		{"NodePool", "", "nodepools.example.com Cluster"},
	} {
		crd := schemalessCRDFor([]*unstructured.Unstructured{
			stub("example.com/v1", c.kind, c.namespace, "a"), stub("example.com/v1beta1", c.kind, c.namespace, "b"),
		})
		if got := crd.Name + " " + string(crd.Spec.Scope); got != c.want || len(crd.Spec.Versions) != 2 {
			t.Errorf("got %s in %d versions, want %s in 2", got, len(crd.Spec.Versions), c.want)
		}
	}
}

package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

// startPods plays a scheduler and kubelets that start every new pod at once.
func startPods(_ fakeapi.Request, o *unstructured.Unstructured) error {
	if o.GetKind() != "Pod" {
		return nil
	}
	return unstructured.SetNestedField(o.Object, "Running", "status", "phase")
}

// webReadsLogs lets the ServiceAccount shop/web read the logs of pods in shop.
func webReadsLogs(review authorizationv1.SubjectAccessReviewSpec) bool {
	readLogs := authorizationv1.ResourceAttributes{Namespace: "shop", Verb: "get", Resource: "pods", Subresource: "log"}
	return review.User == "system:serviceaccount:shop:web" && *review.ResourceAttributes == readLogs
}

// breakage is what goes wrong after a fault's checks have passed.
type breakage func(testCluster)

// replacing replaces an object. Its argument is the object's YAML without the outer braces.
func replacing(fields string) breakage {
	return func(c testCluster) { c.api.Replace("{" + fields + "}") }
}

// refusingWrites has every write fail. With a nil error, writes succeed but no controller acts on them.
func refusingWrites(err error) breakage {
	return func(c testCluster) {
		c.api.Admit(func(fakeapi.Request, *unstructured.Unstructured) error { return err })
	}
}

func TestChecksPassUntilSomethingBreaks(t *testing.T) {
	const (
		web        = "metadata: {name: web, namespace: shop}, "
		deployment = "apiVersion: apps/v1, kind: Deployment, " + web
		node       = "apiVersion: v1, kind: Node, metadata: {name: worker-2}, "
		ready      = "status: {conditions: [{type: Ready, status: 'True'}]}"
	)
	tests := []struct {
		fault  string
		breaks breakage
		want   string
	}{
		{"missing-image", replacing(deployment + "spec: {replicas: 0}"), "shop/web: it has 0 of 2 pods available"},
		{
			"missing-image",
			replacing(deployment + "spec: {replicas: 2}, " +
				"status: {replicas: 3, updatedReplicas: 1, availableReplicas: 2}"),
			"its rollout has not finished",
		},
		{"zone-down", replacing(node + "status: {}"), "Node worker-2: it is not ready"},
		{
			"zone-down",
			replacing(node + ready + ", spec: {taints: [{key: node.kubernetes.io/unreachable}]}"),
			"it still has the taint",
		},
		{
			"namespace-finalizer",
			replacing("apiVersion: v1, kind: Namespace, " +
				"metadata: {name: old, deletionTimestamp: '2026-01-01T00:00:00Z'}"),
			"it is still being deleted",
		},
		{
			"service-selector",
			replacing("apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, endpoints: [{addresses: [10.9.9.9]}], " +
				"metadata: {name: web, namespace: shop, labels: {kubernetes.io/service-name: web}}"),
			"none of its pods is a ready endpoint",
		},
		{
			"service-selector",
			replacing("apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, endpoints: [{addresses: [10.0.0.1]}], " +
				"metadata: {name: web, namespace: shop, labels: {kubernetes.io/service-name: web}}"),
			"its pod web-2 is not a ready endpoint",
		},
		{
			"hpa-no-request",
			replacing("apiVersion: v1, kind: Pod, metadata: {name: new, namespace: shop, labels: {app: web}}, " +
				"spec: {containers: [{name: web}]}, " +
				"status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}"),
			"cannot compute a number of replicas",
		},
		{
			"hpa-no-request",
			replacing("apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, " + web +
				"spec: {scaleTargetRef: {apiVersion: example.com/v1, kind: Deployment, name: web}}"),
			"it has no HorizontalPodAutoscaler",
		},
		{
			"budget-blocks-drain",
			replacing("apiVersion: policy/v1, kind: PodDisruptionBudget, " + web + "spec: {selector: {}}"),
			"no PodDisruptionBudget keeps any of its pods up",
		},
		{"budget-blocks-drain", refusingWrites(apierrors.NewTooManyRequests("no", 0)), "web-1 cannot be evicted: no"},
		{"rolebinding-deleted", func(c testCluster) { c.api.Allow(nil) }, "ServiceAccount web may not get pods/log"},
		{
			"webhook-down",
			refusingWrites(apierrors.NewInternalError(errors.New("failed calling webhook"))),
			"a new pod is refused",
		},
		{"webhook-down", refusingWrites(nil), "a new pod is not scheduled"},
		{
			"deny-all",
			func(c testCluster) { c.environment.failingPods = sets.New("web-2") },
			"fails in pod shop/web-2: timed out",
		},
	}
	for _, test := range tests {
		t.Run(test.want, func(t *testing.T) {
			c := newTestCluster(t)
			c.api.Admit(startPods)
			c.api.Allow(webReadsLogs)
			in := c.findAsInDrill(t, test.fault, 0)
			if err := c.Check(t.Context(), in, in.Fault.Checks).Err(); err != nil {
				t.Fatalf("the healthy cluster fails: %v", err)
			}
			test.breaks(c)
			before := c.contents(t)
			err := c.Check(t.Context(), in, in.Fault.Checks).Err()
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v", err)
			}
			if diff := gocmp.Diff(before, c.contents(t)); diff != "" {
				t.Errorf("the check has left something behind:\n%s", diff)
			}
		})
	}
}

func TestACheckThatFailsWithoutTheFaultIsDropped(t *testing.T) {
	c := newTestCluster(t)
	in := c.findAsInDrill(t, "missing-image", 0)
	passing, failing := Check{Test: answersTest, Path: "/api"}, Check{Test: answersTest, Path: "/absent"}
	in.Fault.Checks = []Check{failing, passing}
	failures := c.DropFailingChecks(t.Context(), in, 0)
	if len(failures) != 1 || failures[0].Check != failing || !slices.Equal(in.Fault.Checks, []Check{passing}) {
		t.Errorf("got the failures %v, and the checks %v", failures, in.Fault.Checks)
	}
	if c.AwaitSymptoms(t.Context(), in, in.Fault.Checks) != nil || c.environment.waited != symptomTimeout {
		t.Errorf("a check that passes is a symptom, or the wait took %s", c.environment.waited)
	}
	if !c.AwaitSymptoms(t.Context(), in, []Check{failing}).Has(failing) {
		t.Error("a check that fails is no symptom")
	}
}

func TestANodeWithoutPodsIsTriedWithANewOne(t *testing.T) {
	c := newTestCluster(t)
	var placed []string
	c.api.Admit(func(r fakeapi.Request, o *unstructured.Unstructured) error {
		if r.Verb == "create" {
			placed = append(placed, kube.StringField(o, "spec", "nodeName"))
		}
		return startPods(r, o)
	})
	drained, err := c.Find(t.Context(), builtInFault(t, "ip-forward-off"), Selection{Target: "worker-3"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	c.Application, c.Namespace = labels.Set{"part-of": "drill"}, "shop"
	err = c.Check(t.Context(), drained, drained.Fault.Checks).Err()
	if err != nil || !slices.Equal(placed, []string{"worker-3"}) {
		t.Errorf("got %v, with pods on %v", err, placed)
	}
}

func TestAPodThatRestartsIsNotStable(t *testing.T) {
	c := newTestCluster(t)
	in, stable := c.findAsInDrill(t, "missing-image", 0), []Check{{Test: "stable"}}
	if err := c.Check(t.Context(), in, stable).Err(); err != nil {
		t.Fatal(err)
	}
	c.api.Before(func(fakeapi.Request) error {
		c.api.Set("kubelet", fmt.Sprintf("{kind: Pod, metadata: {name: web-2}, "+
			"status: {containerStatuses: [{name: web, restartCount: %d}]}}", int(c.environment.waited.Seconds())))
		return nil
	})
	err := c.Check(t.Context(), in, stable).Err()
	if err == nil || !strings.Contains(err.Error(), "web-2 does not stay up") {
		t.Errorf("got %v", err)
	}
}

package plugins

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/apis/apps"
	"k8s.io/kubernetes/pkg/apis/autoscaling"
	"k8s.io/kubernetes/pkg/apis/core"
)

// request is an admission request in the namespace shop. Its operation is a creation unless it says otherwise.
type request struct {
	operation   admission.Operation
	resource    string
	subresource string
	object, old runtime.Object
	user        string
	dryRun      bool
}

func (r request) attributes() admission.Attributes {
	if r.operation == "" {
		r.operation = admission.Create
	}
	resource := schema.ParseGroupResource(r.resource).WithVersion("v1")
	return admission.NewAttributesRecord(r.object, r.old, schema.GroupVersionKind{}, "shop", "web", resource,
		r.subresource, r.operation, nil, r.dryRun, &user.DefaultInfo{Name: r.user})
}

// admit passes r through both phases of admission, as the API server does.
func admit(t *testing.T, plugin admission.Interface, r request) error {
	chain := admission.NewChainHandler(plugin)
	if err := chain.Admit(t.Context(), r.attributes(), nil); err != nil {
		return err
	}
	return chain.Validate(t.Context(), r.attributes(), nil)
}

func ownedBy(owner types.UID) metav1.ObjectMeta {
	return metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{UID: owner, Controller: new(true)}}}
}

func TestFlowControlDelay(t *testing.T) {
	const group = ".flowcontrol.apiserver.k8s.io"
	tests := []struct {
		operation admission.Operation
		resource  string
		want      time.Duration
	}{
		{admission.Create, "flowschemas" + group, time.Millisecond},
		{admission.Create, "prioritylevelconfigurations" + group, time.Millisecond},
		{admission.Update, "flowschemas" + group, 0},
		{admission.Create, "events", 0}, // other objects may be written under a lock, where a sleep freezes the clock
	}
	synctest.Test(t, func(t *testing.T) {
		for _, test := range tests {
			start := time.Now()
			err := admit(t, FlowControlDelay{}, request{operation: test.operation, resource: test.resource})
			if took := time.Since(start); err != nil || took != test.want {
				t.Errorf("%s %s: got %v after %s, want %s", test.operation, test.resource, err, took, test.want)
			}
		}
	})
}

func TestOrphanGuard(t *testing.T) {
	const collector = "system:serviceaccount:kube-system:" + GarbageCollectorClient
	tests := []struct {
		name    string
		user    string
		object  metav1.ObjectMeta
		refused bool
	}{
		{"the collector deletes an orphan", collector, metav1.ObjectMeta{UID: "orphan"}, true},
		{"the collector deletes another object", collector, metav1.ObjectMeta{UID: "other"}, false},
		{"a user deletes an orphan", "alice", metav1.ObjectMeta{UID: "orphan"}, false},
		{"it is terminating", collector, metav1.ObjectMeta{UID: "orphan", DeletionTimestamp: &metav1.Time{}}, false},
	}
	guard := OrphanGuard{Orphans: sets.New[types.UID]("orphan")}
	for _, test := range tests {
		deletion := request{operation: admission.Delete, user: test.user, old: &core.Pod{ObjectMeta: test.object}}
		if err := admit(t, guard, deletion); apierrors.IsForbidden(err) != test.refused {
			t.Errorf("%s: got %v", test.name, err)
		}
	}
}

func TestASeriesInAMissingNamespaceIsRefusedOnceTheServerIsReady(t *testing.T) {
	namespaces := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	var ready atomic.Bool
	plugin := WhenReady{Next: EventSeriesCheck{Namespaces: corelisters.NewNamespaceLister(namespaces)}, Ready: &ready}
	series := request{object: &core.Event{Series: &core.EventSeries{}}}
	if err := admit(t, plugin, series); err != nil {
		t.Errorf("before the server is ready: %v", err)
	}
	ready.Store(true)
	if err := admit(t, plugin, series); !apierrors.IsNotFound(err) {
		t.Errorf("in a missing namespace: %v", err)
	}
	if err := admit(t, plugin, request{object: &core.Event{}}); err != nil {
		t.Errorf("a single event: %v", err)
	}
	err := namespaces.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})
	if err := errors.Join(err, admit(t, plugin, series)); err != nil {
		t.Errorf("in a namespace that exists: %v", err)
	}
}

func TestEventsGetNamesOfTheirOwn(t *testing.T) {
	namer := NewEventNamer()
	for _, step := range []struct{ namespace, name, want string }{
		{"shop", "web.00000000000000ff", "web.00000000000000ff"},
		{"shop", "web.00000000000000ff", "web.0000000000000100"},
		{"shop", "web.0000000000000100", "web.0000000000000101"},
		{"bank", "web.00000000000000ff", "web.00000000000000ff"},
		{"shop", "chosen", "chosen"},
		{"shop", "chosen", "chosen"},
	} {
		event := &core.Event{ObjectMeta: metav1.ObjectMeta{Namespace: step.namespace, Name: step.name}}
		if err := admit(t, namer, request{object: event}); err != nil || event.Name != step.want {
			t.Errorf("%s/%s is named %s, want %s: %v", step.namespace, step.name, event.Name, step.want, err)
		}
	}
}

func TestManagedFieldsTrimmer(t *testing.T) {
	const update, apply = metav1.ManagedFieldsOperationUpdate, metav1.ManagedFieldsOperationApply
	tests := []struct {
		name      string
		enabled   bool
		resource  string
		metadata  metav1.ObjectMeta
		operation metav1.ManagedFieldsOperationType
		trimmed   bool
	}{
		{"a controller's pod", true, "pods", ownedBy("set"), update, true},
		{"an event", true, "events", metav1.ObjectMeta{}, update, true},
		{"a bare pod", true, "pods", metav1.ObjectMeta{}, update, false},
		{"a user's Endpoints", true, "endpoints", metav1.ObjectMeta{}, update, false},
		{"a pod that was applied", true, "pods", ownedBy("set"), apply, false},
		{"an operator's Deployment", true, "deployments.apps", ownedBy("custom"), update, false},
		{"a trimmer that is disabled", false, "pods", ownedBy("set"), update, false},
	}
	for _, test := range tests {
		object := &metav1.PartialObjectMetadata{ObjectMeta: test.metadata}
		object.ManagedFields = []metav1.ManagedFieldsEntry{{Operation: test.operation}}
		err := admit(t, ManagedFieldsTrimmer{Enabled: test.enabled}, request{resource: test.resource, object: object})
		if err != nil || (object.ManagedFields == nil) != test.trimmed {
			t.Errorf("%s: the managed fields are %v: %v", test.name, object.ManagedFields, err)
		}
	}
}

func TestKindChangeCounter(t *testing.T) {
	var counter KindChangeCounter
	resources := []string{
		"customresourcedefinitions.apiextensions.k8s.io", "apiservices.apiregistration.k8s.io", "pods",
	}
	for _, resource := range resources {
		if err := admit(t, &counter, request{operation: admission.Delete, resource: resource}); err != nil {
			t.Fatal(err)
		}
	}
	if counter.Writes() != 2 {
		t.Errorf("%d writes were counted", counter.Writes())
	}
}

func TestLimitOnReplicas(t *testing.T) {
	set := func(replicas int32) runtime.Object {
		return &apps.StatefulSet{Spec: apps.StatefulSetSpec{Replicas: replicas}}
	}
	tests := []struct {
		name        string
		object, old runtime.Object
		refused     bool
	}{
		{"at the limit", set(10), set(1), false},
		{"past the limit", set(11), set(1), true},
		{"scaled past the limit", &autoscaling.Scale{Spec: autoscaling.ScaleSpec{Replicas: 11}}, nil, true},
		{"shrinking", set(20), set(30), false},
	}
	for _, test := range tests {
		var told error
		limiter, err := NewLimiter(Limits{Replicas: 10, OnRefusal: func(err error) { told = err }}, nil)
		if err != nil {
			t.Fatal(err)
		}
		err = admit(t, limiter, request{
			operation: admission.Update, resource: "statefulsets.apps", object: test.object, old: test.old,
		})
		if apierrors.IsForbidden(err) != test.refused || (told != nil) != test.refused {
			t.Errorf("%s: got %v, and OnRefusal got %v", test.name, err, told)
		}
	}
}

func TestLimitsOnPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		factory := informers.NewSharedInformerFactory(client, 0)
		limiter, err := NewLimiter(Limits{Pods: 2, PodsPerOwner: 1}, factory)
		if err != nil {
			t.Fatal(err)
		}
		factory.Start(t.Context().Done())
		add := func(name string, owner types.UID, phase corev1.PodPhase) {
			pod := &corev1.Pod{ObjectMeta: ownedBy(owner), Status: corev1.PodStatus{Phase: phase}}
			pod.Name = name
			if err := client.Tracker().Add(pod); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		create := func(owner types.UID, dryRun bool) error {
			pod := &core.Pod{ObjectMeta: ownedBy(owner)}
			return admit(t, limiter, request{resource: "pods", object: pod, dryRun: dryRun})
		}

		add("first", "a", corev1.PodRunning)
		add("ended", "b", corev1.PodFailed)
		if err := create("a", false); err == nil || !strings.Contains(err.Error(), "has 1 pods") {
			t.Errorf("an owner at its limit: %v", err)
		}
		if err := errors.Join(create("b", false), create("b", true)); err != nil {
			t.Errorf("an owner whose pod has ended: %v", err)
		}
		add("second", "b", corev1.PodRunning)
		if err := create("c", false); err == nil || !strings.Contains(err.Error(), "the lab has 2 pods") {
			t.Errorf("a lab at its limit: %v", err)
		}
		if limiter.PodsCreated() != 1 {
			t.Errorf("%d pods were counted, though only one was admitted for real", limiter.PodsCreated())
		}
	})
}

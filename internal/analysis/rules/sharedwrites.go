package rules

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has what the rules share that account for the writes which nothing in a twin acts on.

// unplayedWrite returns the blind spot for a write that may take something from what runs.
// The summary is whole sentences. ifTrue ends the sentence "Accept it if ...".
func unplayedWrite(object kube.Ref, summary, ifTrue string) BlindSpot {
	return BlindSpot{Object: object, Summary: summary + " Accept it if " + ifTrue + ".", Decisive: true, OfWrite: true}
}

// writtenObjects returns each object that the change wrote, once, in the order of the first write.
func writtenObjects(e *evidence.Case) []kube.Ref {
	var objects []kube.Ref
	seen := map[kube.Ref]bool{}
	for _, write := range e.Changes() {
		if !seen[write.Object] {
			seen[write.Object] = true
			objects = append(objects, write.Object)
		}
	}
	return objects
}

// writtenOf returns those of writtenObjects that are of one of the kinds.
func writtenOf(e *evidence.Case, kinds ...kube.Kind) []kube.Ref {
	return kube.Filter(writtenObjects(e), func(object kube.Ref) bool { return object.Is(kinds...) })
}

// aroundWrites returns an object as the change's first update found it, and as its last write left it.
// before is nil if the change did not update the object, and after is nil if it deleted the object in the end.
func aroundWrites[T any](e *evidence.Case, object kube.Ref) (before, after *T) {
	for _, q := range e.Change.Requests() {
		if q.Object != object || q.Action == "" || q.Subresource != "" {
			continue
		}
		if before == nil {
			before = decoded[T](q.Replaced())
		}
		after = decoded[T](q.Written())
	}
	return before, after
}

func decoded[T any](object *unstructured.Unstructured) *T {
	typed := new(T)
	if len(object.Object) == 0 || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) != nil {
		return nil
	}
	return typed
}

// templateChange is a workload or a CronJob with its pod template at the end, and that from before the change.
type templateChange struct {
	object kube.Ref
	// old is nil if the object is new.
	old, now *corev1.PodTemplateSpec
	// oldPods has the pods that it had before.
	oldPods []*corev1.Pod
}

// templatesAtEnd returns all that makes pods at the end of a change, whether or not the change wrote it.
func templatesAtEnd(e *evidence.Case) []templateChange {
	var all []templateChange
	for _, w := range e.After.Workloads {
		t := templateChange{object: w.Object, now: wholeTemplate(w)}
		if old := e.Before.Workload(w.Object); old != nil {
			t.old, t.oldPods = wholeTemplate(old), old.Pods
		}
		all = append(all, t)
	}
	for _, cronJob := range e.After.CronJobs {
		t := templateChange{object: kube.KindCronJob.Of(cronJob), now: &cronJob.Spec.JobTemplate.Spec.Template}
		if old := observe.Find(e.Before.CronJobs, cronJob.Namespace, cronJob.Name); old != nil {
			t.old = &old.Spec.JobTemplate.Spec.Template
		}
		all = append(all, t)
	}
	return all
}

// runningTemplates returns those of templatesAtEnd that were at work before the change, and are meant to go on.
func runningTemplates(e *evidence.Case) []templateChange {
	return kube.Filter(templatesAtEnd(e), func(t templateChange) bool {
		w := e.After.Workload(t.object)
		if w == nil { // a CronJob
			return t.old != nil
		}
		return graph.Runs(w) && slices.ContainsFunc(t.oldPods, kube.IsServing)
	})
}

// wholeTemplate is like the workload's Template, but has all of a bare pod.
func wholeTemplate(w *observe.Workload) *corev1.PodTemplateSpec {
	if pod, ok := w.Source.(*corev1.Pod); ok {
		return &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	}
	return w.Template
}

// namespaceIn returns a namespace of a state. One that the state lacks has no labels.
func namespaceIn(s *observe.State, name string) *corev1.Namespace {
	if namespace := observe.Find(s.Namespaces, "", name); namespace != nil {
		return namespace
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// customResources returns the whole objects among items.
func customResources(items []observe.Item) []*unstructured.Unstructured {
	var resources []*unstructured.Unstructured
	for _, item := range items {
		if item.Custom != nil {
			resources = append(resources, item.Custom)
		}
	}
	return resources
}

// firstWrite returns the first request that changed an object.
func firstWrite(e *evidence.Case, object kube.Ref) change.Request {
	requests := e.Change.Requests()
	wroteIt := func(q change.Request) bool { return q.Object == object && q.Action != "" }
	return requests[slices.IndexFunc(requests, wroteIt)]
}

// NamesObject reports whether a custom resource has the name of an object, or has that name in its spec.
func NamesObject(item observe.Item, object kube.Ref) bool {
	inScope := item.Ref.Namespace == "" || item.Ref.Namespace == object.Namespace
	return inScope && (item.Ref.Name == object.Name || holdsString(item.Custom.Object["spec"], object.Name))
}

// holdsString reports whether a decoded JSON value has text anywhere in it.
func holdsString(value any, text string) bool {
	switch v := value.(type) {
	case string:
		return v == text
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return holdsString(item, text) })
	case map[string]any:
		return holdsString(slices.Collect(maps.Values(v)), text)
	}
	return false
}

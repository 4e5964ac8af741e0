package snapshot

import (
	"context"
	"fmt"
	"reflect"
	goruntime "runtime"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/kube"
)

// Value is an API object: a Go struct if its kind is Kubernetes' own, and unstructured if not.
type Value interface {
	metav1.Object
	runtime.Object
}

// Object is one decoded item of a snapshot.
type Object struct {
	Type  Type
	Value Value
}

// Ref returns the object's identity.
func (o Object) Ref() kube.Ref { return o.Type.GroupKind().Of(o.Value) }

// GroupKind returns the type's kind with its API group.
func (t Type) GroupKind() kube.Kind { return kube.Kind{Group: t.Group, Kind: t.Kind} }

// IsEvent reports whether t is one of Kubernetes' two types of Event.
func (t Type) IsEvent() bool { return t.Kind == kube.KindEvent.Kind && !t.IsCustom() }

// IsMetrics reports whether t belongs to the metrics API, which measures objects and stores none.
func (t Type) IsMetrics() bool { return t.Group == metrics.GroupName }

// IsCustom reports whether a CustomResourceDefinition must define t.
func (t Type) IsCustom() bool { return kube.IsCustomGroup(t.Group) }

// Objects decodes every item of the snapshot, on all cores. Each call returns new values.
func (s *Snapshot) Objects() ([]Object, error) {
	var objects []Object
	for _, list := range s.Lists {
		decoded := make([]Object, len(list.Items))
		failures := make([]error, len(list.Items))
		onAllCores(len(list.Items), func(i int) {
			decoded[i].Type = list.Type
			decoded[i].Value, failures[i] = list.Decode(list.Items[i])
		})
		for i, err := range failures {
			if err != nil {
				return nil, list.itemError(i, err)
			}
		}
		objects = append(objects, decoded...)
	}
	return objects, nil
}

// onAllCores calls do for each index below count, in parallel, and returns when all calls have.
func onAllCores(count int, do func(i int)) {
	workqueue.ParallelizeUntil(context.Background(), goruntime.GOMAXPROCS(0), count, do)
}

// NewObject returns the Object for a value, and sets the value's apiVersion and kind.
// It panics if the value is not of one of Kubernetes' own kinds.
func NewObject(value Value) Object {
	kinds, _, err := kube.Scheme().ObjectKinds(value)
	if err != nil {
		panic(fmt.Sprintf("%v is not a kind of Kubernetes' own", reflect.TypeOf(value)))
	}
	value.GetObjectKind().SetGroupVersionKind(kinds[0])
	return Object{TypeOf(value), value}
}

// TypeOf guesses the type of an object from its kind and namespace. The guess is right for Kubernetes' own kinds.
func TypeOf(value Value) Type {
	kind := value.GetObjectKind().GroupVersionKind()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return Type{
		Group:      kind.Group,
		Version:    kind.Version,
		Resource:   resource.Resource,
		Kind:       kind.Kind,
		Namespaced: value.GetNamespace() != "",
	}
}

// Count returns how many items of one of Kubernetes' own kinds the snapshot has.
func (s *Snapshot) Count(kind kube.Kind) (count int) {
	for _, list := range s.Lists {
		if list.GroupKind() == kind {
			count += len(list.Items)
		}
	}
	return count
}

// All returns the values of one Go type among objects.
func All[T Value](objects []Object) []T {
	var all []T
	for _, o := range objects {
		if value, ok := o.Value.(T); ok {
			all = append(all, value)
		}
	}
	return all
}

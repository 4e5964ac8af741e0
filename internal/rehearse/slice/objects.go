package slice

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// object is one item of a copy, decoded only as far as slicing needs.
type object struct {
	// list is an index of Snapshot.Lists.
	list   int
	raw    json.RawMessage
	ref    kube.Ref
	labels map[string]string
	// value is the whole object, or only its metadata. After indexing, only the kinds that a twin is told of keep it.
	value metav1.Object
	// pod is set for a Pod.
	pod *podFacts

	// joinedTo leads to the one object that stands for all that are played together. That one has nil.
	joinedTo *object
	part     *part
}

// metadata is an object's metadata without its annotations and managed fields, which are most of it.
type metadata struct {
	Name              string                  `json:"name"`
	Namespace         string                  `json:"namespace"`
	Labels            map[string]string       `json:"labels"`
	OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
	Finalizers        []string                `json:"finalizers"`
	DeletionTimestamp *metav1.Time            `json:"deletionTimestamp"`
}

func (m metadata) objectMeta() *metav1.ObjectMeta {
	return &metav1.ObjectMeta{
		Name: m.Name, Namespace: m.Namespace, Labels: m.Labels,
		OwnerReferences: m.OwnerReferences, Finalizers: m.Finalizers, DeletionTimestamp: m.DeletionTimestamp,
	}
}

// lenient spares the decoder checks that a twin's own decoder does not make.
var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// onlyMetadata has the kinds that are many or large, and of which slicing needs nothing but the metadata.
var onlyMetadata = []kube.Kind{
	kube.KindReplicaSet, kube.KindControllerRevision, kube.KindEndpoints, kube.KindEndpointSlice, kube.KindLease,
	kube.KindServiceAccount, kube.KindCustomResourceDefinition,
}

// readObjects reads every item of a copy, on all cores.
func readObjects(copied *snapshot.Snapshot) ([]*object, error) {
	var objects []*object
	for i, list := range copied.Lists {
		for _, item := range list.Items {
			objects = append(objects, &object{list: i, raw: item})
		}
	}
	var groups podGroups
	return objects, onAllCores(objects, func(o *object) error {
		return o.read(copied.Lists[o.list].Type, copied.Taken, &groups)
	})
}

func onAllCores[T any](items []T, do func(T) error) error {
	const chunk = 64
	failures := make([]error, len(items))
	doOne := func(i int) { failures[i] = do(items[i]) }
	cores := runtime.GOMAXPROCS(0)
	workqueue.ParallelizeUntil(context.Background(), cores, len(items), doOne, workqueue.WithChunkSize(chunk))
	return errors.Join(failures...)
}

func (o *object) read(t snapshot.Type, taken time.Time, groups *podGroups) (err error) {
	switch kind := t.GroupKind().Named("", ""); {
	case kind.Is(kube.KindPod):
		o.value, o.pod, err = readPod(o.raw, taken, groups)
	case kind.Is(onlyMetadata...):
		o.value, err = readMetadata(t, o.raw)
	default:
		o.value, err = t.Decode(o.raw)
	}
	if err != nil {
		return err
	}
	o.value.SetManagedFields(nil)
	o.ref, o.labels = t.GroupKind().Of(o.value), o.value.GetLabels()
	return nil
}

// readMetadata reads a ReplicaSet whole after all if it is a workload of its own.
func readMetadata(t snapshot.Type, raw []byte) (metav1.Object, error) {
	var item struct {
		Metadata metadata `json:"metadata"`
	}
	if err := jsonv2.Unmarshal(raw, &item, lenient); err != nil {
		return nil, err
	}
	switch meta := item.Metadata.objectMeta(); {
	case t.GroupKind() != kube.KindReplicaSet:
		return meta, nil
	case kube.ControllerOf(meta).Is(kube.KindDeployment):
		return &appsv1.ReplicaSet{ObjectMeta: *meta}, nil
	}
	return t.Decode(raw)
}

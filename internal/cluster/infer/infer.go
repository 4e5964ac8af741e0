// Package infer fills a snapshot's gaps from what the rest of it shows. A running pod proves that its node, its
// ServiceAccount and its Secrets exist, whether or not they could be read. Leaving them out would cause false alarms.
package infer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// Result is a snapshot's objects, together with made-up ones in the place of those that were not read.
type Result struct {
	Objects []snapshot.Object
	// Gaps is the snapshot's gaps. A kind that was NoneInDump is OmittedFromDump here if another object proves that
	// the cluster has some.
	Gaps snapshot.Gaps

	taken time.Time
	// index has the objects of Kubernetes' own kinds. It is nil once Complete has returned.
	index map[kube.Ref]snapshot.Value
}

// Complete decodes the objects of s and fills its gaps. It does not alter s.
func Complete(s *snapshot.Snapshot) (*Result, error) {
	objects, err := s.Objects()
	if err != nil {
		return nil, err
	}
	return CompleteDecoded(s, objects), nil
}

// CompleteDecoded is Complete for a snapshot whose objects have been decoded. The result takes those over.
// It changes nothing that read-only objects share.
func CompleteDecoded(s *snapshot.Snapshot, objects []snapshot.Object) *Result {
	c := &Result{Objects: objects, Gaps: slices.Clone(s.Gaps), taken: s.Taken}
	c.index = make(map[kube.Ref]snapshot.Value, len(objects))
	for _, o := range objects {
		if !o.Type.IsCustom() {
			c.index[o.Ref()] = o.Value
		}
	}
	c.inferNamespaceFinalizers()
	c.inferNodes()
	c.inferReplicaSets()
	c.inferReferences()
	c.inferVolumes() // after inferReferences, which adds PersistentVolumeClaims
	c.inferTrustBundles()
	c.inferCRDs(s.Lists)
	c.inferWebhooks()
	c.inferAPIServices(s.Lists)
	c.dropAddressesOfAbsentServices()
	c.inferNamespaces() // last, since every step may add objects
	c.index = nil
	return c
}

// mayBeUnread reports whether an object is missing from the result and a gap could be the reason.
func (c *Result) mayBeUnread(object kube.Ref) bool {
	return c.index[object] == nil && c.Gaps.MayHide(object.GroupKind(), object.Namespace)
}

// addImplied adds a made-up object that other objects prove to exist. That also proves that a dump omitted its kind.
func (c *Result) addImplied(value snapshot.Value) {
	kind := c.addGuessed(value)
	c.markOmittedFromDump(kind)
}

// addGuessed adds a made-up object that the cluster may or may not have, and returns its kind.
func (c *Result) addGuessed(value snapshot.Value) kube.Kind {
	o := snapshot.NewObject(value)
	if value.GetUID() == "" {
		value.SetUID(uuid.NewUUID())
	}
	value.SetCreationTimestamp(metav1.NewTime(c.taken))
	c.Objects = append(c.Objects, o)
	c.index[o.Ref()] = value
	return o.Type.GroupKind()
}

// markOmittedFromDump records that the cluster has objects of a kind, although its dump has none.
func (c *Result) markOmittedFromDump(kind kube.Kind) {
	for i, gap := range c.Gaps {
		if gap.GroupKind() == kind && gap.Cause == snapshot.NoneInDump {
			c.Gaps[i].Cause = snapshot.OmittedFromDump
		}
	}
}

// inferNamespaceFinalizers gives each Namespace the finalizer that the API server gives to a new one, and that a dump
// written by hand may lack. Without it the namespace controller would never delete the Namespace's objects.
func (c *Result) inferNamespaceFinalizers() {
	for _, namespace := range snapshot.All[*corev1.Namespace](c.Objects) {
		if namespace.DeletionTimestamp == nil && len(namespace.Spec.Finalizers) == 0 {
			namespace.Spec.Finalizers = []corev1.FinalizerName{corev1.FinalizerKubernetes}
		}
	}
}

// inferNamespaces adds each Namespace that holds an object, or in which a type was listed.
func (c *Result) inferNamespaces() {
	wanted := sets.New[string]()
	for _, o := range c.Objects {
		if !o.Type.IsEvent() && !o.Type.IsMetrics() { // Events and metrics outlast a deleted namespace
			wanted.Insert(o.Value.GetNamespace())
		}
	}
	for _, gap := range c.Gaps {
		wanted.Insert(gap.ReadIn...)
	}
	wanted.Delete("")
	for _, name := range sets.List(wanted) {
		if c.index[kube.KindNamespace.Named("", name)] == nil {
			c.addImplied(&corev1.Namespace{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec:       corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{corev1.FinalizerKubernetes}},
			})
		}
	}
}

// Orphans returns the UIDs of the objects that name an owner which the result lacks. The source's garbage
// collector had not deleted them, so their owners are taken to exist and to have gone unread.
func (c *Result) Orphans() sets.Set[types.UID] {
	present := sets.New[types.UID]()
	for _, o := range c.Objects {
		present.Insert(o.Value.GetUID())
	}
	orphans := sets.New[types.UID]()
	for _, o := range c.Objects {
		for _, owner := range o.Value.GetOwnerReferences() {
			if !present.Has(owner.UID) {
				orphans.Insert(o.Value.GetUID())
			}
		}
	}
	return orphans
}

// unknownName names an inferred object, or a value in one, whose real name is not known.
const unknownName = "unread.kubedry"

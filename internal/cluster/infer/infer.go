// Package infer fills a snapshot's gaps from what the rest of it shows. A pod
// that runs proves that its node, its account and its Secrets exist, whether or
// not they could be read. Left out, each would be a false alarm.
package infer

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// Result is a snapshot's objects, with stand-ins for those that were not read.
type Result struct {
	Objects []snapshot.Object
	// Gaps no longer calls a kind Absent if something proves that there are some.
	Gaps snapshot.Gaps

	taken time.Time
	index map[kube.Ref]snapshot.Value
}

// Complete decodes s and fills its gaps.
func Complete(s *snapshot.Snapshot) (*Result, error) {
	objects, err := s.Objects()
	if err != nil {
		return nil, err
	}
	c := &Result{Objects: objects, Gaps: slices.Clone(s.Gaps), taken: s.Taken, index: map[kube.Ref]snapshot.Value{}}
	for _, o := range objects {
		if !o.Type.IsCustom() {
			c.index[o.Ref()] = o.Value
		}
	}
	c.inferNodes()
	c.inferReplicaSets()
	c.inferReferences()
	c.inferVolumes()
	c.inferCRDs(s.Lists)
	c.inferWebhooks()
	c.inferAPIServices(s.Lists)
	c.inferNamespaces()
	c.index = nil
	return c, nil
}

// mayBeUnread reports whether an object is not here and may only have gone unread.
func (c *Result) mayBeUnread(object kube.Ref) bool {
	return c.index[object] == nil && c.Gaps.MayHide(object.GroupKind(), object.Namespace)
}

// addImplied makes up an object, whose existence proves that a dump left its kind out.
func (c *Result) addImplied(value snapshot.Value) {
	c.markOmittedFromDump(c.addGuessed(value))
}

// addGuessed makes up an object without proof, and returns its kind.
func (c *Result) addGuessed(value snapshot.Value) kube.Kind {
	o := snapshot.NewObject(value)
	value.SetUID(cmp.Or(value.GetUID(), uuid.NewUUID()))
	value.SetCreationTimestamp(metav1.NewTime(c.taken))
	c.Objects, c.index[o.Ref()] = append(c.Objects, o), value
	return o.Type.GroupKind()
}

func (c *Result) markOmittedFromDump(kind kube.Kind) {
	for i, gap := range c.Gaps {
		if gap.GroupKind() == kind && gap.Cause == snapshot.NoneInDump {
			c.Gaps[i].Cause = snapshot.OmittedFromDump
		}
	}
}

func (c *Result) inferNamespaces() {
	wanted := sets.New[string]()
	for _, o := range c.Objects {
		if !o.Type.IsEvent() && !o.Type.IsMetrics() { // these outlast a deleted namespace
			wanted.Insert(o.Value.GetNamespace())
		}
	}
	for _, gap := range c.Gaps {
		wanted.Insert(gap.ReadIn...)
	}
	for _, name := range sets.List(wanted.Delete("")) {
		if c.index[kube.KindNamespace.Named("", name)] == nil {
			c.addImplied(&corev1.Namespace{
				ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{corev1.FinalizerKubernetes}},
			})
		}
	}
}

// Orphans returns the objects that name an owner that is not here. The garbage
// collector had not deleted them in the source, so the owner is taken to be unread.
func (c *Result) Orphans() sets.Set[types.UID] {
	present, orphans := sets.New[types.UID](), sets.New[types.UID]()
	for _, o := range c.Objects {
		present.Insert(o.Value.GetUID())
	}
	for _, o := range c.Objects {
		if slices.ContainsFunc(o.Value.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return !present.Has(owner.UID) }) {
			orphans.Insert(o.Value.GetUID())
		}
	}
	return orphans
}

// inferReplicaSets puts back the link between a Deployment and its pods, without which it would start a second set.
func (c *Result) inferReplicaSets() {
	made := map[kube.Ref]*appsv1.ReplicaSet{}
	for _, pod := range snapshot.All[*corev1.Pod](c.Objects) {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		}
		ref := kube.OwnerRef(pod.Namespace, *owner)
		if c.mayBeUnread(ref) {
			c.markOmittedFromDump(ref.GroupKind())
		}
		if d, ok := c.index[kube.Lineage(pod)].(*appsv1.Deployment); ok && c.mayBeUnread(ref) {
			const key = appsv1.DefaultDeploymentUniqueLabelKey
			template := *d.Spec.Template.DeepCopy()
			metav1.SetMetaDataLabel(&template.ObjectMeta, key, pod.Labels[key])
			made[ref] = &appsv1.ReplicaSet{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: ref.Namespace, Name: ref.Name, UID: owner.UID, Labels: template.Labels,
					OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, d.GroupVersionKind())},
				},
				Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
			}
			c.addImplied(made[ref])
		}
		if rs := made[ref]; rs != nil && pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod) {
			*rs.Spec.Replicas++
		}
	}
}

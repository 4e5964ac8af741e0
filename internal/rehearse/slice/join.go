package slice

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file joins the objects that must be played together, since a controller would act on one without the other.

// usedByAnyone has the kinds that stay apart from their owners, since other workloads of the namespace may use them.
var usedByAnyone = []kube.Kind{
	kube.KindConfigMap, kube.KindSecret, kube.KindServiceAccount, kube.KindRole, kube.KindRoleBinding,
	kube.KindNetworkPolicy, kube.KindIngress, kube.KindResourceQuota, kube.KindLimitRange,
}

func (o *object) root() *object {
	root := o
	for root.joinedTo != nil {
		root = root.joinedTo
	}
	if o != root {
		o.joinedTo = root
	}
	return root
}

// join has two objects played together. Either may be nil.
func join(a, b *object) {
	if a != nil && b != nil && a.root() != b.root() {
		a.root().joinedTo = b.root()
	}
}

func (x *index) joinObjects(state *observe.State) {
	selectable := selectables{}
	for _, o := range x.objects {
		if node := x.nodeOwning(o); !node.IsZero() {
			join(o, x.byRef[node])
		} else {
			join(o, x.byRef[subjectOf(o)])
			x.joinOwners(o)
		}
		if o.pod != nil {
			member := x.applicationMember(o)
			selectable.add(o.ref.Namespace, o.labels, member)
			for _, claim := range o.pod.claims {
				join(x.byRef[kube.KindPersistentVolumeClaim.Named(o.ref.Namespace, claim)], member)
			}
		}
	}
	for _, w := range state.Workloads {
		if w.Template != nil && !w.Object.Is(kube.KindPod) {
			selectable.add(w.Object.Namespace, w.Template.Labels, x.byRef[w.Object])
		}
	}
	for _, service := range kube.Filter(state.Services, hasSelector) {
		written := &metav1.LabelSelector{MatchLabels: service.Spec.Selector}
		x.joinSelected(kube.KindService.Of(service), written, selectable)
	}
	for _, budget := range state.PDBs {
		x.joinSelected(kube.KindPodDisruptionBudget.Of(budget), budget.Spec.Selector, selectable)
	}
}

// joinSelected joins an object with all that its selector matches. A nil selector matches nothing.
func (x *index) joinSelected(ref kube.Ref, written *metav1.LabelSelector, among selectables) {
	parsed, err := metav1.LabelSelectorAsSelector(written)
	if err != nil || written == nil {
		return
	}
	n := x.addNamespace(ref.Namespace)
	n.selectors = append(n.selectors, selector{parsed, x.byRef[ref]})
	for _, candidate := range among.candidatesFor(ref.Namespace, written.MatchLabels) {
		if parsed.Matches(labels.Set(candidate.labels)) {
			join(x.byRef[ref], candidate.member)
		}
	}
}

func hasSelector(service *corev1.Service) bool { return len(service.Spec.Selector) > 0 }

// nodeOwning returns the node that an object comes and goes with, or the zero Ref.
func (x *index) nodeOwning(o *object) kube.Ref {
	isLease := o.ref.Is(kube.KindLease) && o.ref.Namespace == corev1.NamespaceNodeLease
	isMetrics := o.ref.Group == metrics.GroupName && o.ref.Namespace == ""
	switch {
	case isLease, isMetrics, o.ref.Is(kube.KindCSINode):
		return kube.KindNode.Named("", o.ref.Name)
	case o.ref.Is(kube.KindResourceSlice): // the scheduler needs the devices of all nodes
		return kube.Ref{}
	case x.daemonSetOf(o) != nil && x.byRef[kube.KindNode.Named("", o.pod.node)] != nil:
		return kube.KindNode.Named("", o.pod.node)
	}
	for _, owner := range o.value.GetOwnerReferences() {
		if node := kube.OwnerRef("", owner); node.Is(kube.KindNode) {
			return node
		}
	}
	return kube.Ref{}
}

// daemonSetOf returns the DaemonSet of a pod that has one, and otherwise nil.
func (x *index) daemonSetOf(o *object) *object {
	if o.pod == nil || !kube.ControllerOf(o.value).Is(kube.KindDaemonSet) {
		return nil
	}
	return x.byRef[kube.ControllerOf(o.value)]
}

// applicationMember returns what stands for a pod in its application. A pod that goes with its node cannot itself.
func (x *index) applicationMember(pod *object) *object {
	if x.nodeOwning(pod).IsZero() {
		return pod
	}
	return x.daemonSetOf(pod)
}

func (x *index) joinOwners(o *object) {
	if o.ref.Namespace == "" || o.ref.Is(usedByAnyone...) {
		return
	}
	for _, owner := range o.value.GetOwnerReferences() {
		join(o, x.byRef[kube.OwnerRef(o.ref.Namespace, owner)])
	}
}

// subjectOf returns the object that another one is about or works for, or the zero Ref.
func subjectOf(o *object) kube.Ref {
	switch value := o.value.(type) {
	case *corev1.Event:
		return kube.InvolvedObject(value.InvolvedObject)
	case *eventsv1.Event:
		return kube.InvolvedObject(value.Regarding)
	case *metrics.PodMetrics:
		return kube.KindPod.Of(value)
	case *autoscalingv2.HorizontalPodAutoscaler:
		return kube.ScaleTarget(value)
	case *corev1.PersistentVolume:
		if claim := value.Spec.ClaimRef; claim != nil {
			return kube.KindPersistentVolumeClaim.Named(claim.Namespace, claim.Name)
		}
	case *storagev1.VolumeAttachment:
		if volume := value.Spec.Source.PersistentVolumeName; volume != nil {
			return kube.KindPersistentVolume.Named("", *volume)
		}
	case *networkingv1.IPAddress:
		if parent := value.Spec.ParentRef; parent != nil {
			return kube.KindService.Named(parent.Namespace, parent.Name)
		}
	}
	switch {
	case o.ref.Is(kube.KindEndpoints):
		return kube.KindService.Named(o.ref.Namespace, o.ref.Name)
	case o.ref.Is(kube.KindEndpointSlice):
		return kube.KindService.Named(o.ref.Namespace, o.labels[discoveryv1.LabelServiceName])
	}
	return kube.Ref{}
}

// selectables has the labels of pods and templates by each of those labels, so that a selector is not tried on all.
// A key with no label has all of its namespace.
type selectables map[labelKey][]selectable

type labelKey struct{ namespace, name, value string }

type selectable struct {
	labels map[string]string
	member *object
}

func (s selectables) add(namespace string, has map[string]string, member *object) {
	all := labelKey{namespace: namespace}
	s[all] = append(s[all], selectable{has, member})
	for name, value := range has {
		key := labelKey{namespace, name, value}
		s[key] = append(s[key], selectable{has, member})
	}
}

// candidatesFor returns a short list that has all those of a namespace with some labels.
func (s selectables) candidatesFor(namespace string, wanted map[string]string) []selectable {
	fewest := s[labelKey{namespace: namespace}]
	for name, value := range wanted {
		if having := s[labelKey{namespace, name, value}]; len(having) < len(fewest) {
			fewest = having
		}
	}
	return fewest
}

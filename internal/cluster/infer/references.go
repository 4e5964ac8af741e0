package infer

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	schedulingapi "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// inferReferences makes what pods that have started use. A workload with no pod at
// the moment gets the benefit of the doubt, unless a pod is waiting for the same object.
func (c *Result) inferReferences() {
	awaited := sets.New[kube.Ref]()
	for _, pod := range snapshot.All[*corev1.Pod](c.Objects) {
		started := pod.Status.Phase != corev1.PodPending
		for _, ref := range kube.PodReferences(&pod.Spec) {
			// Admission has checked the rest, and the root certificate is in every namespace.
			checkedLater := ref.Kind == kube.KindSecret || ref.Kind == kube.KindPersistentVolumeClaim && pod.Spec.NodeName == "" ||
				ref.Kind == kube.KindConfigMap && ref.Name != rootcacertpublisher.RootCACertConfigMapName
			if started || !checkedLater || !mayBeWaitingFor(pod, ref) {
				c.inferReference(pod.Namespace, ref, pod.Spec.Priority)
			} else {
				awaited.Insert(ref.In(pod.Namespace))
			}
		}
	}
	for _, o := range c.Objects {
		var template *corev1.PodTemplateSpec
		switch w := o.Value.(type) {
		case *batchv1.CronJob:
			template = &w.Spec.JobTemplate.Spec.Template
		case *appsv1.Deployment:
			template = &w.Spec.Template
		case *appsv1.StatefulSet:
			template = &w.Spec.Template
		case *appsv1.DaemonSet:
			template = &w.Spec.Template
		default:
			continue
		}
		for _, ref := range kube.PodReferences(&template.Spec) {
			if namespace := o.Value.GetNamespace(); !awaited.Has(ref.In(namespace)) {
				c.inferReference(namespace, ref, nil)
			}
		}
	}
}

// mayBeWaitingFor reports whether a pod that has not started may be held up by what ref names.
func mayBeWaitingFor(pod *corev1.Pod, ref kube.PodReference) bool {
	if _, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); pod.Spec.NodeName == "" {
		return scheduled != nil && strings.Contains(scheduled.Message, strconv.Quote(ref.Name))
	}
	// Without an address it has not got past its mounts, and only events would say which.
	return pod.Status.PodIP == "" || slices.ContainsFunc(kube.ContainerStatuses(pod), func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason == "CreateContainerConfigError" && strings.Contains(c.State.Waiting.Message, ref.Name)
	})
}

// inferReference makes up the object of ref if it went unread, and gives it the key.
func (c *Result) inferReference(namespace string, ref kube.PodReference, priority *int32) {
	object := ref.In(namespace)
	if ref.Optional || !c.Gaps.MayHide(object.GroupKind(), object.Namespace) {
		return
	}
	if c.index[object] == nil {
		name := metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name}
		switch ref.Kind {
		case kube.KindSecret:
			c.addImplied(&corev1.Secret{ObjectMeta: name})
		case kube.KindConfigMap:
			c.addImplied(&corev1.ConfigMap{ObjectMeta: name})
		case kube.KindServiceAccount:
			c.addImplied(&corev1.ServiceAccount{ObjectMeta: name})
		case kube.KindRuntimeClass:
			c.addImplied(&nodev1.RuntimeClass{ObjectMeta: name, Handler: "unread"})
		case kube.KindPersistentVolumeClaim:
			c.addImplied(boundClaim(name))
		case kube.KindPriorityClass:
			if !slices.Contains(schedulingapi.SystemPriorityClassNames(), ref.Name) {
				c.addImplied(&schedulingv1.PriorityClass{ObjectMeta: name, Value: ptr.Deref(priority, 0)})
			}
		}
	}
	if ref.Key == "" {
		return
	}
	switch made := c.index[object].(type) {
	case *corev1.Secret:
		made.Data = withKey(made.Data, ref.Key, snapshot.Placeholder(ref.Key))
	case *corev1.ConfigMap:
		made.Data = withKey(made.Data, ref.Key, "")
	}
}

// withKey returns data with a value under key, if it had none.
func withKey[V any](data map[string]V, key string, value V) map[string]V {
	with := map[string]V{key: value}
	maps.Copy(with, data)
	return with
}

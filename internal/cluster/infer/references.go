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

// UnreadHandler is the handler of a RuntimeClass that was not read.
const UnreadHandler = "unread"

// inferReferences adds the unread objects that pods use, such as Secrets, unless a pod may be waiting for one.
// What only a workload's template names is also taken to exist, unless some pod is waiting for the same object.
func (c *Result) inferReferences() {
	if !slices.ContainsFunc(c.Gaps, func(gap snapshot.Gap) bool { return !gap.IsCustom() && !gap.IsMetrics() }) {
		return // all that a pod can name was read
	}
	awaited := sets.New[kube.Ref]()
	for _, pod := range snapshot.All[*corev1.Pod](c.Objects) {
		pending := pod.Status.Phase == corev1.PodPending
		for _, ref := range kube.PodReferences(&pod.Spec) {
			if pending && mayBeMissing(pod, ref) && mayBeWaitingFor(pod, ref) {
				awaited.Insert(ref.In(pod.Namespace))
			} else {
				c.inferReference(pod.Namespace, ref, pod.Spec.Priority)
			}
		}
	}
	for _, o := range c.Objects {
		template := podTemplateOf(o.Value)
		if template == nil {
			continue
		}
		namespace := o.Value.GetNamespace()
		for _, ref := range kube.PodReferences(&template.Spec) {
			if !awaited.Has(ref.In(namespace)) {
				c.inferReference(namespace, ref, nil)
			}
		}
	}
}

// podTemplateOf returns the template of a workload that may have no pod at the moment, and nil for other objects.
func podTemplateOf(value snapshot.Value) *corev1.PodTemplateSpec {
	switch workload := value.(type) {
	case *batchv1.CronJob:
		return &workload.Spec.JobTemplate.Spec.Template
	case *appsv1.Deployment:
		return &workload.Spec.Template
	case *appsv1.StatefulSet:
		return &workload.Spec.Template
	case *appsv1.DaemonSet:
		return &workload.Spec.Template
	}
	return nil
}

// mayBeMissing reports whether a pending pod could have got as far as it has without the object that ref names.
func mayBeMissing(pod *corev1.Pod, ref kube.PodReference) bool {
	switch ref.Kind {
	case kube.KindSecret:
		return true
	case kube.KindConfigMap:
		return ref.Name != rootcacertpublisher.RootCACertConfigMapName // every namespace has the root certificate
	case kube.KindPersistentVolumeClaim:
		return pod.Spec.NodeName == "" // the scheduler checks claims
	}
	return false // admission has checked the other kinds
}

// mayBeWaitingFor reports whether the status of a pending pod suggests that it waits for the object that ref names.
func mayBeWaitingFor(pod *corev1.Pod, ref kube.PodReference) bool {
	if pod.Spec.NodeName == "" {
		_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
		return scheduled != nil && strings.Contains(scheduled.Message, strconv.Quote(ref.Name))
	}
	if pod.Status.PodIP == "" {
		return true // the pod has not got past its mounts, and only Events would say which one it waits for
	}
	return slices.ContainsFunc(kube.ContainerStatuses(pod), func(status corev1.ContainerStatus) bool {
		waiting := status.State.Waiting
		if waiting == nil {
			return false
		}
		return waiting.Reason == "CreateContainerConfigError" && strings.Contains(waiting.Message, ref.Name)
	})
}

// inferReference adds the object that ref names if its kind was not read, and gives it the key that ref asks for.
// A PriorityClass gets priority as its value.
func (c *Result) inferReference(namespace string, ref kube.PodReference, priority *int32) {
	object := ref.In(namespace)
	if ref.Optional && !ref.InSubPath || !c.Gaps.MayHide(object.GroupKind(), object.Namespace) {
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
			c.addImplied(&nodev1.RuntimeClass{ObjectMeta: name, Handler: UnreadHandler})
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

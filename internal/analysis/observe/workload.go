package observe

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// Workload is anything that stands for a set of pods, in one shape: a
// Deployment, StatefulSet, DaemonSet, Job, a ReplicaSet or ReplicationController
// of its own, or a pod with no controller.
type Workload struct {
	Object kube.Ref
	// Source is the typed object.
	Source metav1.Object
	// Controller is the workload's own, such as a Job's CronJob; zero if it has none.
	Controller kube.Ref
	Template   *corev1.PodTemplateSpec
	Pods       []*corev1.Pod

	// Ready counts the pods that are ready and not terminating.
	Desired, Ready, Updated, Available int
	MinReadySeconds                    int32
	// RolledOut is set if the controller has nothing left to do.
	RolledOut bool
	// Held says why the rollout waits by design, if it does.
	Held string
	// Recreates is set if an update stops every pod before it starts one.
	Recreates bool
	// Task is set for what runs to an end: a Job, or a pod that is not restarted.
	Task bool
	// Failure is set if a task has failed for good.
	Failure string
}

// Spec is that of its pods. A bare pod's is whole, where its Template has only the containers.
func (w *Workload) Spec() *corev1.PodSpec {
	if pod, ok := w.Source.(*corev1.Pod); ok {
		return &pod.Spec
	}
	return &w.Template.Spec
}

func (w *Workload) add(pod *corev1.Pod) {
	w.Pods = append(w.Pods, pod)
	if kube.IsServing(pod) {
		w.Ready++
	}
}

func workloadFrom(object metav1.Object) *Workload {
	var w *Workload
	switch o := object.(type) {
	case *appsv1.Deployment:
		w = deployment(o)
	case *appsv1.StatefulSet:
		w = statefulSet(o)
	case *appsv1.DaemonSet:
		w = daemonSet(o)
	case *batchv1.Job:
		w = job(o)
	case *appsv1.ReplicaSet:
		if kube.ControllerOf(o).Is(kube.KindDeployment) {
			return nil
		}
		w = replicated(kube.KindReplicaSet, &o.Spec.Template, o.Spec.Replicas, o.Status.Replicas, o.Status.AvailableReplicas, o.Spec.MinReadySeconds)
	case *corev1.ReplicationController:
		w = replicated(kube.KindReplicationController, o.Spec.Template, o.Spec.Replicas, o.Status.Replicas, o.Status.AvailableReplicas, o.Spec.MinReadySeconds)
	default:
		return nil
	}
	w.Object, w.Source, w.Controller = w.Object.GroupKind().Of(object), object, kube.ControllerOf(object)
	return w
}

func replicated(kind kube.Kind, template *corev1.PodTemplateSpec, desired *int32, updated, available, minReady int32) *Workload {
	w := &Workload{
		Object: kind.Named("", ""), Template: template, MinReadySeconds: minReady,
		Desired: int(ptr.Deref(desired, 1)), Updated: int(updated), Available: int(available),
	}
	w.RolledOut = w.Updated == w.Desired && w.Available == w.Desired
	return w
}

// hold marks a rollout as waiting by design. Its pods must still all be available.
func (w *Workload) hold(why string) {
	if w.Updated < w.Desired {
		w.Held, w.RolledOut = why, w.Available >= w.Desired
	}
}

func deployment(d *appsv1.Deployment) *Workload {
	w := replicated(kube.KindDeployment, &d.Spec.Template, d.Spec.Replicas, d.Status.UpdatedReplicas, d.Status.AvailableReplicas, d.Spec.MinReadySeconds)
	w.RolledOut = w.RolledOut && d.Status.Replicas == d.Status.UpdatedReplicas && d.Status.ObservedGeneration >= d.Generation
	w.Recreates = d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	if d.Spec.Paused {
		w.hold("spec.paused is true")
		w.RolledOut = w.RolledOut || d.Status.Replicas == 0 // paused from birth, it makes no ReplicaSet
	}
	return w
}

func statefulSet(s *appsv1.StatefulSet) *Workload {
	w := replicated(kube.KindStatefulSet, &s.Spec.Template, s.Spec.Replicas, s.Status.UpdatedReplicas, s.Status.AvailableReplicas, s.Spec.MinReadySeconds)
	w.RolledOut = w.RolledOut && int(s.Status.Replicas) == w.Desired && s.Status.ObservedGeneration >= s.Generation
	strategy := s.Spec.UpdateStrategy
	w.Recreates = strategy.Type == "Recreate"
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		w.hold("spec.updateStrategy.type is OnDelete")
	} else if r := strategy.RollingUpdate; r != nil && w.Updated >= w.Desired-int(ptr.Deref(r.Partition, 0)) {
		w.hold(fmt.Sprintf("spec.updateStrategy.rollingUpdate.partition is %d", ptr.Deref(r.Partition, 0)))
	}
	return w
}

func daemonSet(d *appsv1.DaemonSet) *Workload {
	s := d.Status
	w := replicated(kube.KindDaemonSet, &d.Spec.Template, &s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable, d.Spec.MinReadySeconds)
	w.RolledOut = w.RolledOut && s.ObservedGeneration >= d.Generation
	if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		w.hold("spec.updateStrategy.type is OnDelete")
	}
	return w
}

func job(j *batchv1.Job) *Workload {
	w := &Workload{
		Object: kube.KindJob.Of(j), Template: &j.Spec.Template, Task: true,
		Desired: int(ptr.Deref(j.Spec.Completions, 1)), Updated: int(j.Status.Succeeded + j.Status.Failed), Available: int(j.Status.Succeeded),
		RolledOut: ptr.Deref(j.Spec.Suspend, false) || ptr.Deref(j.Spec.Parallelism, 1) == 0,
	}
	for _, c := range j.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		if c.Type == batchv1.JobFailed {
			w.Failure = c.Reason + ": " + c.Message
		}
		w.RolledOut = w.RolledOut || c.Type == batchv1.JobFailed || c.Type == batchv1.JobComplete
	}
	return w
}

func barePod(pod *corev1.Pod) *Workload {
	w := &Workload{
		Object: kube.KindPod.Of(pod), Source: pod, Controller: kube.ControllerOf(pod), Desired: 1, Updated: 1,
		Template:  &corev1.PodTemplateSpec{Spec: corev1.PodSpec{InitContainers: pod.Spec.InitContainers, Containers: pod.Spec.Containers}},
		Task:      podutil.IsPodTerminal(pod),
		RolledOut: podutil.IsPodTerminal(pod) || podutil.IsPodReady(pod) || pod.DeletionTimestamp != nil,
	}
	if pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil {
		w.Failure = "the pod's phase is Failed"
	} else if w.RolledOut {
		w.Available = 1
	}
	return w
}

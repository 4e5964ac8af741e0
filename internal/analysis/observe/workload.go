package observe

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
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
	// Controller is the workload's own controller, such as a Job's CronJob. It is zero if there is none.
	Controller kube.Ref
	Template   *corev1.PodTemplateSpec
	Pods       []*corev1.Pod
	// PodsLeftOut counts a DaemonSet's pods on nodes that are not played. They are ready, and are in the numbers below.
	PodsLeftOut int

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
	// Failure says why a task has failed for good. It is empty if it has not.
	Failure string
}

// DefaultDeadline is a Deployment's default progressDeadlineSeconds.
const DefaultDeadline = 10 * time.Minute

// ChangedSince reports whether w has a new template or a new number of replicas. old is nil if w is new.
func (w *Workload) ChangedSince(old *Workload) bool {
	return old == nil || old.Desired != w.Desired || w.NewTemplateSince(old)
}

// NewTemplateSince reports whether w has a pod template to roll out that old did not. old is nil if w is new.
func (w *Workload) NewTemplateSince(old *Workload) bool {
	if old == nil || old.Source.GetUID() != w.Source.GetUID() {
		return true
	}
	resumed := old.Held != "" && w.Held == ""
	return resumed || old.Template != w.Template && !equality.Semantic.DeepEqual(old.Template, w.Template)
}

// ProgressingCondition returns the Progressing condition of a Deployment. It is nil for any other workload.
func (w *Workload) ProgressingCondition() *appsv1.DeploymentCondition {
	d, ok := w.Source.(*appsv1.Deployment)
	if !ok {
		return nil
	}
	return deploymentutil.GetDeploymentCondition(d.Status, appsv1.DeploymentProgressing)
}

// FailedCondition returns the condition by which a Job has failed for good. It is zero for any other workload.
func (w *Workload) FailedCondition() batchv1.JobCondition {
	if j, ok := w.Source.(*batchv1.Job); ok {
		for _, c := range j.Status.Conditions {
			if c.Type == batchv1.JobFailed && c.Status == corev1.ConditionTrue {
				return c
			}
		}
	}
	return batchv1.JobCondition{}
}

// Spec returns the spec of the workload's pods. For a bare pod it is whole, where Template has only the containers.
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
		counts := replicaCounts{o.Spec.Replicas, o.Status.Replicas, o.Status.AvailableReplicas}
		w = replicated(kube.KindReplicaSet.Of(o), &o.Spec.Template, counts, o.Spec.MinReadySeconds)
	case *corev1.ReplicationController:
		counts := replicaCounts{o.Spec.Replicas, o.Status.Replicas, o.Status.AvailableReplicas}
		w = replicated(kube.KindReplicationController.Of(o), o.Spec.Template, counts, o.Spec.MinReadySeconds)
	default:
		return nil
	}
	w.Source = object
	w.Controller = kube.ControllerOf(object)
	return w
}

// replicaCounts has the numbers of pods in a controller's spec and status.
type replicaCounts struct {
	desired            *int32
	updated, available int32
}

func replicated(ref kube.Ref, template *corev1.PodTemplateSpec, counts replicaCounts, minReady int32) *Workload {
	w := &Workload{
		Object:          ref,
		Template:        template,
		MinReadySeconds: minReady,
		Desired:         int(ptr.Deref(counts.desired, 1)),
		Updated:         int(counts.updated),
		Available:       int(counts.available),
	}
	w.RolledOut = w.Updated == w.Desired && w.Available == w.Desired
	return w
}

// hold marks a rollout as waiting by design. Its pods must still all be available.
func (w *Workload) hold(why string) {
	if w.Updated < w.Desired {
		w.Held = why
		w.RolledOut = w.Available >= w.Desired
	}
}

func deployment(d *appsv1.Deployment) *Workload {
	counts := replicaCounts{d.Spec.Replicas, d.Status.UpdatedReplicas, d.Status.AvailableReplicas}
	w := replicated(kube.KindDeployment.Of(d), &d.Spec.Template, counts, d.Spec.MinReadySeconds)
	noOldPods := d.Status.Replicas == d.Status.UpdatedReplicas
	w.RolledOut = w.RolledOut && noOldPods && d.Status.ObservedGeneration >= d.Generation
	w.Recreates = d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	if d.Spec.Paused {
		w.hold("spec.paused is true")
		w.RolledOut = w.RolledOut || d.Status.Replicas == 0 // paused from birth, it makes no ReplicaSet
	}
	return w
}

func statefulSet(s *appsv1.StatefulSet) *Workload {
	counts := replicaCounts{s.Spec.Replicas, s.Status.UpdatedReplicas, s.Status.AvailableReplicas}
	w := replicated(kube.KindStatefulSet.Of(s), &s.Spec.Template, counts, s.Spec.MinReadySeconds)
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
	counts := replicaCounts{&s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable}
	w := replicated(kube.KindDaemonSet.Of(d), &d.Spec.Template, counts, d.Spec.MinReadySeconds)
	w.RolledOut = w.RolledOut && s.ObservedGeneration >= d.Generation
	if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		w.hold("spec.updateStrategy.type is OnDelete")
	}
	return w
}

func job(j *batchv1.Job) *Workload {
	w := &Workload{
		Object:    kube.KindJob.Of(j),
		Template:  &j.Spec.Template,
		Task:      true,
		Desired:   int(ptr.Deref(j.Spec.Completions, 1)),
		Updated:   int(j.Status.Succeeded + j.Status.Failed),
		Available: int(j.Status.Succeeded),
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
	containers := corev1.PodSpec{InitContainers: pod.Spec.InitContainers, Containers: pod.Spec.Containers}
	w := &Workload{
		Object:     kube.KindPod.Of(pod),
		Source:     pod,
		Controller: kube.ControllerOf(pod),
		Desired:    1,
		Updated:    1,
		Template:   &corev1.PodTemplateSpec{Spec: containers},
		Task:       podutil.IsPodTerminal(pod),
		RolledOut:  podutil.IsPodTerminal(pod) || podutil.IsPodReady(pod) || pod.DeletionTimestamp != nil,
	}
	if pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil {
		w.Failure = "the pod's phase is Failed"
	} else if w.RolledOut {
		w.Available = 1
	}
	return w
}

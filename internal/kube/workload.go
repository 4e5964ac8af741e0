package kube

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	batchlisters "k8s.io/client-go/listers/batch/v1"
)

// WorkloadOf names the workload whose pods succeed one another: the Deployment above a ReplicaSet,
// or else the controller or the pod itself. It needs only the pod, which does not say whether
// its Job is a CronJob's. Jobs.WorkloadOf finds that out.
func WorkloadOf(pod *corev1.Pod) Ref {
	owner := ControllerOf(pod)
	if owner.IsZero() || owner.Is(KindNode) {
		return KindPod.Of(pod)
	}
	deployment, hasHash := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if hasHash && owner.Is(KindReplicaSet) {
		return KindDeployment.Named(pod.Namespace, deployment)
	}
	return owner
}

// Jobs looks up a Job. A nil Jobs finds no Job.
type Jobs func(namespace, name string) (*batchv1.Job, error)

// JobsIn looks Jobs up in an informer's cache.
func JobsIn(lister batchlisters.JobLister) Jobs {
	return func(namespace, name string) (*batchv1.Job, error) { return lister.Jobs(namespace).Get(name) }
}

// WorkloadOf returns the CronJob that controls a pod's Job. For any other pod it is the function WorkloadOf.
func (jobs Jobs) WorkloadOf(pod *corev1.Pod) Ref {
	workload := WorkloadOf(pod)
	if jobs == nil || !workload.Is(KindJob) {
		return workload
	}
	job, err := jobs(workload.Namespace, workload.Name)
	if err != nil {
		return workload
	}
	if owner := ControllerOf(job); owner.Is(KindCronJob) {
		return owner
	}
	return workload
}

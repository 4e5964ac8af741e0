package kube

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	batchlisters "k8s.io/client-go/listers/batch/v1"
)

// Lineage names the workload whose pods succeed one another: the Deployment above a ReplicaSet,
// or else the controller or the pod itself. It needs only the pod, which does not say whether
// its Job is a CronJob's. Jobs.Lineage finds that out.
func Lineage(pod *corev1.Pod) Ref {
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

// Lineage returns the CronJob that controls a pod's Job. For any other pod it returns what the function Lineage does.
func (jobs Jobs) Lineage(pod *corev1.Pod) Ref {
	lineage := Lineage(pod)
	if jobs == nil || !lineage.Is(KindJob) {
		return lineage
	}
	job, err := jobs(lineage.Namespace, lineage.Name)
	if err != nil {
		return lineage
	}
	if owner := ControllerOf(job); owner.Is(KindCronJob) {
		return owner
	}
	return lineage
}

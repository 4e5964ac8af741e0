package rehearse

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
)

const (
	// maxNextPods bounds the work when a change could reach every workload of a big cluster.
	maxNextPods = 200
	// nextJobSuffix follows a CronJob's name in that of the Job that tries its next run.
	nextJobSuffix = "-next"
)

// nextPod is a way to make a healthy workload or a CronJob create a pod. It has either pod or cronJob.
type nextPod struct {
	owner kube.Ref
	// pod is the pod to replace.
	pod     *corev1.Pod
	cronJob *batchv1.CronJob
	// reached is set if the change could keep the pod from starting.
	// near is set too if the change wrote in the pod's namespace, or to its node.
	reached, near bool
}

// tryNextPods looks for faults that show only when a pod is next created. Of the healthy workloads that are
// wanted, it replaces one pod each. It runs each CronJob that is wanted once.
func (t *observedTwin) tryNextPods(
	ctx context.Context, e *evidence.Evidence, wanted func(nextPod) bool,
) (evidence.NextPods, error) {
	t.SetPhase("trying the next pods")
	webhooks, err := t.listWebhooks(ctx)
	if err != nil {
		return evidence.NextPods{}, err
	}
	reach := graph.NewReach(e.Change.Changes(), e.Before, e.After, e.History)
	backends := reach.WebhookBackends(webhooks)
	candidates := kube.Filter(nextPodsOf(e.After, reach, backends), wanted)
	result := evidence.NextPods{Reached: len(candidates), Limit: maxNextPods}

	for _, round := range inRounds(nearest(candidates, maxNextPods), backends) {
		period := t.shortPeriod(time.Minute)
		tried := t.startNextPods(ctx, round)
		seen := t.watch(ctx, period, noChange{})
		result.Trials = append(result.Trials, evidence.Trial{Tried: tried, Observation: seen})
	}
	return result, nil
}

// nextPodsOf returns every next pod that can be tried in a state.
func nextPodsOf(s *observe.State, reach *graph.Reach, webhookBackends sets.Set[kube.Ref]) []nextPod {
	var all []nextPod
	for _, w := range s.Workloads {
		serving := kube.Filter(w.Pods, kube.IsServing)
		replacesPods := !w.Task && !w.Object.Is(kube.KindPod) && w.Source.GetDeletionTimestamp() == nil
		if !replacesPods || !w.RolledOut || len(serving) == 0 {
			continue
		}
		if serving[0].Spec.SchedulerName != corev1.DefaultSchedulerName { // no other scheduler runs in a twin
			continue
		}
		onChangedNode := slices.IndexFunc(serving, reach.WroteNodeOf)
		all = append(all, nextPod{owner: w.Object, pod: serving[max(0, onChangedNode)]})
	}
	for _, cronJob := range s.CronJobs {
		if !ptr.Deref(cronJob.Spec.Suspend, false) && cronJob.DeletionTimestamp == nil {
			all = append(all, nextPod{owner: kube.KindCronJob.Of(cronJob), cronJob: cronJob})
		}
	}
	reachesAll := reach.MayBlockAll(webhookBackends)
	for i := range all {
		next := &all[i]
		next.near = reach.MayBlock(next.owner, next.pod)
		next.reached = next.near || reachesAll
	}
	return all
}

// nearest returns at most limit of the candidates. If some must be left out, it keeps those near the change.
func nearest(candidates []nextPod, limit int) []nextPod {
	if len(candidates) <= limit {
		return candidates
	}
	near := kube.Filter(candidates, func(next nextPod) bool { return next.near })
	far := kube.Filter(candidates, func(next nextPod) bool { return !next.near })
	return slices.Concat(near, far)[:limit]
}

// inRounds has the pods behind admission webhooks go last, since the others would fail while those are away.
func inRounds(candidates []nextPod, webhookBackends sets.Set[kube.Ref]) [][]nextPod {
	first := kube.Filter(candidates, func(next nextPod) bool { return !webhookBackends.Has(next.owner) })
	last := kube.Filter(candidates, func(next nextPod) bool { return webhookBackends.Has(next.owner) })
	return kube.Filter([][]nextPod{first, last}, func(round []nextPod) bool { return len(round) > 0 })
}

// startNextPods returns the workloads to watch. A pod or Job that the cluster protects from this is not tried.
func (t *observedTwin) startNextPods(ctx context.Context, round []nextPod) []kube.Ref {
	var tried []kube.Ref
	for _, next := range round {
		if next.pod != nil {
			// With no grace period the pod's place is free at once, and its replacement preempts no other pod.
			err := t.client.CoreV1().Pods(next.pod.Namespace).Delete(ctx, next.pod.Name, *metav1.NewDeleteOptions(0))
			if err == nil {
				tried = append(tried, next.owner)
			}
			continue
		}
		jobs := t.client.BatchV1().Jobs(next.cronJob.Namespace)
		job, err := jobs.Create(ctx, nextJobOf(next.cronJob), metav1.CreateOptions{})
		if err == nil {
			tried = append(tried, kube.KindJob.Of(job))
		}
	}
	return tried
}

// nextJobOf returns a Job like that of "kubectl create job --from", which stays when it has finished.
func nextJobOf(cronJob *batchv1.CronJob) *batchv1.Job {
	template := cronJob.Spec.JobTemplate.DeepCopy()
	job := &batchv1.Job{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	job.Name = cronJob.Name + nextJobSuffix
	job.Spec.TTLSecondsAfterFinished = nil
	owner := metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind(kube.KindCronJob.Kind))
	job.OwnerReferences = []metav1.OwnerReference{*owner}
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, upstream.ManualRunAnnotation, "manual")
	return job
}

// listWebhooks returns the cluster's mutating and validating admission webhooks.
func (t *observedTwin) listWebhooks(ctx context.Context) ([]kube.Webhook, error) {
	api := t.client.AdmissionregistrationV1()
	mutating, err := api.MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	validating, err := api.ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var webhooks []kube.Webhook
	for i := range mutating.Items {
		webhooks = append(webhooks, kube.WebhooksIn(&mutating.Items[i])...)
	}
	for i := range validating.Items {
		webhooks = append(webhooks, kube.WebhooksIn(&validating.Items[i])...)
	}
	return webhooks, nil
}

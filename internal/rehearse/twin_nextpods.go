package rehearse

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// mostTrials bounds the work when a change could reach every workload of a big cluster.
const mostTrials = 200

// trialSuffix follows a CronJob's name in that of the Job that tries its next run.
const trialSuffix = "-next"

// trial is a pod to replace, or a CronJob to run.
type trial struct {
	object  kube.Ref
	pod     *corev1.Pod
	cronJob *batchv1.CronJob
}

// tryNextPods finds Latent faults: it replaces one pod of each healthy workload
// that the change could reach, and runs each such CronJob once.
func (t *observedTwin) tryNextPods(ctx context.Context, c *diagnose.Case, known diagnose.Result, control *Control) (diagnose.Result, error) {
	t.SetPhase("trying the next pods")
	backends, err := t.webhookBackends(ctx, c.Before, c.After)
	if err != nil {
		return diagnose.Result{}, err
	}
	reach := reachOf(c, backends)
	trials := slices.DeleteFunc(possibleTrials(c.After, reach), func(try trial) bool {
		if control != nil {
			return !slices.Contains(control.Try, try.object)
		}
		return !reach.includes(try) || known.Faults(try.object)
	})

	var result diagnose.Result
	if len(trials) > mostTrials {
		slices.SortStableFunc(trials, func(a, b trial) int { return reach.distance(a) - reach.distance(b) })
		result.BlindSpots = []report.BlindSpot{{Summary: fmt.Sprintf("The next pod was tried for %d of the %d workloads that the change could reach.", mostTrials, len(trials))}}
		trials = trials[:mostTrials]
	}
	// Webhooks' own pods go last, or the others would fail for their absence.
	for _, last := range []bool{false, true} {
		if wave := slices.DeleteFunc(slices.Clone(trials), func(try trial) bool { return backends[try.object] != last }); len(wave) > 0 {
			period := t.shortPeriod(time.Minute)
			tried := t.begin(ctx, wave)
			result = result.With(c.Latent(t.watch(ctx, period, noChange{}), tried))
		}
	}
	return result, nil
}

// begin returns the workloads to watch. A pod or Job that the cluster protects from this is not tried.
func (t *observedTwin) begin(ctx context.Context, trials []trial) []kube.Ref {
	var tried []kube.Ref
	for _, try := range trials {
		if try.pod != nil {
			// With no grace the pod's place is free at once, and its replacement preempts nobody.
			if t.client.CoreV1().Pods(try.pod.Namespace).Delete(ctx, try.pod.Name, *metav1.NewDeleteOptions(0)) == nil {
				tried = append(tried, try.object)
			}
			continue
		}
		template := try.cronJob.Spec.JobTemplate.DeepCopy()
		job := &batchv1.Job{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		job.Name, job.Spec.TTLSecondsAfterFinished = try.cronJob.Name+trialSuffix, nil
		job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(try.cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, diagnose.ManualRun, "manual")
		if job, err := t.client.BatchV1().Jobs(try.cronJob.Namespace).Create(ctx, job, metav1.CreateOptions{}); err == nil {
			tried = append(tried, kube.KindJob.Of(job))
		}
	}
	return tried
}

func possibleTrials(s *observe.State, r reach) []trial {
	var trials []trial
	for _, w := range s.Workloads {
		pods := slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return !kube.IsServing(pod) })
		if w.Task || w.Object.Is(kube.KindPod) || !w.RolledOut || len(pods) == 0 || w.Source.GetDeletionTimestamp() != nil ||
			pods[0].Spec.SchedulerName != corev1.DefaultSchedulerName {
			continue
		}
		onChangedNode := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return r.nodes[pod.Spec.NodeName] })
		trials = append(trials, trial{object: w.Object, pod: pods[max(0, onChangedNode)]})
	}
	for _, job := range s.CronJobs {
		if !ptr.Deref(job.Spec.Suspend, false) && job.DeletionTimestamp == nil {
			trials = append(trials, trial{object: kube.KindCronJob.Of(job), cronJob: job})
		}
	}
	return trials
}

// reach is where a change could keep a pod from starting.
type reach struct {
	namespaces, nodes map[string]bool
	everywhere        bool
}

func reachOf(c *diagnose.Case, webhookBackends map[kube.Ref]bool) reach {
	r := reach{namespaces: map[string]bool{}, nodes: map[string]bool{}}
	for _, change := range c.Change.Changes() {
		switch o := change.Object; {
		case o.Is(kube.KindNode):
			r.nodes[o.Name] = true
		case o.Is(kube.KindNamespace):
			r.namespaces[o.Name] = true
		case o.Namespace == "":
			r.everywhere = true
		default:
			r.namespaces[o.Namespace] = true
		}
	}
	for backend := range webhookBackends {
		r.everywhere = r.everywhere || r.namespaces[backend.Namespace] || len(c.History.Ended[backend]) > 0
	}
	return r
}

func (r reach) includes(try trial) bool { return r.everywhere || r.distance(try) == 0 }

func (r reach) distance(try trial) int {
	if r.namespaces[try.object.Namespace] || try.pod != nil && r.nodes[try.pod.Spec.NodeName] || try.cronJob != nil && len(r.nodes) > 0 {
		return 0
	}
	return 1
}

// webhookBackends returns the workloads that admission webhooks call, in any of states.
func (t *observedTwin) webhookBackends(ctx context.Context, states ...*observe.State) (map[kube.Ref]bool, error) {
	api := t.client.AdmissionregistrationV1()
	mutating, err := api.MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	validating, err := api.ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var hooks []kube.Webhook
	for i := range mutating.Items {
		hooks = append(hooks, kube.WebhooksIn(&mutating.Items[i])...)
	}
	for i := range validating.Items {
		hooks = append(hooks, kube.WebhooksIn(&validating.Items[i])...)
	}
	backends := map[kube.Ref]bool{}
	for _, hook := range slices.DeleteFunc(hooks, func(h kube.Webhook) bool { return h.Client.Service == nil }) {
		for _, state := range states {
			for _, pod := range state.Selected(observe.Find(state.Services, hook.Client.Service.Namespace, hook.Client.Service.Name)) {
				backends[state.WorkloadOf(pod)] = true
			}
		}
	}
	return backends, nil
}

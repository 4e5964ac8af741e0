package rehearse

import (
	"cmp"
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// maxNextPods bounds the work when a change could reach every workload of a big cluster.
const maxNextPods = 200

// nextPod is a way to make a workload or a CronJob create a pod. It has either pod or cronJob,
// or neither if the workload is not rolled out and so cannot be tried.
type nextPod struct {
	owner kube.Ref
	// pod is the pod to replace.
	pod     *corev1.Pod
	cronJob *batchv1.CronJob
	// hasOtherScheduler is set if the workload's template names a scheduler that does not run in a twin.
	hasOtherScheduler bool
	// reached is set if the change could keep the pod from starting.
	// near is set too if the change wrote in the pod's namespace, or to its node.
	reached, near bool
	// usesWritten is set if the pod names an object that the change wrote.
	usesWritten bool
}

// tryNextPods looks for faults that show only when a pod is next created. Of the healthy workloads that are
// wanted, it replaces one pod each. It runs each CronJob that is wanted once. The result names all that it left out.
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
	chosen, result := choose(kube.Filter(nextPodsOf(e.After, reach, backends), wanted), maxNextPods)
	for _, round := range inRounds(chosen, backends.Union(graph.DriverWorkloads(e.After))) {
		trial, err := t.runTrial(ctx, round)
		if err != nil {
			return evidence.NextPods{}, err
		}
		result.Trials = append(result.Trials, trial)
	}
	return result, nil
}

// nextPodsOf returns the next pod of everything in a state that is going to create one.
func nextPodsOf(s *observe.State, reach *graph.Reach, webhookBackends sets.Set[kube.Ref]) []nextPod {
	var all []nextPod
	reachesAll := reach.MayBlockAll(webhookBackends)
	add := func(next nextPod, spec *corev1.PodSpec) {
		next.near = reach.MayBlock(next.owner, next.pod)
		next.reached = next.near || reachesAll
		next.usesWritten = reach.WroteWhatIsNamedIn(spec, next.owner.Namespace)
		all = append(all, next)
	}
	for _, w := range s.Workloads {
		replacesPods := !w.Task && !w.Object.Is(kube.KindPod) && w.Source.GetDeletionTimestamp() == nil
		if !replacesPods || w.Desired == 0 {
			continue
		}
		// It is the template that counts. Some platforms put their own scheduler's name on every pod.
		next := nextPod{owner: w.Object, hasOtherScheduler: !runsInTwin(w.Spec().SchedulerName)}
		if serving := kube.Filter(w.Pods, kube.IsServing); w.RolledOut && len(serving) > 0 {
			onChangedNode := slices.IndexFunc(serving, reach.WroteNodeOf)
			next.pod = serving[max(0, onChangedNode)]
		}
		add(next, w.Spec())
	}
	for _, cronJob := range s.CronJobs {
		if !ptr.Deref(cronJob.Spec.Suspend, false) && cronJob.DeletionTimestamp == nil {
			next := nextPod{owner: kube.KindCronJob.Of(cronJob), cronJob: cronJob}
			add(next, &cronJob.Spec.JobTemplate.Spec.Template.Spec)
		}
	}
	return all
}

// onlyGotOrders reports whether a workload is an operator that has run, and the change wrote nothing but its custom
// resources. Those cannot keep its own pod from starting unless they are a policy, which it would need a webhook for.
// A second start of its program takes seconds.
func onlyGotOrders(e *evidence.Evidence, workload kube.Ref) bool {
	i := slices.IndexFunc(e.Operators, func(a operators.Activity) bool { return a.Workload == workload })
	if i < 0 || e.After.Workload(workload) == nil {
		return false
	}
	for _, q := range e.Change.Requests() {
		if q.Action != "" && q.By != workload && !e.Operators[i].ControlsResource(q.Resource) {
			return false
		}
	}
	namespace := cmp.Or(observe.Find(e.After.Namespaces, "", workload.Namespace), &corev1.Namespace{})
	ownPod := kube.PodCreation(namespace, e.After.Workload(workload).Template.Labels)
	return !slices.ContainsFunc(e.After.Webhooks(), func(w kube.Webhook) bool { return w.Match.Matches(ownPod) })
}

// runsInTwin reports whether a scheduler that has placed pods in the source places them in a twin too.
func runsInTwin(scheduler string) bool {
	_, hasStandIn := products.PlatformWithNodePerPod(scheduler)
	return scheduler == corev1.DefaultSchedulerName || products.IsSchedulerProfile(scheduler) || hasStandIn
}

// choose returns at most limit next pods to try, and an account of the others.
// If some must be left out, it keeps those that are nearest to the change.
func choose(wanted []nextPod, limit int) ([]nextPod, evidence.NextPods) {
	account := evidence.NextPods{Limit: limit}
	var candidates []nextPod
	for _, next := range wanted {
		if next.pod == nil && next.cronJob == nil {
			account.NotRolledOut = append(account.NotRolledOut, next.owner)
		} else {
			candidates = append(candidates, next)
		}
	}
	account.Reached = len(candidates)
	if len(candidates) <= limit {
		return candidates, account
	}
	slices.SortStableFunc(candidates, func(a, b nextPod) int { return a.distance() - b.distance() })
	for _, next := range candidates[limit:] {
		account.OverLimit = append(account.OverLimit, next.owner)
	}
	return candidates[:limit], account
}

// distance ranks next pods by how likely the change is to matter to them, the likeliest first.
func (n nextPod) distance() int {
	switch {
	case n.usesWritten:
		return 0
	case n.near:
		return 1
	default:
		return 2
	}
}

// inRounds has the pods of webhooks and drivers go after the others, which would fail while those are away.
// Last of all come the CronJobs that have an account of their own, since their kubectl may change the cluster.
func inRounds(candidates []nextPod, needed sets.Set[kube.Ref]) [][]nextPod {
	var first, second, writers []nextPod
	for _, next := range candidates {
		switch {
		case next.cronJob != nil && !rbac.AccountOf("", &next.cronJob.Spec.JobTemplate.Spec.Template.Spec).IsDefault():
			writers = append(writers, next)
		case needed.Has(next.owner):
			second = append(second, next)
		default:
			first = append(first, next)
		}
	}
	return kube.Filter([][]nextPod{first, second, writers}, func(round []nextPod) bool { return len(round) > 0 })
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

package rehearse

import (
	"context"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
)

// nextJobSuffix follows a CronJob's name in that of the Job that tries its next run.
const nextJobSuffix = "-next"

const (
	// schedulingTime is how long a pod's replacement gets to find a node before the next pod is deleted. If all were
	// deleted at once, one replacement could take the only place that another has.
	schedulingTime = 250 * time.Millisecond
	// longestWaitForPods is how long Jobs wait for the replaced pods of their round.
	longestWaitForPods = time.Minute
)

// controllerAccounts has the ServiceAccount of the controller that removes a workload's pods or starts a CronJob's
// Jobs, as in k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy/controller_policy.go.
var controllerAccounts = map[kube.Kind]string{
	kube.KindDeployment:            "replicaset-controller",
	kube.KindReplicaSet:            "replicaset-controller",
	kube.KindReplicationController: "replication-controller",
	kube.KindStatefulSet:           "statefulset-controller",
	kube.KindDaemonSet:             "daemon-set-controller",
	kube.KindCronJob:               "cronjob-controller",
}

// runTrial starts a round of next pods, and watches them. What the API server refuses is part of the result.
func (t *observedTwin) runTrial(ctx context.Context, round []nextPod) (evidence.Trial, error) {
	var trial evidence.Trial
	period := t.shortPeriod(ctx, time.Minute)
	period.turns.beBrief()
	replaced := kube.Filter(round, func(next nextPod) bool { return next.cronJob == nil })
	for _, next := range replaced {
		if err := t.replacePod(ctx, next, &trial); err != nil {
			return evidence.Trial{}, err
		}
		time.Sleep(schedulingTime)
	}

	// A Job may call one of those workloads, and must not fail only because the trial has taken its pod away.
	jobs := kube.Filter(round, func(next nextPod) bool { return next.cronJob != nil })
	deadline := time.Now().Add(longestWaitForPods)
	period.patience.LookAhead = time.Now().Add(time.Minute)
	if len(jobs) > 0 && len(replaced) > 0 {
		period.patience.LookAhead = deadline.Add(time.Minute)
	}
	step := func() (busy bool) {
		trial.Placed = append(trial.Placed, t.placePods(ctx, round)...)
		if len(jobs) > 0 && time.Now().Before(deadline) && !areReadyAgain(replaced, period.before, t.observer.State()) {
			return true
		}
		for _, next := range jobs {
			t.startNextJob(ctx, next, period.before, &trial)
		}
		started := len(jobs) > 0
		jobs = nil
		return started
	}
	step()
	trial.Observation = t.watch(ctx, period, atEachLook{do: step})
	return trial, nil
}

// areReadyAgain reports whether each of some workloads has as many ready pods as it had.
func areReadyAgain(replaced []nextPod, before, now *observe.State) bool {
	return !slices.ContainsFunc(replaced, func(next nextPod) bool {
		old, w := before.Workload(next.owner), now.Workload(next.owner)
		return old != nil && w != nil && w.Ready < old.Ready
	})
}

// replacePod deletes a pod, even if admission refuses that, so that its controller creates the next one.
func (t *observedTwin) replacePod(ctx context.Context, next nextPod, trial *evidence.Trial) error {
	trial.Tried = append(trial.Tried, next.owner)
	refusal := t.requestFor(next.owner, func(client kubernetes.Interface) error {
		// With no grace period the pod's place is free at once, and its replacement preempts no other pod.
		err := client.CoreV1().Pods(next.pod.Namespace).Delete(ctx, next.pod.Name, *metav1.NewDeleteOptions(0))
		return unlessNotFound(err)
	})
	if refusal == nil {
		return nil
	}
	trial.Refused = append(trial.Refused, refusalOf(next.owner, refusal, &next.pod.Spec))
	return unlessNotFound(t.DeletePodUnchecked(ctx, next.pod))
}

// refusalOf masks the credentials of spec in an error, since a policy's message may quote the object.
func refusalOf(owner kube.Ref, err error, spec *corev1.PodSpec) evidence.Refusal {
	var known credential.Known
	known.Add(credential.DistinctiveIn(spec)...)
	return evidence.Refusal{Owner: owner, Message: known.MaskValues(err.Error())}
}

func unlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (t *observedTwin) startNextJob(ctx context.Context, next nextPod, s *observe.State, trial *evidence.Trial) {
	job := nextJobOf(next.cronJob)
	if s.Workload(kube.KindJob.Of(job)) != nil {
		job.Name, job.GenerateName = "", job.Name
	}
	refusal := t.requestFor(next.owner, func(client kubernetes.Interface) error {
		created, err := client.BatchV1().Jobs(job.Namespace).Create(ctx, job, metav1.CreateOptions{})
		if err == nil {
			trial.Tried = append(trial.Tried, kube.KindJob.Of(created))
		}
		return err
	})
	if refusal != nil {
		trial.Refused = append(trial.Refused, refusalOf(next.owner, refusal, &job.Spec.Template.Spec))
	}
}

// requestFor makes a request that the controller of owner would make. If the administrator is refused,
// it asks again as that controller, since many policies hold back people and let controllers through.
func (t *observedTwin) requestFor(owner kube.Ref, request func(kubernetes.Interface) error) error {
	refusal := request(t.client)
	if refusal == nil {
		return nil
	}
	config := rest.CopyConfig(t.Config())
	account := controllerAccounts[owner.GroupKind()]
	config.Impersonate.UserName = serviceaccount.MakeUsername(metav1.NamespaceSystem, account)
	controller, err := kubernetes.NewForConfig(config)
	if err != nil {
		return refusal
	}
	err = request(controller)
	if err == nil {
		return nil
	}
	if strings.Contains(err.Error(), config.Impersonate.UserName) && upstream.NotPermitted.In(err.Error()) {
		return refusal // RBAC has refused the request before admission could
	}
	return err
}

// nextJobOf returns a Job like that of "kubectl create job --from", which stays when it has finished.
func nextJobOf(cronJob *batchv1.CronJob) *batchv1.Job {
	template := cronJob.Spec.JobTemplate.DeepCopy()
	job := &batchv1.Job{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	job.Namespace = cronJob.Namespace
	job.Name = cronJob.Name + nextJobSuffix
	job.Spec.TTLSecondsAfterFinished = nil
	owner := metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind(kube.KindCronJob.Kind))
	job.OwnerReferences = []metav1.OwnerReference{*owner}
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, upstream.ManualRunAnnotation, "manual")
	return job
}

// placePods binds each next pod that waits for a scheduler other than the twin's to the node of the pod that it
// replaces, so that the rest of its start can be tried. It returns the workloads of the pods that it has bound.
func (t *observedTwin) placePods(ctx context.Context, round []nextPod) []kube.Ref {
	waiting := kube.Filter(round, func(next nextPod) bool { return next.hasOtherScheduler })
	if len(waiting) == 0 {
		return nil
	}
	var placed []kube.Ref
	now := t.observer.State()
	for _, next := range waiting {
		w := now.Workload(next.owner)
		if w == nil {
			continue
		}
		for _, pod := range kube.Filter(w.Pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }) {
			binding := &corev1.Binding{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
				Target:     corev1.ObjectReference{Name: next.pod.Spec.NodeName},
			}
			// A pod that cannot be bound goes on waiting for its scheduler, which the rules report.
			if t.client.CoreV1().Pods(pod.Namespace).Bind(ctx, binding, metav1.CreateOptions{}) == nil {
				placed = append(placed, next.owner)
			}
		}
	}
	return placed
}

// atEachLook is an activeChange that does something whenever the cluster is looked at.
type atEachLook struct {
	noChange
	// do reports whether it has more to do, or has just started something.
	do func() (busy bool)
}

func (a atEachLook) Poll() change.Activity { return change.Activity{Busy: a.do()} }

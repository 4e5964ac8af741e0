package rehearse

import (
	"context"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
)

// tryShutdowns deletes one pod of each workload to which the change gave a new preStop command, or a new grace period
// for one. A rollout stops only the old pods, and the trial of the next pod grants no grace period. It returns nil if
// there is no such workload.
func (t *observedTwin) tryShutdowns(ctx context.Context, e *evidence.Evidence) *evidence.Observation {
	var changed []kube.Ref
	for _, w := range e.After.Workloads {
		now, old := shutdownOf(w.Spec()), e.Before.Workload(w.Object)
		if len(now.commands) > 0 && !w.Task && (old == nil || !reflect.DeepEqual(now, shutdownOf(old.Spec()))) {
			changed = append(changed, w.Object)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	t.SetPhase("trying the preStop hooks")
	period := t.shortPeriod(ctx, time.Minute)
	period.turns.beBrief()
	for _, w := range period.before.Workloads {
		if i := slices.IndexFunc(w.Pods, kube.IsServing); i >= 0 && w.RolledOut && slices.Contains(changed, w.Object) {
			// A deletion that admission refuses is for the trial of the next pod to report.
			_ = t.client.CoreV1().Pods(w.Object.Namespace).Delete(ctx, w.Pods[i].Name, metav1.DeleteOptions{})
		}
	}
	seen := t.watch(ctx, period, noChange{})
	seen.Before = nil
	return &seen
}

// shutdown is the part of a pod's spec that decides whether its preStop commands end in time.
type shutdown struct {
	commands [][]string
	grace    *int64
}

func shutdownOf(spec *corev1.PodSpec) shutdown {
	s := shutdown{grace: spec.TerminationGracePeriodSeconds}
	for c := range podutil.ContainerIter(spec, podutil.InitContainers|podutil.Containers) {
		if hook := kube.PreStopHook(c); hook != nil && hook.Exec != nil {
			s.commands = append(s.commands, hook.Exec.Command)
		}
	}
	return s
}

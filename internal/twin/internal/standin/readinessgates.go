package standin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// readinessGates sets the conditions of the readiness gates of pods whose containers are ready,
// while an operator that may write the status of pods is running.
type readinessGates struct {
	env       Env
	operators *operators
}

func newReadinessGates(ctx context.Context, env Env, operators *operators) StandIn {
	r := readinessGates{env: env, operators: operators}
	return newControllerGroup(standins.ReadinessGates, newController(ctx, controllerSpec[*corev1.Pod]{
		kind:      kube.KindPod,
		informer:  env.Informers.Core().V1().Pods().Informer(),
		delay:     operatorDelay,
		needsWork: r.needsWork,
		canWork:   func(pod *corev1.Pod) bool { return r.operatorOf(pod) != nil },
		retryOn:   &operators.changed,
		work:      r.setConditions,
	}))
}

// unsetGates returns the readiness gates of pod that have no condition yet.
func unsetGates(pod *corev1.Pod) []corev1.PodReadinessGate {
	return kube.Filter(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		_, condition := podutil.GetPodCondition(&pod.Status, gate.ConditionType)
		return condition == nil
	})
}

func (r readinessGates) needsWork(pod *corev1.Pod) bool {
	return len(unsetGates(pod)) > 0 &&
		podutil.IsContainersReadyConditionTrue(pod.Status) &&
		!r.env.Source.wasNeglected(pod)
}

func (r readinessGates) operatorOf(pod *corev1.Pod) *corev1.Pod {
	return r.operators.writerOf(corev1.Resource("pods/status"), pod.Namespace)
}

func (r readinessGates) setConditions(ctx context.Context, pod *corev1.Pod) error {
	operator := r.operatorOf(pod)
	if operator == nil {
		return errOperatorGone
	}
	pod = pod.DeepCopy()
	for _, gate := range unsetGates(pod) {
		r.env.Assumed.Note("A running controller with permission for it sets these readiness gates",
			withAccount(string(gate.ConditionType), operator))
		condition := &corev1.PodCondition{Type: gate.ConditionType, Status: corev1.ConditionTrue}
		podutil.UpdatePodCondition(&pod.Status, condition)
	}
	_, err := r.env.Clients.Kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

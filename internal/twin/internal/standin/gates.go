package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// operatorDelay is how long an operator takes to react. It is longer than a pod
// takes to be told to stop, so an operator deleted with its objects does nothing.
const operatorDelay = 2 * time.Second

// startReadinessGates opens the gates of pods whose containers are ready, while
// a controller that may write pod statuses is running.
func startReadinessGates(ctx context.Context, c Cluster) error {
	pods, permissions := c.Informers.Core().V1().Pods(), rbac.NewPermissions(c.Informers)
	return react(ctx, operatorDelay, func(ctx context.Context) error {
		all, err := pods.Lister().List(labels.Everything())
		for _, pod := range all {
			closed := slices.DeleteFunc(slices.Clone(pod.Spec.ReadinessGates), func(gate corev1.PodReadinessGate) bool {
				_, condition := podutil.GetPodCondition(&pod.Status, gate.ConditionType)
				return condition != nil
			})
			if len(closed) == 0 || c.neglected(pod) || !podutil.IsContainersReadyConditionTrue(pod.Status) {
				continue
			}
			controller := permissions.Among(all).Find(corev1.Resource("pods/status"), pod.Namespace, "update", "patch")
			if controller == nil {
				continue
			}
			pod = pod.DeepCopy()
			for _, gate := range closed {
				c.Assumed.Note("A running controller with permission for it sets these readiness gates", byAccount(string(gate.ConditionType), controller))
				podutil.UpdatePodCondition(&pod.Status, &corev1.PodCondition{Type: gate.ConditionType, Status: corev1.ConditionTrue})
			}
			_, failed := c.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
			err = errors.Join(err, failed)
		}
		return err
	}, pods.Informer())
}

func byAccount(what string, controller *corev1.Pod) string {
	account := rbac.AccountOf(controller.Namespace, &controller.Spec)
	return fmt.Sprintf("%s (ServiceAccount %s/%s)", what, account.Namespace, account.Name)
}

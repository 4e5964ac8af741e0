package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	nodeutil "k8s.io/kubernetes/pkg/util/node"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// The tests that read the cluster's state.

var errGone = errors.New("it does not exist")

func (c *Client) present(ctx context.Context, o Match) (*unstructured.Unstructured, error) {
	now, err := c.get(ctx, o.Target)
	switch {
	case err != nil:
		return nil, err
	case now == nil:
		return nil, errGone
	case now.GetDeletionTimestamp() != nil:
		return nil, errLeaving
	}
	return now, nil
}

// conditionTaints follow a node's conditions by some seconds, in which it takes no pods.
var conditionTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
}

// isReady wants a node ready, under no pressure and rid of the taints for those, a workload rolled out with no fewer pods, and anything else to exist.
func (c *Client) isReady(ctx context.Context, _ Check, o Match) error {
	now, err := c.present(ctx, o)
	switch {
	case err != nil:
		return err
	case o.Is(kube.KindNode):
		node := as[corev1.Node](now)
		if !nodeutil.IsNodeReady(node) {
			return errors.New("it is not ready")
		} else if pressure, ok := observe.Pressure(node); ok {
			return fmt.Errorf("it has %s", pressure.Type)
		}
		for _, taint := range node.Spec.Taints {
			if slices.Contains(conditionTaints, taint.Key) {
				return fmt.Errorf("it still has the taint %s", taint.Key)
			}
		}
		return nil
	case o.Is(kube.KindDeployment):
		return rolledOut(as[appsv1.Deployment](now), o)
	case o.Is(kube.KindStatefulSet):
		return rolledOut(as[appsv1.StatefulSet](now), o)
	case o.Is(kube.KindDaemonSet):
		return rolledOut(as[appsv1.DaemonSet](now), o)
	}
	return nil
}

func rolledOut(now metav1.Object, o Match) error {
	w := observe.NewState(time.Time{}, slices.Values([]metav1.Object{now})).Workloads[0]
	switch had := max(1, int(ptr.Deref(as[appsv1.ReplicaSet](o.Original).Spec.Replicas, 0))); {
	case w.Available < max(had, w.Desired):
		return fmt.Errorf("it has %d of %s available", w.Available, textfmt.Count(max(had, w.Desired), "pod"))
	case !w.RolledOut || w.Held != "":
		return errors.New("its rollout has not finished")
	}
	return nil
}

// isUnstuck wants an object to be there or gone, and not on its way out.
func (c *Client) isUnstuck(ctx context.Context, _ Check, o Match) error {
	if _, err := c.present(ctx, o); !errors.Is(err, errGone) {
		return err
	}
	return nil
}

// serves wants a ready endpoint among the pods that the Service used to select.
func (c *Client) serves(ctx context.Context, _ Check, o Match) error {
	pods, err := c.podsOf(ctx, o)
	if err != nil {
		return err
	}
	all, err := c.client.DiscoveryV1().EndpointSlices(o.Object.Namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + o.Object.Name})
	if err != nil {
		return err
	}
	for _, slice := range all.Items {
		for _, e := range slice.Endpoints {
			if kube.IsEndpointReady(e) && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return slices.Contains(e.Addresses, pod.Status.PodIP) }) {
				return nil
			}
		}
	}
	return errors.New("none of its pods is a ready endpoint of it")
}

// scales wants a workload's autoscaler to work, or in a cluster without metrics to have all else that it needs.
func (c *Client) scales(ctx context.Context, _ Check, o Match) error {
	all, err := c.client.AutoscalingV2().HorizontalPodAutoscalers(o.Object.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all.Items, func(hpa autoscalingv2.HorizontalPodAutoscaler) bool {
		return kube.ScaleTarget(&hpa) == o.Object
	})
	if i < 0 {
		return errors.New("it has no autoscaler")
	}
	hpa, blind := &all.Items[i], errors.New("its autoscaler cannot compute a number of replicas")
	pods, err := c.podsOf(ctx, o)
	if err != nil || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return kube.IsServing(&pod) && len(kube.MissingRequests(&pod.Spec, hpa)) > 0
	}) {
		return cmp.Or(err, blind)
	}
	if apierrors.IsNotFound(c.ask(ctx, "/apis/metrics.k8s.io/v1beta1")) || slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == autoscalingv2.ScalingActive && c.Status == corev1.ConditionTrue
	}) {
		return nil
	}
	return blind
}

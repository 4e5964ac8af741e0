package fault

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the tests of a workload's HorizontalPodAutoscaler. Their errors are sentences about the workload.

var errCannotScale = errors.New("its HorizontalPodAutoscaler cannot compute a number of replicas")

// testScales passes a workload whose HorizontalPodAutoscaler works.
// In a cluster without the metrics API, it is enough that the pods have the requests that the autoscaler needs.
func (c *Client) testScales(ctx context.Context, _ Check, m Match) error {
	hpa, err := c.hpaOf(ctx, m.Object)
	if err != nil {
		return err
	}
	pods, err := c.podsOf(ctx, m)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if kube.IsServing(&pod) && len(kube.MissingRequests(&pod.Spec, hpa)) > 0 {
			return errCannotScale
		}
	}
	for _, condition := range hpa.Status.Conditions {
		if condition.Type == autoscalingv2.ScalingActive && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	if err := c.getPath(ctx, "/apis/metrics.k8s.io/v1beta1"); apierrors.IsNotFound(err) {
		return nil
	}
	return errCannotScale
}

func (c *Client) hpaOf(ctx context.Context, workload kube.Ref) (*autoscalingv2.HorizontalPodAutoscaler, error) {
	hpas, err := c.typed.AutoscalingV2().HorizontalPodAutoscalers(workload.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, hpa := range hpas.Items {
		if kube.ScaleTarget(&hpa) == workload {
			return &hpa, nil
		}
	}
	return nil, errors.New("it has no HorizontalPodAutoscaler")
}

// testScalesUp passes a workload whose HorizontalPodAutoscaler would add a pod if all its pods were busy.
// A busy pod uses one core or twice its original request, whichever is more, as far as its limit allows.
func (c *Client) testScalesUp(ctx context.Context, _ Check, m Match) error {
	hpa, err := c.hpaOf(ctx, m.Object)
	if err != nil {
		return err
	}
	current, err := c.getExisting(ctx, m.Target)
	if err != nil {
		return err
	}
	workload := convertTo[appsv1.ReplicaSet](current).Spec // all workloads have these fields
	originalReplicas := ptr.Deref(convertTo[appsv1.ReplicaSet](m.Original).Spec.Replicas, 1)
	fewest := max(originalReplicas, ptr.Deref(hpa.Spec.MinReplicas, 1))
	if hpa.Spec.MaxReplicas <= fewest || isScaleUpDisabled(hpa) {
		return errors.New("its HorizontalPodAutoscaler may not add a pod")
	}
	const oneCore = 1000
	originalRequest, _ := milliCPUOf(podSpecOf(m.Original))
	request, limit := milliCPUOf(&workload.Template.Spec)
	busy := max(oneCore, 2*originalRequest)
	if limit > 0 {
		busy = min(busy, limit)
	}
	for _, metric := range hpa.Spec.Metrics {
		if target, isCPU := milliCPUTarget(metric, request); isCPU && target < busy {
			return nil
		}
	}
	return fmt.Errorf("its HorizontalPodAutoscaler would add no pod even if each used %dm of CPU", busy)
}

func isScaleUpDisabled(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	behavior := hpa.Spec.Behavior
	return behavior != nil && behavior.ScaleUp != nil &&
		ptr.Deref(behavior.ScaleUp.SelectPolicy, "") == autoscalingv2.DisabledPolicySelect
}

// milliCPUOf returns a pod's CPU request and limit in thousandths of a core. Each is 0 if the pod has none.
func milliCPUOf(spec *corev1.PodSpec) (request, limit int64) {
	pod := &corev1.Pod{Spec: *spec}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	limits := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})
	limit = limits.Cpu().MilliValue()
	if requests.Cpu().IsZero() {
		return limit, limit // the API server gives each pod that request
	}
	return requests.Cpu().MilliValue(), limit
}

// milliCPUTarget returns the CPU for each pod at which a metric aims, if the metric is about CPU.
func milliCPUTarget(metric autoscalingv2.MetricSpec, request int64) (milliCPU int64, isCPU bool) {
	var target autoscalingv2.MetricTarget
	switch {
	case metric.Resource != nil && metric.Resource.Name == corev1.ResourceCPU:
		target = metric.Resource.Target
	case metric.ContainerResource != nil && metric.ContainerResource.Name == corev1.ResourceCPU:
		target = metric.ContainerResource.Target
	default:
		return 0, false
	}
	if target.AverageValue != nil {
		return target.AverageValue.MilliValue(), true
	}
	return request * int64(ptr.Deref(target.AverageUtilization, 0)) / 100, true
}

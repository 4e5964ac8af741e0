package fault

import (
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
	"k8s.io/apimachinery/pkg/util/sets"
	nodeutil "k8s.io/kubernetes/pkg/util/node"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file has the tests that only read the cluster's state. Their errors are sentences about the tested object.

var errNotFound = errors.New("it does not exist")

// getExisting returns an object as it is now. It is an error if the object is gone or is being deleted.
func (c *Client) getExisting(ctx context.Context, t plan.Target) (*unstructured.Unstructured, error) {
	current, err := c.get(ctx, t)
	switch {
	case err != nil:
		return nil, err
	case current == nil:
		return nil, errNotFound
	case current.GetDeletionTimestamp() != nil:
		return nil, errTerminating
	}
	return current, nil
}

// testReady passes a node that can take pods, a workload that is rolled out, and any other object that exists.
func (c *Client) testReady(ctx context.Context, _ Check, m Match) error {
	current, err := c.getExisting(ctx, m.Target)
	switch {
	case err != nil:
		return err
	case m.Is(kube.KindNode):
		return checkNodeReady(convertTo[corev1.Node](current))
	case m.Is(kube.KindDeployment):
		return checkRolledOut(convertTo[appsv1.Deployment](current), m)
	case m.Is(kube.KindStatefulSet):
		return checkRolledOut(convertTo[appsv1.StatefulSet](current), m)
	case m.Is(kube.KindDaemonSet):
		return checkRolledOut(convertTo[appsv1.DaemonSet](current), m)
	}
	return nil
}

// conditionTaints are removed some seconds after a node's conditions have recovered. Until then it takes no pods.
// See k8s.io/kubernetes/pkg/controller/nodelifecycle/node_lifecycle_controller.go.
var conditionTaints = []string{
	corev1.TaintNodeNotReady,
	corev1.TaintNodeUnreachable,
	corev1.TaintNodeMemoryPressure,
	corev1.TaintNodeDiskPressure,
	corev1.TaintNodePIDPressure,
}

func checkNodeReady(node *corev1.Node) error {
	if !nodeutil.IsNodeReady(node) {
		return errors.New("it is not ready")
	}
	if pressure, ok := observe.Pressure(node); ok {
		return fmt.Errorf("it has %s", pressure.Type)
	}
	for _, taint := range node.Spec.Taints {
		if slices.Contains(conditionTaints, taint.Key) {
			return fmt.Errorf("it still has the taint %s", taint.Key)
		}
	}
	return nil
}

// checkRolledOut also wants as many pods as the workload had before the fault, so that scaling it down is no fix.
func checkRolledOut(current metav1.Object, m Match) error {
	workload := observe.NewState(time.Time{}, slices.Values([]metav1.Object{current})).Workloads[0]
	originalReplicas := ptr.Deref(convertTo[appsv1.ReplicaSet](m.Original).Spec.Replicas, 0)
	wanted := max(1, int(originalReplicas), workload.Desired)
	if workload.Available < wanted {
		return fmt.Errorf("it has %d of %s available", workload.Available, textfmt.Count(wanted, "pod"))
	}
	if !workload.RolledOut || workload.Held != "" {
		return errors.New("its rollout has not finished")
	}
	return nil
}

// testUnstuck passes an object that exists or is gone, but not one that is being deleted.
func (c *Client) testUnstuck(ctx context.Context, _ Check, m Match) error {
	_, err := c.getExisting(ctx, m.Target)
	if errors.Is(err, errNotFound) {
		return nil
	}
	return err
}

// testServes passes a Service that has a ready endpoint among the pods that it selected before the fault.
func (c *Client) testServes(ctx context.Context, _ Check, m Match) error {
	pods, err := c.podsOf(ctx, m)
	if err != nil {
		return err
	}
	podIPs := sets.New[string]()
	for _, pod := range pods {
		podIPs.Insert(pod.Status.PodIP)
	}
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + m.Object.Name}
	endpointSlices, err := c.typed.DiscoveryV1().EndpointSlices(m.Object.Namespace).List(ctx, ofService)
	if err != nil {
		return err
	}
	for _, slice := range endpointSlices.Items {
		for _, endpoint := range slice.Endpoints {
			if kube.IsEndpointReady(endpoint) && podIPs.HasAny(endpoint.Addresses...) {
				return nil
			}
		}
	}
	return errors.New("none of its pods is a ready endpoint of it")
}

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

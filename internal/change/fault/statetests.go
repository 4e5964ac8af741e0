package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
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

// testServes passes a Service that has every ready pod that it selected before the fault as a ready endpoint.
func (c *Client) testServes(ctx context.Context, _ Check, m Match) error {
	pods, err := c.servingPodsOf(ctx, m)
	if err != nil {
		return err
	}
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + m.Object.Name}
	endpointSlices, err := c.typed.DiscoveryV1().EndpointSlices(m.Object.Namespace).List(ctx, ofService)
	if err != nil {
		return err
	}
	addresses := sets.New[string]()
	for _, slice := range endpointSlices.Items {
		for _, endpoint := range slice.Endpoints {
			if kube.IsEndpointReady(endpoint) {
				addresses.Insert(endpoint.Addresses...)
			}
		}
	}
	left := kube.Filter(pods, func(pod corev1.Pod) bool { return !addresses.Has(pod.Status.PodIP) })
	switch len(left) {
	case 0:
		return nil
	case len(pods):
		return errors.New("none of its pods is a ready endpoint of it")
	}
	return fmt.Errorf("its pod %s is not a ready endpoint of it", left[0].Name)
}

// servingPodsOf returns the ready pods of an object. It is an error if there is none.
func (c *Client) servingPodsOf(ctx context.Context, m Match) ([]corev1.Pod, error) {
	pods, err := c.podsOf(ctx, m)
	pods = kube.Filter(pods, func(pod corev1.Pod) bool { return kube.IsServing(&pod) })
	if err == nil && len(pods) == 0 {
		return nil, errors.New("it has no ready pod")
	}
	return pods, err
}

// testStable passes a workload whose pods all stay ready, with no restart, for as long as their probes take to fail.
func (c *Client) testStable(ctx context.Context, _ Check, m Match) error {
	earlier, err := c.servingPodsOf(ctx, m)
	if err != nil {
		return err
	}
	const timeToRestart = 10 * time.Second
	if err := c.pause(ctx, timeToFailProbes(&earlier[0].Spec)+timeToRestart); err != nil {
		return err
	}
	later, err := c.servingPodsOf(ctx, m)
	if err != nil {
		return err
	}
	for _, pod := range earlier {
		isUnchanged := func(now corev1.Pod) bool { return now.UID == pod.UID && restartsOf(&now) == restartsOf(&pod) }
		if !slices.ContainsFunc(later, isUnchanged) {
			return fmt.Errorf("its pod %s does not stay up", pod.Name)
		}
	}
	return nil
}

// timeToFailProbes returns how long the slowest readiness or liveness probe of a pod takes to fail, up to a limit.
func timeToFailProbes(spec *corev1.PodSpec) time.Duration {
	var longest time.Duration
	for _, container := range spec.Containers {
		for _, probe := range []*corev1.Probe{container.ReadinessProbe, container.LivenessProbe} {
			if probe != nil {
				longest = max(longest, kube.TimeToFailureThreshold(probe))
			}
		}
	}
	return min(longest, slowestProbe)
}

func restartsOf(pod *corev1.Pod) (restarts int32) {
	for _, status := range pod.Status.ContainerStatuses {
		restarts += status.RestartCount
	}
	return restarts
}

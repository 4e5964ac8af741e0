package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the tests that need a new pod. Their errors are sentences about the tested object.

// testPodTimeout is how long a test's own pod gets to start, and then to go away.
const testPodTimeout = 15 * time.Second

// testStarts passes if a new pod starts: one with a workload's present template, or a small one for any other object.
func (c *Client) testStarts(ctx context.Context, _ Check, m Match) error {
	current, err := c.getExisting(ctx, m.Target)
	if err != nil {
		return err
	}
	spec := *podSpecOf(current)
	if len(spec.Containers) == 0 {
		spec = c.smallPodSpec()
	}
	return c.withTestPod(ctx, m.namespace(), spec, func(*corev1.Pod) error { return nil })
}

func (c *Client) smallPodSpec() corev1.PodSpec {
	container := corev1.Container{Name: "main", Image: c.Image, Command: []string{"sleep", "60"}}
	return corev1.PodSpec{Containers: []corev1.Container{container}}
}

// withTestPod creates a pod, calls use once it has started, and deletes it.
// The pod has no labels, so that no ReplicaSet adopts it and no Service selects it.
func (c *Client) withTestPod(
	ctx context.Context, namespace string, spec corev1.PodSpec, use func(*corev1.Pod) error,
) error {
	// With no grace period the pod would vanish under its kubelet, which crashes some that have just started it.
	spec.TerminationGracePeriodSeconds = new(int64(1))
	wanted := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "kubedry-check-"}, Spec: spec}
	pods := c.typed.CoreV1().Pods(cmp.Or(namespace, metav1.NamespaceDefault))
	created, err := pods.Create(ctx, wanted, metav1.CreateOptions{FieldManager: c.FieldManager})
	if err != nil {
		return fmt.Errorf("a new pod is refused: %w", err)
	}
	defer c.deleteTestPod(ctx, created)
	err = c.Retry(ctx, testPodTimeout, func() error {
		pod, err := pods.Get(ctx, created.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return checkStarted(pod)
	})
	if err != nil {
		return err
	}
	return use(created)
}

func checkStarted(pod *corev1.Pod) error {
	if pod.Status.Phase == corev1.PodRunning {
		return nil
	}
	if pod.Spec.NodeName != "" {
		return errors.New("a new pod does not start")
	}
	_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	if scheduled == nil || scheduled.Message == "" {
		return errors.New("a new pod is not scheduled")
	}
	return fmt.Errorf("a new pod is not scheduled: %s", scheduled.Message)
}

// deleteTestPod also waits until the pod has freed its resources. The test's outcome depends on neither.
func (c *Client) deleteTestPod(ctx context.Context, pod *corev1.Pod) {
	pods := c.typed.CoreV1().Pods(pod.Namespace)
	_ = pods.Delete(context.WithoutCancel(ctx), pod.Name, metav1.DeleteOptions{})
	_ = c.Retry(ctx, testPodTimeout, func() error {
		if _, err := pods.Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
			return errTerminating
		}
		return nil
	})
}

// nextPodTimeout leaves time to move a volume to another node.
const nextPodTimeout = 3 * time.Minute

// TryNextPods deletes one pod of each workload, and returns the workloads that do not get a ready pod in its place.
// That tries all that a pod needs on its way: its controller, admission, the scheduler, a kubelet and the network.
func (c *Client) TryNextPods(ctx context.Context, workloads []Match) Failures {
	var failures Failures
	var trials []nextPodTrial
	for _, m := range workloads {
		var pods []corev1.Pod
		// A workload's status may be ahead of its pods, as when its controller has only just come back.
		err := c.Retry(ctx, nextPodTimeout, func() (err error) {
			pods, err = c.servingPodsOf(ctx, m)
			return err
		})
		if err == nil {
			err = c.typed.CoreV1().Pods(m.Object.Namespace).Delete(ctx, pods[0].Name, metav1.DeleteOptions{})
		}
		if err != nil {
			failures = append(failures, Failure{Object: m.Object, What: "its next pod cannot be tried: " + err.Error()})
			continue
		}
		trials = append(trials, nextPodTrial{workload: m, earlier: pods})
	}
	_ = c.Retry(ctx, nextPodTimeout, func() error { // trials keeps those that have failed
		trials = kube.Filter(trials, func(trial nextPodTrial) bool { return !c.hasNextPod(ctx, trial) })
		if len(trials) > 0 {
			return errNoNextPod
		}
		return nil
	})
	for _, trial := range trials {
		failures = append(failures, Failure{Object: trial.workload.Object, What: errNoNextPod.Error()})
	}
	return failures
}

var errNoNextPod = errors.New("one of its pods was deleted as a test, and no ready pod has taken its place")

// nextPodTrial is a workload of which a pod has been deleted.
type nextPodTrial struct {
	workload Match
	// earlier has the pods that were ready before that.
	earlier []corev1.Pod
}

func (c *Client) hasNextPod(ctx context.Context, trial nextPodTrial) bool {
	pods, _ := c.servingPodsOf(ctx, trial.workload) // an error leaves no pod
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(trial.earlier, func(earlier corev1.Pod) bool { return earlier.UID == pod.UID })
	})
}

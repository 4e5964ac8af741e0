package drill

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/kube"
)

// realEnvironment is the fault.Environment of a real cluster.
// All that it can reach of a node is one directory, which a helper pod mounts.
type realEnvironment struct {
	podExecutor
	image string
}

var errNeedsMachine = errors.New("that cannot be done to a real node through the API")

// Power always fails.
func (realEnvironment) Power(context.Context, string, bool) error { return errNeedsMachine }

// Wait sleeps.
func (realEnvironment) Wait(ctx context.Context, d time.Duration) error {
	return kube.Sleep(ctx, d)
}

// Shell runs the script in a helper pod, which it deletes afterwards. It needs a directory.
func (e realEnvironment) Shell(ctx context.Context, node, directory, script string) (string, error) {
	if directory == "" {
		return "", errNeedsMachine
	}
	pods := e.client.CoreV1().Pods(metav1.NamespaceSystem)
	pod, err := pods.Create(ctx, e.helperPod(node, directory, script), metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	defer func() {
		// deleteHelperPods removes any pod that this leaves.
		_ = pods.Delete(context.WithoutCancel(ctx), pod.Name, *metav1.NewDeleteOptions(0))
	}()
	phase, err := e.awaitHelperPod(ctx, pod.Name)
	if err != nil {
		const advice = "--image and --cni-dir may need setting"
		return "", fmt.Errorf("the pod for %s on node %s does not run; %s: %w", directory, node, advice, err)
	}
	output, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
	if phase == corev1.PodFailed {
		return fault.ScriptResult(string(output), 1, nil)
	}
	return string(output), err
}

// helperPod names its node and uses the node's network, so that it starts without a scheduler and without CNI.
func (e realEnvironment) helperPod(node, directory, script string) *corev1.Pod {
	const volume, mountPath = "host", "/host"
	hostPath := &corev1.HostPathVolumeSource{Path: directory, Type: new(corev1.HostPathDirectory)}
	// The kubelet expands $(NAME) in a command, and turns $$ into $. See
	// k8s.io/kubernetes/third_party/forked/golang/expansion/expand.go.
	escaped := strings.ReplaceAll(script, "$", "$$")
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "kubedry-drill-", Labels: applicationLabels},
		Spec: corev1.PodSpec{
			NodeName:                     node,
			HostNetwork:                  true,
			RestartPolicy:                corev1.RestartPolicyNever,
			AutomountServiceAccountToken: new(false),
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Volumes: []corev1.Volume{{
				Name:         volume,
				VolumeSource: corev1.VolumeSource{HostPath: hostPath},
			}},
			Containers: []corev1.Container{{
				Name:         "main",
				Image:        e.image,
				Command:      []string{"sh", "-c", escaped},
				WorkingDir:   mountPath,
				VolumeMounts: []corev1.VolumeMount{{Name: volume, MountPath: mountPath}},
			}},
		},
	}
}

// helperPodTimeout leaves time to pull an image.
const helperPodTimeout = 2 * time.Minute

// awaitHelperPod returns the phase in which a helper pod has ended.
func (e realEnvironment) awaitHelperPod(ctx context.Context, name string) (corev1.PodPhase, error) {
	var phase corev1.PodPhase
	hasEnded := func(ctx context.Context) (bool, error) {
		pod, err := e.client.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		phase = pod.Status.Phase
		return podutil.IsPodTerminal(pod), e.startFailure(ctx, pod)
	}
	err := wait.PollUntilContextTimeout(ctx, time.Second/4, helperPodTimeout, false, hasEnded)
	return phase, err
}

// startFailure returns, as an error, the event that says that a helper pod has a wrong image or directory.
// The reasons are those of k8s.io/kubernetes/pkg/kubelet/events/event.go.
func (e realEnvironment) startFailure(ctx context.Context, pod *corev1.Pod) error {
	ofPod := metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)}
	events, err := e.client.CoreV1().Events(pod.Namespace).List(ctx, ofPod)
	if err != nil {
		return nil // the wait has its own timeout
	}
	for _, event := range events.Items {
		if event.Reason == "FailedMount" || event.Reason == "Failed" {
			return errors.New(event.Message)
		}
	}
	return nil
}

// deleteHelperPods deletes the helper pods that a killed command has left.
func (s *session) deleteHelperPods(ctx context.Context) error {
	own := metav1.ListOptions{LabelSelector: applicationLabels.String()}
	return s.client.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), own)
}

package drill

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	clientexec "k8s.io/client-go/util/exec"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/wake"
)

// apiReach is what a lab and a real cluster do alike.
type apiReach struct {
	config *rest.Config
	client kubernetes.Interface
}

func (r apiReach) Exec(ctx context.Context, pod *corev1.Pod, script string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request := r.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: pod.Spec.Containers[0].Name, Command: []string{"sh", "-c", "exec 2>&1\n" + script}, Stdout: true}, scheme.ParameterCodec)
	executor, err := remotecommand.NewSPDYExecutor(r.config, http.MethodPost, request.URL())
	if err != nil {
		return err
	}
	var output strings.Builder
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &output})
	if exit, ok := errors.AsType[clientexec.CodeExitError](err); ok {
		_, err = fault.ScriptResult(output.String(), exit.Code, nil)
	}
	return err
}

// labReach is a lab's fault.Environment.
type labReach struct {
	apiReach
	lab lab.Lab
}

func (r labReach) Shell(ctx context.Context, node, directory, script string) (string, error) {
	var output strings.Builder
	status, err := r.lab.Login(ctx, node, []string{"exec 2>&1\n" + fault.InDirectory(directory, script)},
		remotecommand.StreamOptions{Stdin: strings.NewReader(""), Stdout: &output, Stderr: io.Discard})
	return fault.ScriptResult(output.String(), status, err)
}

// Exec warps past the timeouts of a script that fails.
func (r labReach) Exec(ctx context.Context, pod *corev1.Pod, script string) error {
	ended := make(chan error, 1)
	go func() { ended <- r.apiReach.Exec(ctx, pod, script) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(150 * time.Millisecond):
			if err := r.Wait(ctx, 5*time.Second); err != nil {
				return err
			}
		}
	}
}

func (r labReach) Power(ctx context.Context, node string, on bool) error {
	return r.lab.Power(ctx, node, on)
}

func (r labReach) Wait(ctx context.Context, d time.Duration) error {
	_, err := r.lab.Warp(ctx, d, func(twin.Progress) {})
	return err
}

// realReach is a real cluster's fault.Environment. It has no more of a node than a directory that a pod can mount.
type realReach struct {
	apiReach
	image string
}

var errNoMachine = errors.New("that cannot be done to a real node through the API")

func (realReach) Power(context.Context, string, bool) error { return errNoMachine }

func (realReach) Wait(ctx context.Context, d time.Duration) error { return wake.After(ctx, d) }

// helperPatience leaves time to pull an image.
const helperPatience = 2 * time.Minute

// Shell runs the script in a pod on the node's own network, which starts with no scheduler and no CNI.
func (r realReach) Shell(ctx context.Context, node, directory, script string) (string, error) {
	if directory == "" {
		return "", errNoMachine
	}
	const mount = "/host"
	pods := r.client.CoreV1().Pods(metav1.NamespaceSystem)
	pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: agent + "-", Labels: ownLabels}, Spec: corev1.PodSpec{
		NodeName: node, HostNetwork: true, RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Volumes:     []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: directory, Type: new(corev1.HostPathDirectory)}}}},
		Containers: []corev1.Container{{
			Name: "main", Image: r.image, Command: []string{"sh", "-c", strings.ReplaceAll(script, "$", "$$")}, WorkingDir: mount,
			VolumeMounts: []corev1.VolumeMount{{Name: "host", MountPath: mount}},
		}},
	}}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	name := pod.Name
	defer pods.Delete(context.WithoutCancel(ctx), name, *metav1.NewDeleteOptions(0)) //nolint:errcheck // removeHelpers gets any that is left
	if err := wait.PollUntilContextTimeout(ctx, time.Second/4, helperPatience, false, func(ctx context.Context) (bool, error) {
		if pod, err = pods.Get(ctx, name, metav1.GetOptions{}); err != nil {
			return false, err
		}
		return podutil.IsPodTerminal(pod), r.hopeless(ctx, pod)
	}); err != nil {
		return "", fmt.Errorf("the pod for %s on node %s does not run; --image and --cni-dir may need setting: %w", directory, node, err)
	}
	output, err := pods.GetLogs(name, &corev1.PodLogOptions{}).DoRaw(ctx)
	if pod.Status.Phase == corev1.PodFailed {
		return fault.ScriptResult(string(output), 1, nil)
	}
	return string(output), err
}

// hopeless returns the event by which a helper pod says that it has a wrong image or directory.
func (r realReach) hopeless(ctx context.Context, pod *corev1.Pod) error {
	events, err := r.client.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)})
	if err != nil {
		return nil // the wait has its own limit
	}
	for _, e := range events.Items {
		if e.Reason == "FailedMount" || e.Reason == "Failed" {
			return errors.New(e.Message)
		}
	}
	return nil
}

// removeHelpers deletes the pods of a command that was killed.
func (s *session) removeHelpers(ctx context.Context) error {
	return s.client.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{LabelSelector: ownLabels.String()})
}

package drill

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	clientexec "k8s.io/client-go/util/exec"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/twin"
)

// podExecutor runs scripts in pods. That works in the same way in a lab and on a real cluster.
type podExecutor struct {
	config *rest.Config
	client kubernetes.Interface
}

const execTimeout = time.Minute

// Exec implements fault.Environment.
func (e podExecutor) Exec(ctx context.Context, pod *corev1.Pod, script string) error {
	ctx, cancel := context.WithTimeout(ctx, execTimeout)
	defer cancel()
	options := &corev1.PodExecOptions{
		Container: pod.Spec.Containers[0].Name,
		Command:   []string{"sh", "-c", stderrToStdout + script},
		Stdout:    true,
	}
	request := e.client.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(options, scheme.ParameterCodec)
	executor, err := remotecommand.NewSPDYExecutor(e.config, http.MethodPost, request.URL())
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

// stderrToStdout goes before a script, so that its errors are in its output.
const stderrToStdout = "exec 2>&1\n"

// labEnvironment is the fault.Environment of a lab.
type labEnvironment struct {
	podExecutor
	lab lab.Lab
}

// Shell implements fault.Environment.
func (e labEnvironment) Shell(ctx context.Context, node, directory, script string) (string, error) {
	var output strings.Builder
	command := []string{stderrToStdout + fault.InDirectory(directory, script)}
	streams := remotecommand.StreamOptions{Stdin: strings.NewReader(""), Stdout: &output, Stderr: io.Discard}
	status, err := e.lab.Login(ctx, node, command, streams)
	return fault.ScriptResult(output.String(), status, err)
}

// Exec fast-forwards the lab while the script runs, so that nobody waits for the timeouts of a script that fails.
func (e labEnvironment) Exec(ctx context.Context, pod *corev1.Pod, script string) error {
	const warpEvery, warpBy = 150 * time.Millisecond, 5 * time.Second
	ended := make(chan error, 1)
	go func() { ended <- e.podExecutor.Exec(ctx, pod, script) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(warpEvery):
			if err := e.Wait(ctx, warpBy); err != nil {
				return err
			}
		}
	}
}

// Power implements fault.Environment.
func (e labEnvironment) Power(ctx context.Context, node string, on bool) error {
	return e.lab.Power(ctx, node, on)
}

// Wait fast-forwards the lab.
func (e labEnvironment) Wait(ctx context.Context, d time.Duration) error {
	_, err := e.lab.Warp(ctx, d, func(twin.Progress) {})
	return err
}

package kubelet

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/images"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
)

// timestampLayout is that of kubectl logs --timestamps.
const timestampLayout = "2006-01-02T15:04:05.000000000Z07:00"

// serveLogs serves kubectl logs. It mirrors getContainerLogs in k8s.io/kubernetes/pkg/kubelet/server/server.go.
func serveLogs(w http.ResponseWriter, r *http.Request, pod *corev1.Pod, consoles []*console) {
	var options corev1.PodLogOptions
	err := legacyscheme.ParameterCodec.DecodeParameters(r.URL.Query(), corev1.SchemeGroupVersion, &options)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	id, err := logContainerID(pod, r.PathValue("container"), options.Previous)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	i := slices.IndexFunc(consoles, func(c *console) bool { return strings.HasSuffix(id, c.info.ID) })
	if i < 0 {
		fmt.Fprintf(w, "unable to retrieve container logs for %s\n", id)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	_ = writeLog(r.Context(), w, consoles[i].log, options) // however the log ends, the response ends with it
}

// writeLog writes the part of a log that options ask for.
func writeLog(ctx context.Context, w http.ResponseWriter, log *host.Log, options corev1.PodLogOptions) error {
	since := ptr.Deref(options.SinceTime, metav1.Time{}).Time
	if options.SinceSeconds != nil {
		since = time.Now().Add(-time.Duration(*options.SinceSeconds) * time.Second)
	}
	readOptions := host.ReadOptions{
		Tail:   int(ptr.Deref(options.TailLines, -1)),
		Follow: options.Follow,
		Filter: func(line host.Line) bool { return !line.At.Before(since) },
	}
	bytesLeft := ptr.Deref(options.LimitBytes, math.MaxInt64)
	return log.Read(ctx, readOptions, func(lines []host.Line) error {
		for _, line := range lines {
			if options.Timestamps {
				line.Text = line.At.Format(timestampLayout) + " " + line.Text
			}
			n, _ := io.WriteString(w, line.Text[:min(bytesLeft, int64(len(line.Text)))]) // Flush reports a failure
			bytesLeft -= int64(n)
			if bytesLeft == 0 {
				return io.EOF
			}
		}
		return http.NewResponseController(w).Flush()
	})
}

// logContainerID returns the ID of the run whose log is asked for, or the kubelet's reason why there is none.
// It mirrors validateContainerLogStatus in k8s.io/kubernetes/pkg/kubelet/kubelet_pods.go.
func logContainerID(pod *corev1.Pod, name string, previous bool) (string, error) {
	statuses := slices.Concat(kube.ContainerStatuses(pod), pod.Status.EphemeralContainerStatuses)
	status, found := podutil.GetContainerStatus(statuses, name)
	last := status.LastTerminationState.Terminated
	switch {
	case !found:
		return "", fmt.Errorf("container %q in pod %q is not available", name, pod.Name)
	case previous && last == nil:
		return "", fmt.Errorf("previous terminated container %q in pod %q not found", name, pod.Name)
	case previous, status.State.Waiting != nil && last != nil:
		return last.ContainerID, nil
	case status.State.Waiting == nil:
		return status.ContainerID, nil
	}
	reason := status.State.Waiting.Reason
	switch reason {
	case images.ErrImagePull.Error():
		reason = "image can't be pulled"
	case images.ErrImagePullBackOff.Error():
		reason = "trying and failing to pull image"
	}
	return "", fmt.Errorf("container %q in pod %q is waiting to start: %s", name, pod.Name, reason)
}

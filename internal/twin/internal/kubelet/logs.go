package kubelet

import (
	"cmp"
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

const timestampLayout = "2006-01-02T15:04:05.000000000Z07:00"

func serveLogs(w http.ResponseWriter, r *http.Request, pod *corev1.Pod, consoles []*console) {
	var options corev1.PodLogOptions
	if err := legacyscheme.ParameterCodec.DecodeParameters(r.URL.Query(), corev1.SchemeGroupVersion, &options); err != nil {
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
	since, room := ptr.Deref(options.SinceTime, metav1.Time{}).Time, ptr.Deref(options.LimitBytes, math.MaxInt64)
	if options.SinceSeconds != nil {
		since = time.Now().Add(-time.Duration(*options.SinceSeconds) * time.Second)
	}
	reading := host.ReadOptions{Tail: int(ptr.Deref(options.TailLines, -1)), Follow: options.Follow, Filter: func(l host.Line) bool { return !l.At.Before(since) }}
	w.Header().Set("Content-Type", "text/plain")
	_ = consoles[i].log.Read(r.Context(), reading, func(lines []host.Line) error { // however it ends, so does the response
		for _, line := range lines {
			if options.Timestamps {
				line.Text = line.At.Format(timestampLayout) + " " + line.Text
			}
			n, _ := io.WriteString(w, line.Text[:min(room, int64(len(line.Text)))])
			if room -= int64(n); room == 0 {
				return io.EOF
			}
		}
		return http.NewResponseController(w).Flush()
	})
}

// loggedRun returns the ID of the run whose log is meant, or the kubelet's reason why there is none.
func logContainerID(pod *corev1.Pod, name string, previous bool) (string, error) {
	status, found := podutil.GetContainerStatus(append(kube.ContainerStatuses(pod), pod.Status.EphemeralContainerStatuses...), name)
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
	return "", fmt.Errorf("container %q in pod %q is waiting to start: %s", name, pod.Name, cmp.Or(map[string]string{
		images.ErrImagePull.Error(): "image can't be pulled", images.ErrImagePullBackOff.Error(): "trying and failing to pull image",
	}[reason], reason))
}

package program

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// helmWait is an http.RoundTripper that can make Helm's current wait time out.
//
// Helm measures --timeout on the wall clock, which a twin cannot move. But Helm gives a wait up when it may no longer
// read what it waits for, and then goes on as it does after a timeout. See isRetryableError in
// helm.sh/helm/v4/pkg/kube/wait.go, and watchErrorHandler in
// github.com/fluxcd/cli-utils/pkg/kstatus/watcher/object_status_reporter.go.
type helmWait struct {
	next http.RoundTripper
	// timeout is Helm's --timeout, or zero if that is not known.
	timeout time.Duration

	mu sync.Mutex
	// lastWrite is the cluster time from which a wait counts. It is zero if no Helm command is under way.
	lastWrite time.Time
	// waiting is set if Helm has read objects since then.
	waiting bool
	// timedOut is set from timeOut until Helm goes on.
	timedOut bool
	// endWatches has a function for each watch that Helm has opened.
	endWatches []context.CancelFunc
}

// state reports whether Helm is in a wait that can be timed out, and whether its --timeout has passed.
// A timeout that is not known never passes.
func (h *helmWait) state() (waiting, overdue bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	waiting = h.waiting && !h.timedOut
	return waiting, waiting && h.timeout > 0 && time.Since(h.lastWrite) >= h.timeout
}

// timeOut ends Helm's watches, and refuses its reads until it goes on.
func (h *helmWait) timeOut() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timedOut = true
	for _, end := range h.endWatches {
		end()
	}
	h.endWatches = nil
}

func (h *helmWait) RoundTrip(req *http.Request) (*http.Response, error) {
	info, err := change.Describe(req)
	if err != nil {
		return h.next.RoundTrip(req)
	}
	req, refused := h.note(req, info)
	// An informer that watches one hook retries after any error. See watchUntilReady in Helm's wait.go.
	watchesHook := info.Name != "" && info.Verb != "get"
	switch {
	case refused && !watchesHook:
		return kube.ErrorResponse(req, &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
			Message: h.message(),
		}})
	case refused && info.Verb == "watch":
		return h.failHook(req, info)
	}
	response, err := h.next.RoundTrip(req)
	if err == nil && info.Verb == "watch" {
		response.Body = endingWatch{response.Body, req.Context()}
	}
	return response, err
}

// endingWatch is the body of a watch that ends as a server would end it, so that Helm logs no broken stream.
type endingWatch struct {
	io.ReadCloser
	ctx context.Context
}

func (w endingWatch) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if err != nil && w.ctx.Err() != nil {
		return n, io.EOF
	}
	return n, err
}

// note follows Helm from write to wait. It reports whether a request belongs to a wait that has timed out.
// If the request is a watch, the one that it returns can be ended.
func (h *helmWait) note(req *http.Request, info *request.RequestInfo) (_ *http.Request, refused bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !isFromHelm(req):
		h.waiting = false
	case req.Method != http.MethodGet:
		h.lastWrite = time.Now()
		h.waiting = false
		h.timedOut = false
	case info.Path == "/version" || IsAboutHelmRecords(info): // so begins each command, and a rollback on failure
		h.lastWrite = time.Time{}
		h.waiting = false
		h.timedOut = false
	case info.IsResourceRequest && !h.lastWrite.IsZero():
		h.waiting = true
		if info.Verb == "watch" && !h.timedOut {
			ctx, end := context.WithCancel(req.Context())
			h.endWatches = append(h.endWatches, end)
			req = req.WithContext(ctx)
		}
		return req, h.timedOut
	}
	return req, false
}

func (h *helmWait) message() string {
	if h.timeout == 0 {
		return "timed out: the cluster has come to rest, and is not ready"
	}
	return fmt.Sprintf("timed out after %s of cluster time", report.Duration(h.timeout))
}

// failHook answers the watch of a hook with one event, in which the Job or the pod has failed. Only Helm sees that.
func (h *helmWait) failHook(req *http.Request, info *request.RequestInfo) (*http.Response, error) {
	metadata := metav1.ObjectMeta{Namespace: info.Namespace, Name: info.Name}
	var failed runtime.Object = &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: info.APIVersion, Kind: kube.KindPod.Kind},
		ObjectMeta: metadata,
		Status:     corev1.PodStatus{Phase: corev1.PodFailed},
	}
	if info.APIGroup == batchv1.GroupName {
		failed = &batchv1.Job{
			TypeMeta:   metav1.TypeMeta{APIVersion: path.Join(info.APIGroup, info.APIVersion), Kind: kube.KindJob.Kind},
			ObjectMeta: metadata,
			Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{
				{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, Reason: h.message()},
			}},
		}
	}
	event := metav1.WatchEvent{Type: string(watch.Modified), Object: runtime.RawExtension{Object: failed}}
	return kube.JSONResponse(req, http.StatusOK, event)
}

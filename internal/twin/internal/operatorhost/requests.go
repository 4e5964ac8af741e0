package operatorhost

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
)

// apiRequest is one request of an operator, as the API server reads it.
type apiRequest struct {
	request.RequestInfo
	// isStream is set for a log that is followed, and for a connection to a container.
	isStream bool
}

var requestInfo = request.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

func describe(r *http.Request) *apiRequest {
	info, _ := requestInfo.NewRequestInfo(r) // for a malformed path it has as much as could be read
	return &apiRequest{RequestInfo: *info, isStream: r.Header.Get("Upgrade") != "" || info.Subresource == "log"}
}

// requestKind is what RBAC tells requests apart by, but for the object's name.
type requestKind struct {
	verb string
	// resource has its subresource, if any.
	resource  schema.GroupResource
	namespace string
}

func (q *apiRequest) kind() requestKind {
	resource := strings.TrimSuffix(q.Resource+"/"+q.Subresource, "/")
	return requestKind{q.Verb, schema.GroupResource{Group: q.APIGroup, Resource: resource}, q.Namespace}
}

func (q *apiRequest) isLongRunning() bool { return q.Verb == "watch" || q.isStream }

func (q *apiRequest) isAboutLease() bool {
	return q.APIGroup == coordinationv1.GroupName && q.Resource == "leases" && q.Verb != "list" && q.Verb != "watch"
}

func (k requestKind) isWrite() bool {
	return !slices.Contains([]string{"get", "list", "watch"}, k.verb)
}

// reachesApplication reports whether a request is for what a container's own program would answer.
func (q *apiRequest) reachesApplication() bool {
	return q.APIGroup == "" && q.Resource != "nodes" &&
		slices.Contains([]string{"exec", "attach", "portforward", "proxy"}, q.Subresource)
}

// beginRequest notes a request before it is passed on, and returns the function to call when it is over.
// cancel ends the request.
func (p *Program) beginRequest(ctx context.Context, q *apiRequest, cancel context.CancelFunc) (end func()) {
	h := p.host
	if q.isAboutLease() && q.Verb == "get" {
		h.offerLease(ctx, p, q)
	}
	if q.reachesApplication() {
		name := fmt.Sprintf("the application in %s/%s (by %s)", q.Namespace, q.Name, q.Subresource)
		p.noteDestination(operators.Destination{Name: name, InCluster: true})
		h.locked(func() { p.workload.complaint = "It has asked for " + q.kind().resource.String() })
	}
	if q.Verb != "watch" {
		return func() {}
	}
	h.locked(func() { p.watches[q] = cancel })
	return func() { h.locked(func() { delete(p.watches, q) }) }
}

// noteAnswer records what has come of a request.
func (p *Program) noteAnswer(q *apiRequest, response *http.Response) {
	if !q.IsResourceRequest {
		return
	}
	refusal, isRefused := refusalIn(q, response)
	h, w, kind := p.host, p.workload, q.kind()
	h.mu.Lock()
	defer h.mu.Unlock()
	ofPod := w.refusals[p.launch.Pod.UID]
	switch {
	case isRefused && !p.terminating:
		if ofPod == nil {
			ofPod = map[requestKind]operators.Refusal{}
			w.refusals[p.launch.Pod.UID] = ofPod
		}
		refusal.WasAllowed = w.allowed.Has(kind)
		ofPod[kind] = refusal
	case response.StatusCode < http.StatusBadRequest:
		// An operator may get round a write that is invalid, as by deleting an object and creating it again.
		maps.DeleteFunc(ofPod, func(refused requestKind, old operators.Refusal) bool {
			isGotRound := old.Code != http.StatusForbidden && kind.isWrite() && refused.resource == kind.resource
			return refused == kind || isGotRound
		})
		p.noteSuccess(q)
	}
}

// noteSuccess records a request that the API server has carried out. The caller holds the lock.
func (p *Program) noteSuccess(q *apiRequest) {
	h, w, kind := p.host, p.workload, q.kind()
	w.allowed.Insert(kind)
	p.process.isUp = true
	if q.Verb == "watch" {
		p.process.lastWatch = wallNow()
	}
	if q.Subresource == "status" && kind.isWrite() && kube.IsCustomGroup(q.APIGroup) {
		p.process.hasReconciled = true
	}
	switch {
	case !kind.isWrite():
		p.noteSecretRead(q)
		if q.Verb != "get" && kube.IsCustomGroup(q.APIGroup) {
			resource := schema.GroupVersionResource{Group: q.APIGroup, Version: q.APIVersion, Resource: q.Resource}
			w.watched[resource] = q.Namespace
		}
	case q.isAboutLease():
		h.noteLeaseWrite(p, q)
	case !operators.IsBookkeeping(kind.resource):
		w.writes++
		h.traffic.noteWrite(q.Subresource == "status")
	}
}

// refusalIn returns the refusal in a response, unless that is a part of ordinary work: an object that is not found,
// a conflict, or a namespace that is going.
func refusalIn(q *apiRequest, response *http.Response) (operators.Refusal, bool) {
	refusing := []int{
		http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusUnprocessableEntity,
	}
	kind := q.kind()
	isReadOnly := !kind.isWrite() && response.StatusCode != http.StatusUnauthorized &&
		response.StatusCode != http.StatusForbidden
	if !slices.Contains(refusing, response.StatusCode) || isReadOnly {
		return operators.Refusal{}, false
	}
	body, _ := io.ReadAll(response.Body) // it is in memory
	response.Body = io.NopCloser(bytes.NewReader(body))
	status := metav1.Status{Message: http.StatusText(response.StatusCode)}
	if decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); err == nil {
		if sent, ok := decoded.(*metav1.Status); ok {
			status = *sent
		}
	}
	if apierrors.HasStatusCause(&apierrors.StatusError{ErrStatus: status}, corev1.NamespaceTerminatingCause) {
		return operators.Refusal{}, false
	}
	return operators.Refusal{
		Verb: kind.verb, Resource: kind.resource, Namespace: kind.namespace,
		Code: response.StatusCode, Message: status.Message,
	}, true
}

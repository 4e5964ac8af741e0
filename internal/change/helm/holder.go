package helm

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// Holder is an http.RoundTripper for a Helm that goes back. It keeps some of Helm's writes from the cluster, and
// answers them as if they had been made. Helm then finishes its rollback, and those objects stay as they are.
type Holder struct {
	next   http.RoundTripper
	client plan.Client
	reader *reader
	way    WayBack
	passes func(context.Context, plan.Step) bool
}

// NewHolder returns a holder in front of the cluster of config. passes is asked about each write to an object of the
// release. Whatever it says, nothing that holds data is deleted, not even a hook.
func NewHolder(config *rest.Config, way WayBack, passes func(context.Context, plan.Step) bool) (*Holder, error) {
	client, err := plan.NewClient(config)
	if err != nil {
		return nil, err
	}
	reader, err := newReader(config, way.History)
	return &Holder{next: config.Transport, client: client, reader: reader, way: way, passes: passes}, err
}

// RoundTrip implements http.RoundTripper.
func (h *Holder) RoundTrip(req *http.Request) (*http.Response, error) {
	q, err := h.reader.read(req)
	if err != nil {
		return nil, err
	}
	notFound := apierrors.NewNotFound(q.GroupResource(), q.Object.Name)
	// Helm 3 fails if an object that it is to bring back is still there, as after an upgrade that was stopped early.
	comesBack := q.role == aboutObject && h.way.To.Has(q.Object) && !h.way.History.Latest().Has(q.Object)
	if q.verb == "get" && comesBack {
		return kube.ErrorResponse(req, notFound)
	}
	deletes := q.Method == http.MethodDelete
	deletesData := deletes && q.HoldsData()
	if !q.writes() || q.role != aboutObject && !deletesData {
		return q.sendTo(h.next)
	}
	now, err := h.client.Get(req.Context(), q.Target)
	switch {
	case err != nil:
		return kube.ErrorResponse(req, err)
	case deletesData, comesBack && now != nil: // these are always held
	case q.movesOwnership(), h.passes(req.Context(), q.stepOn(now)):
		return q.sendTo(h.next)
	}
	switch {
	case deletes:
		return kube.ErrorResponse(req, notFound)
	case now == nil:
		return kube.JSONResponse(req, http.StatusCreated, q.sent)
	}
	return kube.JSONResponse(req, http.StatusOK, now)
}

package standin

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// responder is the base of a stand-in that answers calls. It answers at once or not at all,
// so its only pending work is the calls that came while it was not started.
type responder struct {
	described

	mu      sync.Mutex
	started bool
	refused sets.Set[string]
}

// Start implements StandIn.
func (r *responder) Start(context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.started = true
}

// accept reports whether a call may be answered. If it may not, accept records subject as pending.
func (r *responder) accept(subject string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.started {
		return true
	}
	if r.refused == nil {
		r.refused = sets.New[string]()
	}
	r.refused.Insert(subject)
	return false
}

// Pending implements StandIn.
func (r *responder) Pending() []Work {
	r.mu.Lock()
	defer r.mu.Unlock()
	var pending []Work
	for subject := range r.refused {
		pending = append(pending, Work{Subject: subject})
	}
	return pending
}

package operatorhost

import (
	"context"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
)

// awaitStep is how often Await looks, in cluster time.
const awaitStep = 10 * time.Millisecond

// Await gives the programs time on the wall clock, for their own timers. It returns when one has written something,
// or else once they have been idle for patience, so that a slow machine gives them no less time.
// Before that it waits for each to have started, to have a leader, and to have met the rights
// that it has lost. The twin's clock keeps to the wall clock meanwhile.
func (h *Host) Await(ctx context.Context, patience time.Duration) operators.Turn {
	if h == nil || h.find(func(*Program) bool { return true }) == nil {
		return operators.Turn{Waited: patience}
	}
	defer h.traffic.beginWait()()
	h.awaitReadiness(ctx)
	began, before := wallNow(), h.traffic.now()
	for {
		now := h.traffic.now()
		turn := operators.Turn{
			Waited:      now.idleTime - before.idleTime,
			WroteStatus: now.statusWrites > before.statusWrites,
			WroteObject: now.objectWrites > before.objectWrites,
		}
		if began.age() > patience+restlessWaits*h.generousWait() { // only a lab keeps a program that is never idle
			turn.Waited = patience
		}
		if turn.WroteStatus || turn.WroteObject || turn.Waited >= patience || kube.Sleep(ctx, awaitStep) != nil {
			return turn
		}
	}
}

// awaitReadiness waits until no program is starting or in the midst of its work, and no refusal is on its way.
func (h *Host) awaitReadiness(ctx context.Context) {
	expected := h.endForbiddenWatches()
	began := wallNow()
	for {
		state := h.traffic.now()
		isAtWork := state.probes > 0 || wallNow() < state.pausesUntil
		awaitsRefusal := began.age() < h.generousWait() && !h.haveBeenRefused(expected)
		isOver := !isAtWork && !awaitsRefusal && !h.isStartingOrElecting()
		if isOver || began.age() > restlessWaits*h.generousWait() || kube.Sleep(ctx, awaitStep) != nil {
			return
		}
	}
}

// endForbiddenWatches ends the watches that could not be opened again, as their timeouts would within ten minutes.
// It returns the programs that are about to be refused: those with such a watch, and leaders that may not renew.
func (h *Host) endForbiddenWatches() []*Program {
	h.mu.Lock()
	defer h.mu.Unlock()
	var expected []*Program
	allows := func(p *Program, q *apiRequest) bool {
		return h.permissions.RulesOf(p.account(), q.Namespace).Allow(q.Verb, q.kind().resource, q.Name)
	}
	for _, p := range h.programs {
		for q, end := range p.watches {
			if !allows(p, q) {
				end()
				expected = append(expected, p)
			}
		}
	}
	for _, l := range h.leases {
		if l.holder != nil && !allows(l.holder, l.renewal) {
			expected = append(expected, l.holder)
		}
	}
	return expected
}

func (h *Host) haveBeenRefused(programs []*Program) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range programs {
		if p.ctx.Err() == nil && !p.terminating && len(p.workload.newRefusals()) == 0 {
			return false
		}
	}
	return true
}

// firstPassShare is the part of Settings.Wait that an operator gets between filling its caches and its first pass over
// its resources. A pass that finds nothing to do makes no request, so there is no telling when it is over.
const firstPassShare = 4

// firstPassWithin returns how much of that time a program has left. The caller holds the lock.
func (p *Program) firstPassWithin() time.Duration {
	process := p.process
	if process == nil || process.lastWatch == 0 || process.hasReconciled || p.terminating {
		return 0
	}
	return max(0, p.host.Settings.Wait/firstPassShare-process.lastWatch.age())
}

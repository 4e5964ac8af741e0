package shell

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Signal is the number of a signal on Linux, whatever system kubedry runs on.
type Signal int

// The signals that the simulation sends by itself.
const (
	SIGINT  Signal = 2
	SIGKILL Signal = 9
	SIGPIPE Signal = 13
	SIGTERM Signal = 15
	// onExit is the pseudo-signal EXIT, which a shell traps to act at its own end.
	onExit Signal = 0
)

var signals = map[string]Signal{
	"EXIT": onExit, "HUP": 1, "INT": SIGINT, "QUIT": 3, "ABRT": 6, "KILL": SIGKILL,
	"USR1": 10, "SEGV": 11, "USR2": 12, "PIPE": SIGPIPE, "ALRM": 14, "TERM": SIGTERM,
}

// ParseSignal parses a signal's number, or its name with or without SIG.
func ParseSignal(text string) (Signal, error) {
	if signal, ok := signals[strings.TrimPrefix(strings.ToUpper(text), "SIG")]; ok {
		return signal, nil
	}
	number, err := strconv.Atoi(text)
	if err == nil && slices.Contains(slices.Collect(maps.Values(signals)), Signal(number)) {
		return Signal(number), nil
	}
	return 0, NotSimulatedError{"this signal"}
}

func (s Signal) Error() string { return "signal " + strconv.Itoa(int(s)) }

// status returns the exit status of a process that the signal has killed.
func (s Signal) status() int { return 128 + int(s) }

// traps has what a shell does on each signal, and the signals that it has yet to act on. An empty action ignores one.
type traps struct {
	mu      sync.Mutex
	actions map[Signal]string
	pending []Signal
	raised  chan struct{}
}

func (t *traps) set(signal Signal, action string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.actions == nil {
		t.actions = map[Signal]string{}
	}
	if action == "-" {
		delete(t.actions, signal)
	} else {
		t.actions[signal] = action
	}
}

// reset removes the traps, as exec does. Signals that are ignored stay ignored.
func (t *traps) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.actions, func(_ Signal, action string) bool { return action != "" })
}

// catch reports whether a signal is trapped or ignored. It queues a trapped one for take.
func (t *traps) catch(signal Signal) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	action, trapped := t.actions[signal]
	if action != "" && !slices.Contains(t.pending, signal) {
		t.pending = append(t.pending, signal)
		select {
		case t.raised <- struct{}{}:
		default: // a wake-up is already queued
		}
	}
	return trapped
}

// take returns the actions for the signals that have been caught, and empties the queue.
func (t *traps) take() (actions []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, signal := range t.pending {
		actions = append(actions, t.actions[signal])
	}
	t.pending = nil
	return actions
}

// caught returns a signal from the queue, and leaves it there.
func (t *traps) caught() (Signal, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) == 0 {
		return 0, false
	}
	return t.pending[0], true
}

// EndOnSignals makes signals end the process even if it is process 1, as they do a program that is written in Go.
func (p *Process) EndOnSignals() { p.endsOnSignals.Store(true) }

// AwaitStop handles SIGTERM and SIGINT, as a server does. It returns at the first of them, or if the process is killed.
func (p *Process) AwaitStop() {
	p.traps.set(SIGTERM, ":")
	p.traps.set(SIGINT, ":")
	for {
		if _, caught := p.traps.caught(); caught {
			return
		}
		select {
		case <-p.traps.raised:
		case <-p.ctx.Done():
			return
		}
	}
}

// Signal sends the process a signal. Unless the signal is trapped it kills the process, though process 1 gets only
// SIGKILL and the signals that it handles. Any goroutine may call it.
func (p *Process) Signal(signal Signal) {
	if signal != SIGKILL {
		trapped := p.traps.catch(signal)
		isHandled := p.endsOnSignals.Load() || signal == SIGINT && p.endsOnInterrupt.Load()
		if trapped || p.PID == 1 && !isHandled {
			return
		}
	}
	p.kill(signal)
}

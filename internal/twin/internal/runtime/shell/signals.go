package shell

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Signal is one of Linux's, whatever system kubedry runs on.
type Signal int

// The signals that the simulation sends by itself.
const (
	SIGINT  Signal = 2
	SIGKILL Signal = 9
	SIGPIPE Signal = 13
	SIGTERM Signal = 15
	// onExit is what a shell's trap calls its own end.
	onExit Signal = 0
)

var signals = map[string]Signal{
	"EXIT": onExit, "HUP": 1, "INT": SIGINT, "QUIT": 3, "ABRT": 6, "KILL": SIGKILL, "USR1": 10, "SEGV": 11, "USR2": 12,
	"PIPE": SIGPIPE, "ALRM": 14, "TERM": SIGTERM,
}

// ParseSignal takes a number, or a name with or without SIG.
func ParseSignal(text string) (Signal, error) {
	if signal, ok := signals[strings.TrimPrefix(strings.ToUpper(text), "SIG")]; ok {
		return signal, nil
	}
	if number, err := strconv.Atoi(text); err == nil && slices.Contains(slices.Collect(maps.Values(signals)), Signal(number)) {
		return Signal(number), nil
	}
	return 0, NotSimulatedError{"this signal"}
}

func (s Signal) Error() string { return "signal " + strconv.Itoa(int(s)) }

// status is that of a process that died of s.
func (s Signal) status() int { return 128 + int(s) }

// traps is what a shell does on each signal. An empty action ignores it.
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
	if t.actions[signal] = action; action == "-" {
		delete(t.actions, signal)
	}
}

// reset keeps only what is ignored, as exec does.
func (t *traps) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.actions, func(_ Signal, action string) bool { return action != "" })
}

// catch reports whether signal is trapped, and if so leaves it to be taken.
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

// take returns the actions for the signals that have been caught.
func (t *traps) take() (actions []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, signal := range t.pending {
		actions = append(actions, t.actions[signal])
	}
	t.pending = nil
	return actions
}

// caught returns a signal that has yet to be taken.
func (t *traps) caught() (Signal, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) == 0 {
		return 0, false
	}
	return t.pending[0], true
}

// Signal sends the process a signal. Any goroutine may.
func (p *Process) Signal(signal Signal) {
	if signal == SIGKILL || !p.traps.catch(signal) && p.PID != 1 {
		p.kill(signal)
	}
}

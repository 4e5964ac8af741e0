package twin

import (
	"context"
	"time"
)

// Program is the user's own program, which uses a twin as its cluster. It runs in the twin's parent process.
type Program interface {
	// Run runs the program against api until the program or ctx ends. It may keep files in dir.
	// An error means that the program could not be run, and ends the twin.
	Run(ctx context.Context, api Endpoint, dir string) (ProgramExit, error)
	// Hide has the values masked in all that the program prints afterwards. It may be called during Run.
	Hide(values ...string)
}

// ProgramExit is how a program ended.
type ProgramExit struct {
	// Status is empty if the program succeeded, and otherwise as in "exit status 1".
	Status string
	// Errors is the end of the program's standard error, with credentials masked.
	Errors string
}

// RunningProgram is a Program that has been started, as seen from inside the twin.
type RunningProgram interface {
	// Activity returns what the program has asked of the API so far.
	Activity() ProgramActivity
	// SetFastForward says whether the cluster has work to get on with. If it has, the twin's clock runs as fast as
	// it can whenever the program is idle. At all other times the clock keeps to the wall clock.
	SetFastForward(on bool)
	// Exit returns how the program ended, or nil while it runs.
	Exit() *ProgramExit
	// Stop has the program killed, and does not wait for that. Once it has ended, the clock runs free again.
	Stop()
}

// ProgramActivity is what a program has asked of the API so far.
type ProgramActivity struct {
	// Requests counts all requests, and Writes those that asked for a change and were not refused.
	Requests, Writes int
	// Waiting is set while the program watches, has a stream open, or repeats one request.
	Waiting bool
	// Idle is set if the program is waiting, or has gone silent.
	Idle bool
	// SinceWrite is the wall-clock time since the last write, or else since the first request.
	SinceWrite time.Duration
}

package runner

import (
	"net/http"
	"time"
)

// StartResult is the answer to Runner.Start.
type StartResult struct {
	// Problem, if set, says why the program cannot be run on this machine, and what to do.
	Problem string
	// Stale is set if its image was taken from the cache because the registry did not answer.
	Stale bool
}

// StopRequest is the input of Runner.Stop.
type StopRequest struct {
	ID ID
	// Kill ends the program at once, and frees all that it has. Without it the program only gets SIGTERM.
	Kill bool
}

// VolumeUpdate is the input of Runner.UpdateVolumes.
type VolumeUpdate struct {
	ID      ID
	Volumes []Volume
}

// Call is a probe of a program, or a call to its webhook.
type Call struct {
	ID   ID
	Port uint16
	// URL has the scheme, the host and the path. If it is empty, the call only connects.
	URL    string
	Header http.Header
	// Body is sent in a POST. A call with none is a GET.
	Body    []byte
	Timeout time.Duration
	// IsProbe has the call made again for any failure, while the program is starting.
	// Other calls are made again only if nothing listens yet.
	IsProbe bool
}

// Answer is the result of a Call.
type Answer struct {
	// Error is set if no answer came. Refused is set too if nothing listens on the port.
	Error   string
	Refused bool
	Status  int
	Header  http.Header
	Body    []byte
	// Unanswered has what the program has tried in vain to reach since that was last reported.
	Unanswered []string
}

// OK reports whether a kubelet would take the answer for a probe's success.
func (a Answer) OK() bool { return a.Error == "" && a.Status < http.StatusBadRequest }

// mayComeRight reports whether a probe has failed, and not for a path that the server does not have.
func (a Answer) mayComeRight() bool { return !a.OK() && a.Status != http.StatusNotFound }

// News is what the programs have done since it was last asked for.
type News struct {
	// Busy is set if some program was at work while Runner.Poll watched.
	Busy     bool
	Programs []ProgramNews
}

// ProgramNews is the part of News that is about one program.
type ProgramNews struct {
	ID     ID
	Busy   bool
	Output []byte
	// Unanswered has the names and addresses that it has tried in vain to reach.
	Unanswered []string
	// Exit is set once, when it has ended.
	Exit *Exit
}

// Exit is how a program ended.
type Exit struct {
	Code int
	// OverLimit names the limit of the sandbox for which it was killed, if any.
	OverLimit string
	// StartError says why it could not be executed, if it could not.
	StartError string
	// InInit is set if an init container has failed, so that the program never started.
	InInit bool
}

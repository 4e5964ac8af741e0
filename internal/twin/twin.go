// Package twin starts a twin in a child process and gives it a job. It links
// none of the control plane; that is in twin/server, the child's side.
//
// The child gets one Request and then Replies on its standard input, writes Messages
// to its standard output, and ends when it has answered or its input is closed.
// So it cannot outlive its parent, however the parent dies.
package twin

import (
	"cmp"
	"os"
	"time"

	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/twin/assumptions"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// childArgument is the only argument of a process that is to be a twin.
const childArgument = "__twin"

// IsChild reports whether this process was started to be a twin. It must then call server.Main.
func IsChild() bool { return len(os.Args) == 2 && os.Args[1] == childArgument }

// Config describes a twin.
type Config struct {
	Source source.Source
	// Version is the Kubernetes version to be, from package release. Empty is the newest.
	Version string
	// Start is what the twin's clock shows at first, unless it is in RealTime.
	Start    time.Time
	RealTime bool
	// Verbosity is that of upstream's logs. At zero there are none.
	Verbosity   int
	Assumptions assumptions.File
	// MaxPods, if set, takes the place of the limit on pods that follows from the cluster's size.
	MaxPods int
	// Lab is set if people will use the twin. It then keeps an AuditLog in that file.
	Lab      bool
	AuditLog string
	// Saved is set if a snapshot will be taken of the twin.
	Saved bool
	// StaticControlPlane has the control plane's parts run only while their static pods do, as they always do in a lab.
	StaticControlPlane bool
	// WithoutStandIns has the names of the stand-ins that are switched off, from package standins.
	WithoutStandIns []string
}

// StartFrom sets the source. The twin of a copy begins at the copy's time, and unless it has a version, with the nearest to the copy's.
func (c *Config) StartFrom(src source.Source) {
	if c.Source, c.Start = src, time.Now(); src.Copy != nil {
		nearest, _ := release.Nearest(src.Copy.Version)
		c.Start, c.Version = src.Copy.Taken, cmp.Or(c.Version, nearest)
	}
}

// EntranceFD is the child's descriptor for the first socket of an entrance.
const EntranceFD = 3

// Call asks the parent a Question, or to start or stop its Program, or says that the lab is Open.
type Call struct {
	// Line comes back in the reply.
	Line              int
	Question          *registry.Query
	Start, Stop, Open bool
	// Hide has values to mask in the Program's output. They are bytes, since JSON would alter a string that is not UTF-8.
	Hide [][]byte `json:",omitempty"`
}

// Reply answers a call.
type Reply struct {
	Line  int
	Image registry.Image
	Exit  *ProgramExit
	// Hidden says that the values of the last call to Hide are masked.
	Hidden bool
}

// Message is what the child tells. Exactly one field is set, and all but Progress and Call are its last word.
type Message[Result any] struct {
	Progress *Progress `json:",omitempty"`
	Call     *Call     `json:",omitempty"`
	Result   *Result   `json:",omitempty"`
	// Error is the job's own, such as bad input.
	Error string `json:",omitempty"`
	// Fault is the twin's: it could not start, or its clock froze.
	Fault string `json:",omitempty"`
}

// Progress is where a job is.
type Progress struct {
	Phase string
	// Played is the cluster time since the phase began.
	Played time.Duration
}

// Package twin starts a twin in a child process and gives it a job. It links
// none of the control plane; that is in twin/server, the child's side.
//
// The child gets one Request on its standard input, answers with Messages on
// its standard output, and ends when it has answered or its input is closed.
// So it cannot outlive its parent, however the parent dies.
package twin

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/assume"
	"github.com/kubedry/kubedry/internal/report"
)

// ChildArgument is the only argument of a process that is to be a twin.
const ChildArgument = "__twin"

// Config describes a twin.
type Config struct {
	// Start is what the twin's clock shows at first, unless it is in RealTime.
	Start    time.Time
	RealTime bool
	// Verbosity is that of upstream's logs. At zero there are none.
	Verbosity   int
	Assumptions assume.File
}

// Cluster is a running twin, as a job inside its process sees it.
type Cluster interface {
	// Config returns the administrator's client configuration.
	Config() *rest.Config
	// Informers returns shared informers. Whoever adds one starts the factory.
	Informers() informers.SharedInformerFactory
	// Dir is a private directory that goes with the twin.
	Dir() string
	// Foreseen says when pods will next change by themselves.
	Foreseen() map[types.UID]time.Time
	// Calm slows the storm that pod was rejected in.
	Calm(pod *corev1.Pod)
	// Assumptions returns what the twin has supposed since the last call.
	Assumptions() []report.Assumption
	// Announce names the job's present phase, for the progress line.
	Announce(phase string)
}

// Request is what the child is told.
type Request[Job any] struct {
	Config Config
	Dir    string
	Job    Job
}

// Message is what the child tells. Exactly one field is set, and all but Progress are its last word.
type Message[Result any] struct {
	Progress *Progress `json:",omitempty"`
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

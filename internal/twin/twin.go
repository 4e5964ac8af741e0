// Package twin starts a twin in a child process and gives it a job. It links
// none of the control plane; that is in twin/server, the child's side.
//
// The child gets one Request and then Replies on its standard input, writes Messages
// to its standard output, and ends when it has answered or its input is closed.
// So it cannot outlive its parent, however the parent dies.
package twin

import (
	"cmp"
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin/assume"
	"github.com/kubedry/kubedry/internal/twin/bridge"
)

// ChildArgument is the only argument of a process that is to be a twin, and LabArgument that of one for a lab.
const (
	ChildArgument = "__twin"
	LabArgument   = "__lab-twin"
)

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
	Assumptions assume.File
	// MaxPods, if set, takes the place of the limit on pods that follows from the cluster's size.
	MaxPods int
	// Lab is set if people will use the twin. It then keeps an AuditLog in that file.
	Lab      bool
	AuditLog string
	// Saved is set if a snapshot will be taken of the twin.
	Saved bool
	// StaticControlPlane has the control plane's parts run only while their static pods do, as they always do in a lab.
	StaticControlPlane bool
}

// StartFrom sets the source. The twin of a copy begins at the copy's time, and unless it has a version, with the nearest to the copy's.
func (c *Config) StartFrom(src source.Source) {
	if c.Source, c.Start = src, time.Now(); src.Copy != nil {
		nearest, _ := release.Nearest(src.Copy.Version)
		c.Start, c.Version = src.Copy.Taken, cmp.Or(c.Version, nearest)
	}
}

// Cluster is a running twin, as a job inside its process sees it.
type Cluster interface {
	// Config returns the administrator's client configuration.
	Config() *rest.Config
	// Informers returns shared informers. Whoever adds one starts the factory.
	Informers() informers.SharedInformerFactory
	// Dir is a private directory that goes with the twin.
	Dir() string
	// Source is what the twin started as, and Gaps what that is known to lack.
	Source() source.Source
	Gaps() snapshot.Gaps
	// AskRegistries has every image that is new from now on looked up, if that is allowed.
	AskRegistries()
	// Admit has the parent start its Program, whose requests go to the twin through a transport.
	Admit(ctx context.Context, through http.RoundTripper) Guest
	// HideFromOutput returns once the parent masks those values in all that its Program prints.
	HideFromOutput(values []string)
	// Open lets a lab's users in for good, and paces the clock from then on. side gets the requests for doorway.SidePath.
	Open(ctx context.Context, side http.Handler) *bridge.Residence
	// Serving reports whether its API answers them.
	Serving() bool
	// Login serves a shell on a node, as a kubelet serves exec.
	Login(w http.ResponseWriter, r *http.Request, node, script string)
	// RunOnNode and RunInPod return the output and the exit status of a script.
	RunOnNode(node, script string) (string, int, error)
	RunInPod(pod *corev1.Pod, script string) (string, int, error)
	// Machine returns that of a node, or says why it has none.
	Machine(node string) (Machine, error)
	// Foreseen says when pods will next change by themselves.
	Foreseen() map[types.UID]time.Time
	// Calm slows the storm that pod was rejected in.
	Calm(pod *corev1.Pod)
	// PodsMade counts those since the start. PodLimit is how many of them one change may make.
	PodsMade() int
	PodLimit() int
	// Outgrown returns a pod of each workload whose script has passed a limit on memory since the last call.
	Outgrown() []*corev1.Pod
	// Assumptions returns what the twin has supposed since the last call.
	Assumptions() []report.Assumption
	// Announce names the job's present phase, for the progress line.
	Announce(phase string)
}

// Machine is a node's power switch.
type Machine interface {
	Power(on bool)
	// Reboot returns when it is up again.
	Reboot()
}

// Guest is a program that uses a twin from outside.
type Guest interface {
	Visit() bridge.Visit
	Hurry(bool)
	// Exit is nil while it runs.
	Exit() *program.Exit
	// Dismiss has it stopped, which sets the clock free.
	Dismiss()
}

// EntranceFD is the child's descriptor for the first socket of an entrance.
const EntranceFD = 3

// Call asks the parent a Question, or to start or stop its Program, or says that the lab is Open.
type Call struct {
	// Line comes back in the reply.
	Line              int
	Question          *assume.Question
	Start, Stop, Open bool
	// Hide has values to mask in the Program's output. They are bytes, since JSON would alter a string that is not UTF-8.
	Hide [][]byte `json:",omitempty"`
}

// Reply answers a call.
type Reply struct {
	Line  int
	Image assume.Image
	Exit  *program.Exit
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

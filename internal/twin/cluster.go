package twin

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/dryrun"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/report"
)

// Cluster is a running twin, as a rehearsal inside the twin's process sees it. Its methods must be called on the
// twin's clock. Only the entry point of a rehearsal needs all of it: other code takes the parts that it uses.
type Cluster interface {
	API
	Origin
	Slice
	Nodes
	Rights
	ProgressHints
	Limits
	Assumptions
	Programs
	Operators
	PhaseReporter
}

// API is the way to a twin's Kubernetes API from inside the twin's process.
type API interface {
	// Config returns the administrator's client configuration. It works even while Serving is false.
	Config() *rest.Config
	// Informers returns the shared informers. Whoever adds an informer must start the factory again.
	Informers() informers.SharedInformerFactory
	// Serving reports whether the API server answers users, which it does not while its static pod is down.
	Serving() bool
	// Dir returns a private directory for clients' files. It is removed when the twin ends.
	Dir() string
	// DeletePodUnchecked deletes a pod with no grace period, whatever webhooks and policies would say to that.
	DeletePodUnchecked(ctx context.Context, pod *corev1.Pod) error
	// InterceptPods has each later run of kubectl in a pod use the transport that intercept returns for it.
	InterceptPods(intercept func(pod *corev1.Pod, workload kube.Ref, next http.RoundTripper) http.RoundTripper)
}

// Origin says what a twin was made from.
type Origin interface {
	// Source returns the cluster that the twin started as. The lists of its copy have been dropped to save memory.
	Source() source.Source
	// Gaps returns what the copy is known to lack.
	Gaps() snapshot.Gaps
	// WebhookAnswers returns what the source's own webhooks have answered about the change, or nil.
	WebhookAnswers() *dryrun.Answers
}

// Slice tells of the part of a cluster that a twin does not play.
type Slice interface {
	// LeftOut returns that part. It is nil if the twin plays the whole cluster.
	LeftOut() *leftout.Expanded
	// Needs returns what the twin's own components have needed of that part so far.
	Needs() leftout.Needs
}

// Nodes reaches the simulated machines and containers directly, without the API.
type Nodes interface {
	// Machine returns the machine of a node, or an error that says why the node has none.
	Machine(node string) (Machine, error)
	// RunOnNode runs a shell script on a node, and returns its output and its exit status.
	RunOnNode(node, script string) (output string, status int, err error)
	// RunInPod runs a shell script in a pod, and returns its output and its exit status.
	RunInPod(pod *corev1.Pod, script string) (output string, status int, err error)
}

// Machine is the power switch of a node.
type Machine interface {
	// Power switches the machine on or off.
	Power(on bool)
	// Reboot restarts the machine, and returns when it is up again.
	Reboot()
}

// Rights tells what the authorizer and admission policies refuse to the controllers, the scheduler and the kubelets.
type Rights interface {
	// Denials returns one of each kind of request that has been refused and would still be, the earliest first.
	Denials(ctx context.Context) []rbac.Denial
	// EndForbiddenWatches ends the watches that could not be opened again, as their timeouts would within ten
	// minutes. It reports whether there were any.
	EndForbiddenWatches(ctx context.Context) bool
}

// ProgressHints helps a rehearsal to decide when to stop, and to get there cheaply.
type ProgressHints interface {
	// NextPodChanges returns, by UID, when pods will next change by themselves: by becoming ready or crashing, say.
	NextPodChanges() map[types.UID]time.Time
	// SlowPodRejections makes kubelets slow to reject more pods of this pod's controller.
	// A storm of rejected pods that has been recognized would otherwise cost most of a rehearsal's time.
	SlowPodRejections(pod *corev1.Pod)
}

// Limits tells how near a twin is to the limits that docs/limits.md describes.
type Limits interface {
	// PodsCreated returns how many pods have been created since the twin started.
	PodsCreated() int
	// PodLimit returns how many pods one change may create.
	PodLimit() int
	// TakePodsOverMemoryLimit returns a pod of each workload whose script was given up for the memory that it
	// needed, and forgets those pods.
	TakePodsOverMemoryLimit() []*corev1.Pod
}

// Assumptions tells what a twin has assumed in place of running real containers and operators.
type Assumptions interface {
	// AssumedDependencies returns what the user says about calls and workloads.
	AssumedDependencies() assumptions.Dependencies
	// TakeAssumptions returns what the twin has assumed, and forgets it.
	TakeAssumptions() []report.Assumption
	// SourceLoaded says that all which follows is a change. A container that starts from then on may fail for a flaw
	// in its setup. Each new image is looked up in its registry, unless the twin's parent may ask no registry.
	SourceLoaded()
	// IsImagePublic reports whether an image's registry may be asked, and gives the image to anyone.
	IsImagePublic(image string) bool
	// TakeImageMoves returns the images that were started, unverified, on a platform on which the source does not have
	// them, and forgets those.
	TakeImageMoves() []kube.ImageMove
	// StandIns returns the stand-ins that are switched off, each with the work that waits for it at present.
	StandIns() standins.Status
	// TakeCalledWebhooks returns the Services of the webhooks that have been called, and forgets those.
	TakeCalledWebhooks() []kube.Ref
}

// Programs runs the user's program, Options.Program, in the twin's parent process.
type Programs interface {
	// StartProgram starts the program, and sends its API requests through transport. It may be called once.
	// The twin's clock is paced for the program until that ends.
	StartProgram(ctx context.Context, transport http.RoundTripper) (RunningProgram, error)
	// MaskInProgramOutput returns once the values are masked in all that the program prints.
	// It may be called before StartProgram.
	MaskInProgramOutput(values []string)
}

// Operators tells of the operators whose real programs run, in the twin's parent process.
type Operators interface {
	// OperatorSettings returns Config.Operators.
	OperatorSettings() operators.Settings
	// OperatorActivities returns what each has done since its first pod started. Nothing in it is masked.
	OperatorActivities() []operators.Activity
	// AwaitOperators lets up to patience pass on the wall clock, for their own timers. It returns early when one of
	// them writes. Cluster time passes meanwhile.
	AwaitOperators(ctx context.Context, patience time.Duration) operators.Turn
	// InterceptOperators has each later request of theirs use the transport that intercept returns.
	InterceptOperators(intercept func(workload kube.Ref, next http.RoundTripper) http.RoundTripper)
}

// PhaseReporter feeds the progress line.
type PhaseReporter interface {
	// SetPhase names what the twin is doing from this moment on, such as "playing".
	SetPhase(phase string)
}

package change

import (
	"context"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Change is something that can be done to a cluster: a kubectl command, a program, a plan, a fault, an upgrade,
// or a Sequence of those. It is bound to its cluster when it is made, and can be started once.
type Change interface {
	// Intents says what the change is asked to do. A Sequence has one intent for each of its changes, in order.
	Intents() []Intent
	// Start begins the change and returns at once. An error means that the cluster was not touched.
	Start(ctx context.Context) (Run, error)
}

// Run is a Change that has been started. Its methods may be called from any goroutine,
// except Poll and KeepWaiting, which are for the one goroutine that watches the cluster.
type Run interface {
	// Wait returns nil when the change has ended, well or not, or the error of ctx if that ends first.
	Wait(ctx context.Context) error
	// Poll says what the change is doing. It is cheap, and is called at each look at the cluster.
	Poll() Activity
	// KeepWaiting is called after each Poll with the cluster's state. If it returns true, the rehearsal goes on
	// even though the cluster is at rest.
	KeepWaiting(cluster ClusterState) bool
	// Record returns what the change has asked of the API server so far.
	Record() Record
	// Result returns all else that a report needs of the change so far.
	Result() Result
	// Abandon cuts the change off from the cluster, and does not wait for it. It may be called more than once.
	Abandon()
}

// Activity is what a change is doing at one moment.
type Activity struct {
	// Waiting is set while the change has yet to end, and waits on the cluster's clock. A rehearsal gives it up only
	// after the cluster has been quiet for longer than any controller takes to retry.
	Waiting bool
	// OnWallClock is set while the change runs outside the twin. Cluster time then says nothing of its progress.
	OnWallClock bool
	// Busy is set if the change has done work since the last Poll that no workload shows, such as rebooting a node.
	Busy bool
	// Removed is set once the change has deleted or evicted anything. A rehearsal waits for that to be gone.
	Removed bool
}

// ClusterState is what a change is told of its cluster.
type ClusterState struct {
	// AtRest is set if the cluster has nothing more to do.
	AtRest bool
	// Stuck is set if a workload is failing, and will not recover by itself.
	Stuck bool
	// TaskStuck is the same for a Job or a bare pod.
	TaskStuck bool
	// BeforeTimeout is to be called before a wait of the change is made to time out.
	BeforeTimeout func()
}

// Result is what is known of a change besides its Record. Its texts hold no credential.
type Result struct {
	// Command is the change as a user would type it.
	Command string
	// Output is what the change printed, unless that was shown as it came.
	Output string
	// Err is set if the change could not be made at all, as with a bad command line. There is then nothing to judge.
	Err error

	// Drain is the latest drain that the change began, or nil.
	Drain *Drain
	// Turns has the batches of nodes that an upgrade began.
	Turns []report.Turn
	// NodeChanges has what was done to nodes without the API: to their files, or to their power.
	NodeChanges []report.Change
	// NodesMissed is when the control plane had noticed that the change switched nodes off, or zero.
	NodesMissed time.Time
	// Faults has the checks that each injected fault brings along.
	Faults []FaultChecks
	// BlindSpots and Assumptions have what the change itself could not know, and what it assumed.
	BlindSpots  []report.BlindSpot
	Assumptions []report.Assumption
}

// Drain has the options of a kubectl drain, so that one which does not finish can be looked into.
type Drain struct {
	// Nodes names the nodes in order. If it is empty, all nodes that match NodeSelector are drained.
	Nodes        []string
	NodeSelector string
	PodSelector  string
	// Force, IgnoreDaemonSets and DeleteEmptyDirData lift kubectl's refusals.
	Force, IgnoreDaemonSets, DeleteEmptyDirData bool
	// DisableEviction has pods deleted, which passes over PodDisruptionBudgets.
	DisableEviction bool
	// GracePeriodSeconds is negative if each pod's own applies.
	GracePeriodSeconds              int
	SkipWaitForDeleteTimeoutSeconds int
	// Timeout is for the whole drain. Zero means none.
	Timeout time.Duration
	// Began is how long after the start of the change the drain began.
	Began time.Duration
}

// Blocker is one reason why a drain does not finish: either kubectl's refusal,
// which has a Flag that overrides it, or a Pod that does not leave.
type Blocker struct {
	// Message is kubectl's or the API server's. A pod that was evicted and lingers has none.
	Message string
	Flag    string
	Pod     kube.Ref
}

// FaultChecks has the checks by which a fault shows what a rehearsal cannot see by itself.
type FaultChecks struct {
	// Fault is the fault's name.
	Fault string
	// Shown is when the fault's symptoms first showed. It is zero if they did not.
	Shown time.Time
	// FailedBefore has the checks that failed even without the fault.
	FailedBefore []FailedCheck
	// Checks has those that passed before the fault.
	Checks []Check
}

// Check is a test of behaviour that a healthy cluster passes.
type Check struct {
	// Code is that of the finding that a failure amounts to.
	Code report.Code
	// Writes is set if the check leaves traces in the cluster.
	Writes bool
	// Run makes the check, and returns a failure for each object that does not pass. It works after Abandon too.
	Run func(ctx context.Context) []FailedCheck
}

// FailedCheck is a check that an object does not pass.
type FailedCheck struct {
	// Test is the kind of check, as a fault's file names it.
	Test string
	// Code and Meaning say what a failure of this kind of check amounts to.
	Code    report.Code
	Meaning string
	Object  kube.Ref
	// Message says how the object failed the check.
	Message string
}

package fault

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// podMarkingDelay is how long after a node is missed its pods have all been marked as not ready.
const podMarkingDelay = 5 * time.Second

// WhatIf is a fault to rehearse, and where.
type WhatIf struct {
	Fault     Fault
	Selection Selection
}

// Configure makes config that of a twin in which the fault can show. It is called in the user's process.
func (w WhatIf) Configure(config *twin.Config) {
	config.Assumptions = w.Fault.AddAssumptions(config.Assumptions)
	// With its machine off a control plane could not even miss the node, so that loss is judged and not played.
	config.StaticControlPlane = !w.Fault.PowersOff()
}

// Twin is what a fault needs of a twin.
type Twin interface {
	twin.Nodes
	// Config returns the administrator's client configuration.
	Config() *rest.Config
	// Serving reports whether the API server answers users.
	Serving() bool
}

// NewChange returns the change that injects a fault into a twin, and runs until its symptoms show or should have.
//
// It finds the fault's objects at once, and learns which of the fault's checks the twin passes. Some checks create
// pods, so it must be called before the state that the change is compared with is taken.
func NewChange(ctx context.Context, w WhatIf, cluster Twin) (change.Change, error) {
	recorder, err := change.NewRecorder(cluster.Config())
	if err != nil {
		return nil, err
	}
	c := &faultChange{whatIf: w, recorder: recorder}
	c.recorded, err = newTwinClient(cluster, recorder)
	if err != nil {
		return nil, err
	}
	c.unrecorded, err = newTwinClient(cluster, cluster.Config().Transport)
	if err != nil {
		return nil, err
	}
	c.injection, err = c.unrecorded.Find(ctx, w.Fault, w.Selection, nil)
	if err != nil {
		return nil, err
	}
	c.failedBefore = failedChecks(c.unrecorded.DropFailingChecks(ctx, c.injection, 0))
	c.intent = intentOf(w.Fault, c.injection.Targets())
	return c, nil
}

type faultChange struct {
	whatIf   WhatIf
	intent   change.Intent
	recorder *change.Recorder
	// recorded injects the fault, and unrecorded makes its checks.
	recorded, unrecorded *Client
	injection            *Injection
	failedBefore         []change.FailedCheck
}

func intentOf(f Fault, targets []Match) change.Intent {
	intent := change.Intent{Name: "the fault", Command: "what-if", Removal: change.RemovalAsked}
	for _, target := range targets {
		if !target.Is(kube.KindNode) {
			continue
		}
		if f.PowersOff() {
			intent.PowersOff = append(intent.PowersOff, target.Object.Name)
		} else if !f.Target().All { // a fault of all nodes does not ask for the loss of any one
			intent.Breaks = append(intent.Breaks, target.Object.Name)
		}
	}
	return intent
}

func (c *faultChange) Intents() []change.Intent { return []change.Intent{c.intent} }

func (c *faultChange) Start(ctx context.Context) (change.Run, error) {
	r := &faultRun{faultChange: c, checks: c.injection.Fault.Checks}
	r.Task = change.Go(ctx, r.inject)
	return r, nil
}

// faultRun is a fault that is being injected, or whose symptoms are awaited.
type faultRun struct {
	*change.Task
	*faultChange
	checks []Check

	mu          sync.Mutex
	nodeChanges []report.Change
	// shown is when the symptoms first showed, or zero.
	shown time.Time
}

func (r *faultRun) inject(ctx context.Context) error {
	saveNothing := func() error { return nil } // a twin is thrown away, and never restored
	if err := r.recorded.Inject(ctx, r.injection, saveNothing); err != nil {
		return err
	}
	injected := time.Now()
	r.mu.Lock()
	r.nodeChanges = nodeChangesIn(r.injection.Backups)
	r.mu.Unlock()

	traceless := kube.Filter(r.checks, func(c Check) bool { return !c.Writes() })
	if len(r.unrecorded.AwaitSymptoms(ctx, r.injection, traceless)) > 0 {
		r.mu.Lock()
		r.shown = time.Now()
		r.mu.Unlock()
	}
	plain := injected.Add(time.Duration(r.whatIf.Fault.ShowsAfter))
	_ = change.Sleep(ctx, time.Until(plain)) // being abandoned is no failure of the fault
	return nil
}

// nodeChangesIn lists what an injection did without the API.
func nodeChangesIn(backups []Backup) []report.Change {
	var changes []report.Change
	add := func(node string, fields ...string) {
		object := kube.KindNode.Named("", node)
		changes = append(changes, report.Change{Object: object, Action: report.Updated, Fields: fields})
	}
	for _, backup := range backups {
		switch {
		case backup.Files != nil:
			add(backup.Files.Node, backup.Files.Paths()...)
		case backup.PoweredOff != "":
			add(backup.PoweredOff, "power")
		}
	}
	return changes
}

func (r *faultRun) Poll() change.Activity {
	running := r.Running()
	return change.Activity{Waiting: running, Busy: running, Removed: r.recorder.Removed()}
}

func (r *faultRun) Record() change.Record {
	running := r.Running()
	record := change.NewRecord(r.intent, r.recorder.Requests(r.recorder.StrictMasker())...)
	record.Running = running
	return record
}

func (r *faultRun) Result() change.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	fault := r.whatIf.Fault
	checks := change.FaultChecks{Fault: fault.Name, Shown: r.shown, FailedBefore: r.failedBefore, Checks: r.ownChecks()}
	result := change.Result{
		Command:     strings.TrimSpace("what-if " + fault.Name + " " + r.whatIf.Selection.Target),
		Err:         r.Err(),
		NodeChanges: r.nodeChanges,
		Faults:      []change.FaultChecks{checks},
	}
	if fault.PowersOff() && !r.Running() && !r.shown.IsZero() {
		result.NodesMissed = r.shown.Add(podMarkingDelay)
	}
	return result
}

// ownChecks returns the fault's checks of what a rehearsal does not see by itself.
func (r *faultRun) ownChecks() []change.Check {
	var checks []change.Check
	for _, check := range r.checks {
		if check.Code() == "" {
			continue
		}
		run := func(ctx context.Context) []change.FailedCheck {
			return failedChecks(r.unrecorded.Check(ctx, r.injection, []Check{check}))
		}
		checks = append(checks, change.Check{Code: check.Code(), Writes: check.Writes(), Run: run})
	}
	return checks
}

// failedChecks converts failures, and leaves out those of the checks that a rehearsal has no need of.
func failedChecks(failures Failures) []change.FailedCheck {
	var failed []change.FailedCheck
	for _, failure := range failures {
		check := failure.Check
		if check.Code() == "" {
			continue
		}
		failed = append(failed, change.FailedCheck{
			Test: check.Test, Code: check.Code(), Meaning: check.Meaning(),
			Object: failure.Object, Message: failure.What,
		})
	}
	return failed
}

// newTwinClient returns a client that sees a twin as its users do: while its API server is down, requests are refused.
func newTwinClient(cluster Twin, next http.RoundTripper) (*Client, error) {
	config := rest.CopyConfig(cluster.Config())
	config.ContentConfig = rest.ContentConfig{ContentType: runtime.ContentTypeJSON}
	config.Transport = kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if !cluster.Serving() {
			return nil, syscall.ECONNREFUSED
		}
		return next.RoundTrip(r)
	})
	return NewClient(config, twinEnvironment{cluster})
}

// twinEnvironment is the Environment of a twin, from inside the twin's process.
type twinEnvironment struct{ nodes twin.Nodes }

func (e twinEnvironment) Shell(_ context.Context, node, directory, script string) (string, error) {
	return ScriptResult(e.nodes.RunOnNode(node, InDirectory(directory, script)))
}

func (e twinEnvironment) Exec(_ context.Context, pod *corev1.Pod, script string) error {
	_, err := ScriptResult(e.nodes.RunInPod(pod, script))
	return err
}

func (e twinEnvironment) Power(_ context.Context, node string, on bool) error {
	if machine, err := e.nodes.Machine(node); err == nil { // a node without a machine is as good as off
		machine.Power(on)
	}
	return nil
}

func (twinEnvironment) Wait(ctx context.Context, d time.Duration) error { return change.Sleep(ctx, d) }

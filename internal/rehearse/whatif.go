package rehearse

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/wake"
)

// WhatIf is a fault to rehearse.
type WhatIf struct {
	Fault fault.Fault
	Aim   fault.Selection
}

// prepare returns the options of a twin in which the fault can show.
func (w WhatIf) prepare(o twin.Options) twin.Options {
	// With its machine off a control plane could not even miss the node, so that is judged and not played.
	o.Assumptions, o.StaticControlPlane = w.Fault.AddAssumptions(o.Assumptions), !w.Fault.PowersOff()
	return o
}

// twinReach is a twin's fault.Environment.
type twinReach struct{ twin.Nodes }

func (r twinReach) Shell(_ context.Context, node, directory, script string) (string, error) {
	return fault.ScriptResult(r.RunOnNode(node, fault.InDirectory(directory, script)))
}

func (r twinReach) Exec(_ context.Context, pod *corev1.Pod, script string) error {
	_, err := fault.ScriptResult(r.RunInPod(pod, script))
	return err
}

func (r twinReach) Power(_ context.Context, node string, on bool) error {
	if machine, err := r.Machine(node); err == nil { // one without is as good as off
		machine.Power(on)
	}
	return nil
}

func (twinReach) Wait(ctx context.Context, d time.Duration) error { return wake.After(ctx, d) }

// outsideView refuses while the twin's API would, to all but its own parts.
type outsideView struct {
	twin.API
	next http.RoundTripper
}

func (v outsideView) RoundTrip(r *http.Request) (*http.Response, error) {
	if !v.Serving() {
		return nil, syscall.ECONNREFUSED
	}
	return v.next.RoundTrip(r)
}

// faultRun goes on until its symptoms show, or should have.
type faultRun struct {
	*change.Recorder
	WhatIf
	// injector's requests are recorded, and checker's are not.
	injector, checker *fault.Client
	injection         *fault.Injection
	// uncalibrated has the checks that failed before the fault.
	uncalibrated fault.Failures
	cancel       context.CancelFunc
	done         chan struct{}

	// These are set when done is closed.
	err   error
	shown time.Time
}

// aim finds the fault's objects, and learns which of its checks the twin passes.
func (s *stage) aim(ctx context.Context, w WhatIf) (r *faultRun, err error) {
	r = &faultRun{WhatIf: w, done: make(chan struct{})}
	if r.Recorder, err = change.NewRecorder(s.Config()); err != nil {
		return nil, err
	}
	through := func(next http.RoundTripper) (*fault.Client, error) {
		config := rest.CopyConfig(s.Config())
		config.Transport, config.ContentConfig = outsideView{s.Cluster, next}, rest.ContentConfig{ContentType: runtime.ContentTypeJSON}
		return fault.NewClient(config, twinReach{s.Cluster})
	}
	if r.injector, err = through(r.Recorder); err != nil {
		return nil, err
	}
	if r.checker, err = through(s.Config().Transport); err != nil {
		return nil, err
	}
	if r.injection, err = r.checker.Find(ctx, w.Fault, w.Aim, nil); err != nil {
		return nil, err
	}
	r.uncalibrated = r.checker.DropFailingChecks(ctx, r.injection, 0)
	return r, nil
}

func (r *faultRun) checks(wanted func(fault.Check) bool) []fault.Check {
	return slices.DeleteFunc(slices.Clone(r.injection.Fault.Checks), func(c fault.Check) bool { return !wanted(c) })
}

func (r *faultRun) start(ctx context.Context) {
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.done)
		if r.err = r.injector.Inject(ctx, r.injection, func() error { return nil }); r.err != nil {
			return
		}
		began := time.Now()
		if r.checker.AwaitSymptoms(ctx, r.injection, r.checks(func(c fault.Check) bool { return !c.Writes() })) {
			r.shown = time.Now()
		}
		_ = wake.After(ctx, time.Until(began.Add(time.Duration(r.Fault.ShowsAfter)))) // it ends only with the scene
	}()
}

func (r *faultRun) running() bool { return wake.Pending(r.done) }

func (r *faultRun) Record() change.Record {
	intent := change.Intent{Name: "the fault", Command: "what-if", Removal: change.RemovalAsked}
	for _, o := range r.injection.Targets() {
		if o.Is(kube.KindNode) && r.Fault.PowersOff() {
			intent.PowersOff = append(intent.PowersOff, o.Object.Name)
		} else if o.Is(kube.KindNode) && !r.Fault.Target().All {
			intent.Breaks = append(intent.Breaks, o.Object.Name)
		}
	}
	record := change.NewRecord(intent, r.Requests(r.Masker())...)
	record.Running = r.running()
	return record
}

// machineChanges lists what the fault did past the API.
func (r *faultRun) machineChanges() (changes []report.Change) {
	if r.running() {
		return nil
	}
	for _, b := range r.injection.Backups {
		switch {
		case b.Files != nil:
			changes = append(changes, report.Change{Object: kube.KindNode.Named("", b.Files.Node), Action: report.Updated, Fields: b.Files.Paths()})
		case b.PoweredOff != "":
			changes = append(changes, report.Change{Object: kube.KindNode.Named("", b.PoweredOff), Action: report.Updated, Fields: []string{"power"}})
		}
	}
	return changes
}

func (r *faultRun) Display() string {
	return strings.TrimSpace("what-if " + r.Fault.Name + " " + r.Aim.Target)
}

func (r *faultRun) UsageError() error {
	if r.running() {
		return nil
	}
	return r.err
}

func (r *faultRun) Abandon()     { r.cancel() }
func (*faultRun) Output() string { return "" }

// conclude adds to a case what the API did not show. A node's pods count as ready until it is missed, and so are dated back.
func (r *faultRun) conclude(c *diagnose.Case) {
	if !r.running() && r.Fault.PowersOff() {
		c.History.Backdate(r.shown.Add(5 * time.Second)) // by when its pods have been marked
	}
}

// verify makes, after the timeline is closed, the checks of what a rehearsal cannot see by itself.
func (r *faultRun) verify(ctx context.Context, c *diagnose.Case, known []report.Finding) (result diagnose.Result) {
	for _, f := range r.uncalibrated {
		if f.Check.Code() != "" {
			result.BlindSpots = append(result.BlindSpots, report.BlindSpot{
				Object: f.Object, Decisive: true, Summary: "The fault's check " + f.Check.Test + " fails without it too, so what it would show is not known.", Cause: f.What,
			})
		}
	}
	at := c.After.At
	if !r.running() && !r.shown.IsZero() {
		at = r.shown
	}
	for _, f := range r.checker.Check(ctx, r.injection, r.checks(func(check fault.Check) bool {
		return check.Code() != "" && !slices.ContainsFunc(known, func(f report.Finding) bool {
			return f.Severity == report.Error && (f.Code == check.Code() || check.Writes())
		})
	})) {
		cause := f.Error()
		if f.Check.Code() == report.Rejected {
			result.BlindSpots = append(result.BlindSpots, report.BlindSpot{
				Object: f.Object, Decisive: true, Summary: "A permission is lost, and the programs that may need it do not run in the twin.", Cause: cause,
			})
			continue
		}
		result.Findings = append(result.Findings, report.Finding{
			Code: f.Check.Code(), Severity: report.Error, At: report.Duration(at.Sub(c.Before.At)), Object: f.Object, Summary: f.Check.Meaning(), Cause: cause,
			Evidence: []string{"Found by the fault's own check, which passed before it"},
			Fix:      "It does not recover by itself. Practise finding it with: kubedry drill start " + r.Fault.Name,
		})
	}
	return result
}

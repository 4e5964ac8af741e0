// Package rehearse makes a change in a twin and reports what came of it.
// Run is the user's side; Play is the job that it gives the twin.
package rehearse

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// Plan is a rehearsal, as sent to a twin.
type Plan struct {
	// Command makes the change, unless there is a Program, whose arguments these are.
	Command kubectl.Invocation
	Program []string
	// One of these, if set, makes it instead.
	Requests *plan.Plan
	WhatIf   *WhatIf
	Upgrade  *Upgrade
	// Save asks for no change, but for the cluster as it is after Horizon.
	Save bool
	// Horizon is how much cluster time to play at most. Zero stretches while there is progress.
	Horizon time.Duration
	// Control, if set, makes this a run without the command, to compare another with.
	Control *Control
}

// Control is what an unchanged twin must repeat of a rehearsal.
type Control struct {
	Played time.Duration
	// Try has the workloads whose next pod is to be tried.
	Try []kube.Ref
}

// Outcome is a twin's answer.
type Outcome struct {
	// Report has no verdict yet.
	Report report.Report
	// Output is what the command printed.
	Output string
	// Restless is set if things were going on in the source by themselves.
	Restless bool
	// Tried has the objects of the blind spots that were met after the timeline was closed.
	Tried []kube.Ref
	Saved *snapshot.Snapshot
	// Turns has the batches of an upgrade that were begun.
	Turns []report.Turn
}

// Job is a rehearsal, as a twin's process knows it.
var Job = twin.Job[Plan, Outcome]{Name: "rehearsal", Do: Play}

// Jobs returns all that this package has twins do.
func Jobs() []twin.JobHandler { return []twin.JobHandler{Job} }

// Run rehearses p and decides the verdict by policy.
func Run(ctx context.Context, o twin.Options, p Plan, policy report.Policy) (Outcome, error) {
	if p.WhatIf != nil {
		o = p.WhatIf.prepare(o)
	}
	outcome, err := twin.Run(ctx, o, Job, p)
	if err != nil {
		return Outcome{}, err
	}
	if control := outcome.control(); control != nil {
		p.Control, o.Program = control, nil
		unchanged, err := twin.Run(ctx, o, Job, p)
		if err != nil {
			return Outcome{}, fmt.Errorf("comparing with an unchanged twin: %w", err)
		}
		outcome.discount(slices.Concat(unchanged.Report.Findings, unchanged.Report.Preexisting))
		outcome.discountBlindSpots(unchanged.Report.BlindSpots)
	}
	policy.Decide(&outcome.Report)
	return outcome, nil
}

// doubtful reports whether f might have happened without the change. A next
// pod may have been doomed all along, however calm the source looked.
func (o *Outcome) doubtful(f report.Finding) bool {
	switch f.Code {
	case report.Latent:
		return true
	case report.Rejected, report.DrainBlocked, report.DeletionStuck:
		return false
	default:
		return o.Restless && !o.changed(f.Object)
	}
}

func (o *Outcome) changed(object kube.Ref) bool {
	return slices.ContainsFunc(o.Report.Changes, func(c report.Change) bool { return c.Object == object })
}

// doubtfulSpot reports whether the twin might have been as blind without the change.
func (o *Outcome) doubtfulSpot(b report.BlindSpot) bool {
	return b.Decisive && b.Object.Namespace != "" && !o.changed(b.Object) && (o.Restless || slices.Contains(o.Tried, b.Object))
}

// discountBlindSpots lets those that an unchanged twin had too decide nothing.
func (o *Outcome) discountBlindSpots(anyway []report.BlindSpot) {
	for i, b := range o.Report.BlindSpots {
		if o.doubtfulSpot(b) && slices.ContainsFunc(anyway, func(a report.BlindSpot) bool { return a.Decisive && a.Object == b.Object }) {
			o.Report.BlindSpots[i].Decisive = false
		}
	}
}

// drift is how far apart two twins of one source may be in time. What one
// meets at its very end, such as a CronJob's run, the other must not miss.
const drift = time.Minute

// control returns nil if no finding is in doubt.
func (o *Outcome) control() *Control {
	if !slices.ContainsFunc(o.Report.Findings, o.doubtful) && !slices.ContainsFunc(o.Report.BlindSpots, o.doubtfulSpot) {
		return nil
	}
	c := &Control{Try: o.Tried}
	if o.Restless {
		c.Played = time.Duration(o.Report.Played) + drift
	}
	for _, f := range o.Report.Findings {
		if f.Code == report.Latent {
			c.Try = append(c.Try, f.Object)
		}
	}
	return c
}

// discount files the findings that an unchanged twin had too as pre-existing.
func (o *Outcome) discount(anyway []report.Finding) {
	r := &o.Report
	r.Findings = slices.DeleteFunc(r.Findings, func(f report.Finding) bool {
		if !o.doubtful(f) || !slices.ContainsFunc(anyway, func(a report.Finding) bool {
			return a.IsSame(f) && (a.Severity == f.Severity || a.Severity == report.Error)
		}) {
			return false
		}
		if !slices.ContainsFunc(r.Preexisting, f.IsSame) {
			f.Evidence = append(f.Evidence, "An unchanged twin does the same")
			r.Preexisting = append(r.Preexisting, f)
		}
		return true
	})
	diagnose.Sort(r.Preexisting)
}

package analysis

import (
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// What would have happened anyway is no finding. Where the change may not be to blame,
// a control twin is played without it, and what happens there as well, for the same cause, is discounted.

// controlDrift is how far apart two twins of one source may be in time.
// What one meets at its very end, such as a CronJob's run, the other must not miss.
const controlDrift = time.Minute

// Control is what an unchanged twin must repeat of a rehearsal.
type Control struct {
	Played time.Duration
	// Try has the workloads whose next pod is to be tried.
	Try []kube.Ref
}

// Confounders has what, besides the change, may explain the results of a rehearsal.
type Confounders struct {
	// Unsteady is set if things were going on in the source by themselves.
	Unsteady bool
	// Tried has the objects of the blind spots that were met by trying next pods or by forcing a drain.
	Tried []kube.Ref
	// Operators has the workloads whose real programs were tried. What hinders one would hinder it in a control twin
	// too, and the outcome is no better known for that.
	Operators []kube.Ref
	// Diagnoses has the causes of the results.
	Diagnoses []Diagnosis
}

// FindConfounders takes the result of a rehearsal, and that of its experiments.
// podsWereChanging says whether, before the change, some pod was going to change by itself.
func FindConfounders(e *evidence.Evidence, rehearsal, experiments Result, podsWereChanging bool) Confounders {
	before := e.Before
	rollingOut := slices.ContainsFunc(before.Workloads, func(w *observe.Workload) bool { return !w.RolledOut })
	scalesByItself := len(before.CronJobs) > 0 || len(before.HPAs) > 0
	c := Confounders{Unsteady: podsWereChanging || rollingOut || scalesByItself || len(rehearsal.Preexisting) > 0}
	c.Diagnoses = slices.Concat(rehearsal.Diagnoses, experiments.Diagnoses)
	for _, activity := range e.Operators {
		c.Operators = append(c.Operators, activity.Workload)
	}

	var checks []change.FailedCheck
	for _, fault := range e.FaultChecks {
		checks = slices.Concat(checks, fault.FailedBefore, fault.Failed)
	}
	for _, spot := range experiments.BlindSpots {
		// A control twin makes no fault's checks, so it can say nothing about those.
		isOfSpot := func(check change.FailedCheck) bool { return check.Object == spot.Object }
		if !slices.ContainsFunc(checks, isOfSpot) {
			c.Tried = append(c.Tried, spot.Object)
		}
	}
	return c
}

// Control returns what a control twin must play, or nil if nothing in the report is in doubt.
func (c Confounders) Control(r *report.Report) *Control {
	findingInDoubt := slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return c.mayExplain(r, f) })
	spotInDoubt := slices.ContainsFunc(r.BlindSpots, func(spot report.BlindSpot) bool {
		return c.mayExplainSpot(r, spot)
	})
	if !findingInDoubt && !spotInDoubt {
		return nil
	}
	control := &Control{Try: slices.Clone(c.Tried)}
	if c.Unsteady {
		control.Played = time.Duration(r.Played) + controlDrift
	}
	for _, d := range c.Diagnoses {
		if d.In.Code == report.Latent {
			control.Try = append(control.Try, d.Object)
		}
	}
	return control
}

// Discount files the findings of r that the control twin had too as pre-existing,
// and lets the blind spots that it had too decide nothing. inControl has the control twin's diagnoses:
// an old problem excuses a new one only if their causes are the same.
func (c Confounders) Discount(r *report.Report, control report.Report, inControl []Diagnosis) {
	hasNewCause := func(in Heading) bool {
		return slices.ContainsFunc(c.Diagnoses, func(d Diagnosis) bool { return d.In == in && !d.isAmong(inControl) })
	}
	anyway := slices.Concat(control.Findings, control.Preexisting)
	var kept []report.Finding
	for _, f := range r.Findings {
		isAsBad := func(other report.Finding) bool {
			return other.IsSame(f) && (other.Severity == f.Severity || other.Severity == report.Error)
		}
		isOld := slices.ContainsFunc(anyway, isAsBad) && !hasNewCause(headingOf(f))
		if !c.mayExplain(r, f) || !isOld {
			kept = append(kept, f)
		} else if !slices.ContainsFunc(r.Preexisting, f.IsSame) {
			f.Evidence = append(f.Evidence, "An unchanged twin does the same")
			r.Preexisting = append(r.Preexisting, f)
		}
	}
	r.Findings = kept
	Sort(r.Preexisting)

	for i, spot := range r.BlindSpots {
		isAlike := func(other report.BlindSpot) bool { return other.Decisive && other.Object == spot.Object }
		isOld := slices.ContainsFunc(control.BlindSpots, isAlike) && !hasNewCause(Heading{Object: spot.Object})
		if c.mayExplainSpot(r, spot) && isOld {
			r.BlindSpots[i].Decisive = false
		}
	}
}

// mayExplain reports whether f might have happened without the change.
// A next pod may have been bound to fail all along, however steady the source looked.
func (c Confounders) mayExplain(r *report.Report, f report.Finding) bool {
	if isGivenUpByDrain(f) {
		return false
	}
	switch f.Code {
	case report.Latent:
		return true
	case report.Rejected, report.DrainBlocked, report.DeletionStuck:
		return false
	default:
		return c.Unsteady && !wasWritten(r, f.Object)
	}
}

// isGivenUpByDrain reports whether f is about an emptyDir of a drained pod. Any other loss of data is an error.
func isGivenUpByDrain(f report.Finding) bool {
	return f.Code == report.DataLoss && f.Severity == report.Warning
}

// mayExplainSpot reports whether the twin might have had a decisive blind spot without the change.
func (c Confounders) mayExplainSpot(r *report.Report, spot report.BlindSpot) bool {
	if !spot.Decisive || spot.Object.Namespace == "" || wasWritten(r, spot.Object) {
		return false
	}
	if slices.Contains(c.Operators, spot.Object) {
		return false
	}
	return c.Unsteady || slices.Contains(c.Tried, spot.Object)
}

func wasWritten(r *report.Report, object kube.Ref) bool {
	return slices.ContainsFunc(r.Changes, func(write report.Change) bool { return write.Object == object })
}

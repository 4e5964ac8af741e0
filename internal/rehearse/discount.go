package rehearse

import (
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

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

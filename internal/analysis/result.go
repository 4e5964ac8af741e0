package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Result is what the evidence shows.
type Result struct {
	Findings   []report.Finding
	BlindSpots []report.BlindSpot
	// Preexisting has the problems from before a rehearsed change.
	Preexisting []report.Finding
	// Unrelated has what happened in a real cluster during a change, and does not trace to it.
	Unrelated []report.Finding
	// Diagnoses has the causes of the findings, of the blind spots that stand for findings, and of Preexisting.
	Diagnoses []Diagnosis
	// unanswered has the Services of the webhooks whose silence is the cause of some finding.
	unanswered []kube.Ref
	// remedies has the measures of the findings.
	remedies []remedy
	// OfWrites has those of BlindSpots that are about a write which nothing in the twin acts on.
	OfWrites []report.BlindSpot
}

// With returns the result of a rehearsal together with that of its experiments.
func (r Result) With(experiments Result) Result {
	experiments.Findings = slices.DeleteFunc(slices.Clone(experiments.Findings), r.hasLostAccount)
	r.Findings = slices.Clone(r.Findings)
	for _, f := range experiments.Findings {
		if !r.addToBrokenCall(f, experiments.Diagnoses) {
			r.add(f)
		}
	}
	r.unanswered = slices.Concat(r.unanswered, experiments.unanswered)
	r.remedies = slices.Concat(r.remedies, experiments.remedies)
	r.Findings = withoutKnownSilence(r.Findings, r.unanswered)
	r.BlindSpots = slices.Concat(experiments.BlindSpots, r.BlindSpots)
	r.Diagnoses = slices.Concat(r.Diagnoses, experiments.Diagnoses)
	Sort(r.Findings)
	return r
}

// add adds a finding of an experiment. A lost right that the rehearsal has found too, or was in doubt about,
// is reported once: as the experiment has it, unless that is only a warning.
func (r *Result) add(f report.Finding) {
	isLostRight := f.Code == report.AccessLost
	if isLostRight && f.Severity == report.Error {
		r.Findings = slices.DeleteFunc(r.Findings, f.IsSame)
		r.BlindSpots = kube.Filter(r.BlindSpots, func(spot report.BlindSpot) bool { return spot.Object != f.Object })
	}
	if !isLostRight || !slices.ContainsFunc(r.Findings, f.IsSame) {
		r.Findings = append(r.Findings, f)
	}
}

// hasLostAccount reports whether f is a next pod that lacks an account whose deletion is reported as AccessLost.
func (r Result) hasLostAccount(f report.Finding) bool {
	if f.Code != report.Latent || len(f.Chain) == 0 {
		return false
	}
	root := f.Chain[len(f.Chain)-1]
	return root.Is(kube.KindServiceAccount) && slices.ContainsFunc(r.Findings, func(known report.Finding) bool {
		isLoss := known.Code == report.AccessLost && known.Severity == report.Error
		return isLoss && slices.Index(known.Chain, root) == len(known.Chain)-1
	})
}

// Faults reports whether object failed in the twin: the result has an error about it, or a decisive blind spot in
// the place of one. A blind spot about a write does not count, or accepting it would hide what is wrong besides.
func (r Result) Faults(object kube.Ref) bool {
	isError := func(f report.Finding) bool { return f.Object == object && f.Severity == report.Error }
	isDecisive := func(spot report.BlindSpot) bool {
		return spot.Object == object && spot.Decisive && !slices.Contains(r.OfWrites, spot)
	}
	return slices.ContainsFunc(r.Findings, isError) || slices.ContainsFunc(r.BlindSpots, isDecisive)
}

// Sort puts errors first, and causes before their effects.
func Sort(findings []report.Finding) {
	slices.SortStableFunc(findings, func(a, b report.Finding) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), a.Code.Compare(b.Code), a.Object.Compare(b.Object))
	})
}

// result turns a draft into text.
func (d draft) result(c *evidence.Case) Result {
	var spots []rules.BlindSpot
	var findings []finding
	var diagnoses []Diagnosis
	hasSpot := map[kube.Ref]bool{}
	for _, f := range d.findings {
		diagnoses = append(diagnoses, f.diagnoses()...)
		if f.unknownBecause == "" {
			findings = append(findings, f)
			continue
		}
		if spot := f.asBlindSpot(); !hasSpot[spot.Object] { // one reason for an object is enough
			hasSpot[spot.Object] = true
			spots = append(spots, spot)
		}
	}
	ofWrites := kube.Filter(d.blindSpots, func(spot rules.BlindSpot) bool { return spot.OfWrite })
	return Result{
		Findings:   findingsAsText(c, dropRepeats(findings)),
		BlindSpots: blindSpotsAsText(append(spots, d.blindSpots...)),
		Diagnoses:  diagnoses,
		unanswered: unansweredWebhooks(findings),
		remedies:   remediesOf(findings),
		OfWrites:   blindSpotsAsText(ofWrites),
	}
}

func findingsAsText(c *evidence.Case, findings []finding) []report.Finding {
	var reported []report.Finding
	for _, f := range findings {
		reported = append(reported, f.asText(c))
	}
	Sort(reported)
	return reported
}

// nextStep says how a correction reaches the pod of a cause, unless only a rehearsal has broken that pod.
func nextStep(c *evidence.Case, why cause.Cause) cause.Remedy {
	if why.Pod == nil {
		return cause.Remedy{}
	}
	if c.Purpose == evidence.Rehearsal || c.Purpose == evidence.Experiment {
		before := observe.Find(c.Before.Pods, why.Pod.Namespace, why.Pod.Name)
		if before == nil || kube.IsServing(before) {
			return cause.Remedy{}
		}
	}
	return why.NextStep(c.After)
}

func (f finding) asText(c *evidence.Case) report.Finding {
	var causes, remedies []string
	var chain []kube.Ref
	for _, each := range append([]cause.Cause{f.Cause}, f.MoreCauses...) {
		causes = append(causes, each.String())
		for _, remedy := range []string{each.Remedy.String(), nextStep(c, each).String()} {
			if remedy != "" && !slices.Contains(remedies, remedy) {
				remedies = append(remedies, remedy)
			}
		}
		chain = append(chain, each.Path()...)
	}
	if len(remedies) == 0 {
		remedies = []string{cause.IfOnlySlow(f.Object).String()}
	}
	severity := report.Error
	if f.Warning {
		severity = report.Warning
	}
	return report.Finding{
		Code:     f.Code,
		Severity: severity,
		At:       report.Duration(c.Elapsed(f.At)),
		Object:   f.Object,
		Summary:  f.Summary,
		Cause:    strings.Join(causes, "\n"),
		Chain:    chain,
		Evidence: slices.Concat(f.Evidence, f.Cause.Evidence),
		Fix:      strings.Join(remedies, "\n"),
		Victims:  f.Victims,
	}
}

// blindSpotsAsText drops the blind spots that repeat another, and the fallbacks that are not needed.
func blindSpotsAsText(spots []rules.BlindSpot) []report.BlindSpot {
	hasOther := map[kube.Ref]bool{}
	for _, spot := range spots {
		hasOther[spot.Object] = hasOther[spot.Object] || !spot.Fallback
	}
	var reported []report.BlindSpot
	seen := map[rules.BlindSpot]bool{}
	for _, spot := range spots {
		if seen[spot] || spot.Fallback && hasOther[spot.Object] {
			continue
		}
		seen[spot] = true
		reported = append(reported, report.BlindSpot{
			Object:   spot.Object,
			Summary:  spot.Summary,
			Cause:    spot.Detail,
			Decisive: spot.Decisive,
		})
	}
	return reported
}

package fix

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file puts the results of a search into words.

// maxNamed is how many findings a sentence names.
const maxNamed = 3

func findingNames(findings []report.Finding) string {
	names := textfmt.Each(findings, func(f report.Finding) string { return fmt.Sprintf("%s of %s", f.Code, f.Object) })
	return textfmt.Some(slices.Compact(names), maxNamed)
}

// whyNotSafe returns "" for a safe report.
func whyNotSafe(r report.Report, policy report.Policy) string {
	switch r.Verdict {
	case report.Unsafe:
		return fmt.Sprintf("It is still unsafe: %s.", findingNames(kube.Filter(r.Findings, policy.Fails)))
	case report.Unknown: // the blind spots that decide come first
		return fmt.Sprintf("Its outcome is unknown: %s: %s", r.BlindSpots[0].Object, r.BlindSpots[0].Summary)
	}
	return ""
}

// fill gives a report the fix, if there is one, and what was tried.
func (s *searcher) fill(r *report.Report) {
	best := s.best()
	r.FixSearch = &report.FixSearch{Summary: s.summary(best), Tried: []report.FixAttempt{}}
	for _, a := range s.attempts {
		result := a.flaw
		if a == best {
			result = "It is the fix."
		} else if a.isFix() {
			result = "It is safe too, but is no smaller or leaves more findings."
		}
		tried := report.FixAttempt{Summary: a.candidate.summary(), Verdict: a.outcome.Report.Verdict, Result: result}
		r.FixSearch.Tried = append(r.FixSearch.Tried, tried)
	}
	if best == nil {
		return
	}
	r.ProvenFix = &report.Fix{
		Summary:   best.candidate.summary(),
		Patch:     best.written.patch.text,
		Directory: best.written.patch.directory,
		Commands:  textfmt.Each(best.written.commands, commandLine),
		Findings:  best.outcome.Report.Complete().Findings,
	}
}

func (s *searcher) summary(best *attempt) string {
	summary := "No candidate was rehearsed."
	if s.rehearsed > 0 {
		summary = fmt.Sprintf("Rehearsed %s.", textfmt.Count(s.rehearsed, "candidate"))
	}
	if s.isCutShort {
		summary += " The search ended at its limit."
	}
	unanswered := kube.Filter(s.original.Report.Findings, func(f report.Finding) bool {
		isForIt := func(p proposal.Proposal) bool { return p.Code == f.Code && p.Object == f.Object }
		return s.Policy.Fails(f) && !slices.ContainsFunc(s.original.Proposals, isForIt)
	})
	if best == nil && len(unanswered) > 0 {
		summary += fmt.Sprintf(" No edit that keeps the change's intent is known for %s.", findingNames(unanswered))
	}
	return summary
}

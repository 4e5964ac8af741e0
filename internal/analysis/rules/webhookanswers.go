package rules

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/dryrun"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:       "webhookanswers",
		Serves:     onlyRehearsal,
		Codes:      []report.Code{report.Rejected},
		Findings:   webhookDenials,
		BlindSpots: writesNotAsked,
	})
}

// webhookDenials finds what the source cluster's own webhooks have denied in a dry run. The twin repeats the denial
// of an object if it has that webhook's configuration, and then the rule for rejections reports it.
func webhookDenials(e *evidence.Case) []Finding {
	if e.Webhooks == nil {
		return nil
	}
	var findings []Finding
	denied := func(object kube.Ref, denial *dryrun.Denial, summary string) {
		findings = append(findings, Finding{
			Code:    report.Rejected,
			Object:  object,
			Summary: summary,
			Cause: cause.Cause{
				Chain: cause.Chain(object), Message: denial.Message, Remedy: cause.RefusalRemedy(denial.Message),
			},
		})
	}
	for _, write := range e.Webhooks.Writes {
		switch {
		case write.Denial != nil && !refusedInTwin(e, write):
			denied(write.Object, write.Denial, "A webhook of the cluster denies it, in a dry run.")
		case write.Pod != nil && write.Pod.Denial != nil:
			denied(write.Object, write.Pod.Denial, "A webhook of the cluster denies its pods, in a dry run.")
		}
	}
	return findings
}

func refusedInTwin(e *evidence.Case, write dryrun.Write) bool {
	return e.Change.Failure != "" && slices.ContainsFunc(finalRefusals(e.Change), func(q change.Request) bool {
		return write.IsAbout(q.Object) || write.GenerateName != "" && q.Object.Is(write.Object.GroupKind())
	})
}

// writesNotAsked says which writes the webhooks could not be asked about, and why. That decides the verdict only if
// the dry run failed as the real request would. Other rules say where a policy engine makes it matter.
func writesNotAsked(e *evidence.Case) []BlindSpot {
	if e.Webhooks == nil {
		return nil
	}
	var spots []BlindSpot
	var reasons []string
	objectsOf := map[string][]string{}
	for _, written := range e.Changes() {
		if NewRealOperators(e).hasRun(written.By) {
			continue // the real operator will make that request, and nobody can ask about it before
		}
		reason := e.Webhooks.WhyNotAsked(written.Object)
		fails := slices.ContainsFunc(e.Webhooks.Writes, func(w dryrun.Write) bool {
			return w.IsAbout(written.Object) && (w.Fails || w.Pod != nil && w.Pod.Fails)
		})
		switch {
		case fails:
			const summary = "The cluster refuses its dry run for now, and may refuse the real change too."
			spots = append(spots, BlindSpot{Object: written.Object, Summary: summary, Detail: reason, Decisive: true})
		case reason != "":
			if objectsOf[reason] == nil {
				reasons = append(reasons, reason)
			}
			objectsOf[reason] = append(objectsOf[reason], written.Object.String())
		}
	}
	for _, reason := range reasons {
		summary := fmt.Sprintf("The cluster's webhooks have not answered about %s.", textfmt.Some(objectsOf[reason], 3))
		spots = append(spots, BlindSpot{Summary: summary, Detail: reason})
	}
	return spots
}

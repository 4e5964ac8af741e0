package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:       "programfailed",
		Serves:     onlyRehearsal,
		Codes:      []report.Code{report.Rejected},
		Findings:   programFailure,
		BlindSpots: programStopped,
	})
}

// programFailure judges the user's program by its exit status, since it may well get over refusals.
func programFailure(e *evidence.Case) []Finding {
	failure := e.Change.Failure
	if !e.Change.Intent().Program || failure == "" || whyHelmFindsNoRelease(e) != "" {
		return nil
	}
	c := cause.Cause{Message: upstream.WithoutLongValues(failure), Remedy: cause.RefusalRemedy(failure)}
	preventable := &Preventable{ClientError: failure}
	for _, q := range finalRefusals(e.Change) {
		if q.Subresource != "eviction" && strings.Contains(failure, q.Refusal.Message) {
			refusal := upstream.WithoutLongValues(q.Refusal.Message)
			c.Evidence = append(c.Evidence, fmt.Sprintf("The API server refuses %s: %s", q.Object, refusal))
			if len(preventable.Refused) == 0 {
				c.Remedy = cause.RefusedWriteRemedy(e.After, q.Object, q.Refusal.Message)
			}
			preventable.Refused = append(preventable.Refused, q)
		}
	}
	if len(preventable.Refused) == 0 {
		preventable.WaitedFor = failingWorkloadsIn(e, failure)
	}
	if len(preventable.WaitedFor) > 0 {
		c.Remedy = cause.Advise(fmt.Sprintf("Fix %s, which it was waiting for.", preventable.WaitedFor[0]))
	}
	return []Finding{{
		Code:        report.Rejected,
		At:          e.Change.Ended,
		Object:      commandOf(e),
		Summary:     "The program fails." + whatFailureLeaves(e),
		Cause:       c,
		Preventable: preventable,
	}}
}

// failingWorkloadsIn returns the workloads that fail at the end, and that a program's error names.
func failingWorkloadsIn(e *evidence.Case, message string) []kube.Ref {
	words := strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(" \n\"'\\/,:", r) })
	var named []kube.Ref
	for _, w := range e.After.Workloads {
		if e.Progress.Workloads[w.Object].Status.Failing() && slices.Contains(words, w.Object.Name) {
			named = append(named, w.Object)
		}
	}
	return named
}

// programStopped notes a program that was still waiting, with no blocked drain to explain that.
func programStopped(e *evidence.Case) []BlindSpot {
	if !e.Change.Intent().Program || !e.Change.Running || e.CutOff || len(drainsByProgram(e)) > 0 {
		return nil
	}
	return []BlindSpot{{
		Object: commandOf(e),
		Summary: "It was stopped, since it was still waiting when the cluster had come to rest. " +
			"What it would have done next was not seen.",
		Decisive: true,
	}}
}

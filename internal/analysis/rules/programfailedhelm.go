package rules

import (
	"fmt"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// whatFailureLeaves says what stays of a program that has failed, with a space before each sentence.
func whatFailureLeaves(e *evidence.Case) string {
	how := upstream.HelmWentBack(e.Change.Failure)
	if how == "" {
		return whatGoesThrough(e)
	}
	left := "none of the changes"
	if net := e.Change.NetChanges(); len(net) > 0 {
		describe := func(c report.Change) string { return fmt.Sprintf("%s %s", c.Object, c.Action) }
		left = textfmt.Some(textfmt.Each(net, describe), 10)
	}
	return fmt.Sprintf(" Helm has %s the release, which leaves %s.", how, left)
}

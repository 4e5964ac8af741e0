package diagnose

import (
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// overwrittenSecrets says why a Secret of a copy counts as updated even if it was given the values that it really has.
func (j *judge) overwrittenSecrets() {
	if !j.Copied {
		return
	}
	isValue := func(field string) bool { return strings.HasPrefix(field, "data.") }
	var overwritten []string
	for _, c := range j.Change.Changes() {
		if c.Object.Is(kube.KindSecret) && c.Action == report.Updated && slices.ContainsFunc(c.Fields, isValue) {
			overwritten = append(overwritten, c.Object.String())
		}
	}
	if len(overwritten) > 0 {
		j.blind(report.BlindSpot{Summary: "The twin has only placeholders for the values of " + textfmt.Some(overwritten, 3) +
			", so it takes any value that is written there for a new one."})
	}
}

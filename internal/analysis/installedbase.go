package analysis

import (
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/rules"
)

// excuseAsInBase makes the outcome of an object unknown if its base revision had failed for the same reason, when that
// was installed in the built-in cluster. The real cluster presumably runs the base, and so has what the twin lacks.
func excuseAsInBase(findings, before []finding) {
	for i, f := range findings {
		isAlike := func(old finding) bool {
			isOld := func(member rules.Finding) bool {
				return member.Object == f.Object && member.Cause.Reason == f.Cause.Reason &&
					member.Cause.Missing == f.Cause.Missing
			}
			return isOld(old.Finding) || slices.ContainsFunc(old.members, isOld)
		}
		if f.Cause.Reason != "" && slices.ContainsFunc(before, isAlike) {
			findings[i].Preventable = &rules.Preventable{UnknownBecause: rules.FailsInBaseToo}
		}
	}
}

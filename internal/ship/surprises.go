package ship

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/report"
)

// surprises says, in sentences, where what happened differs from what was rehearsed.
func surprises(prediction report.Report, outcome report.Outcome) []string {
	var sentences []string
	note := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	for _, f := range outcome.Findings {
		i := slices.IndexFunc(prediction.Findings, f.IsSame)
		if i < 0 {
			note("%s %s was not foreseen.", f.Code, f.Object)
			continue
		}
		predicted := prediction.Findings[i].Severity
		if predicted != f.Severity {
			note("%s %s has the severity %s, and was foreseen with %s.", f.Code, f.Object, f.Severity, predicted)
		}
	}
	for _, predicted := range prediction.Findings {
		// A latent fault shows only when a pod is next replaced.
		if predicted.Code != report.Latent && !slices.ContainsFunc(outcome.Findings, predicted.IsSame) {
			note("%s %s was foreseen, and was not seen.", predicted.Code, predicted.Object)
		}
	}
	for _, w := range outcome.Workloads {
		i := slices.IndexFunc(prediction.Workloads, func(p report.Workload) bool { return p.Object == w.Object })
		if i < 0 {
			continue
		}
		predicted := prediction.Workloads[i]
		if predicted.ReadyLowest != w.ReadyLowest || predicted.ReadyAfter != w.ReadyAfter {
			note("%s had %d ready at its lowest and %d at the end; in the rehearsal, %d and %d.",
				w.Object, w.ReadyLowest, w.ReadyAfter, predicted.ReadyLowest, predicted.ReadyAfter)
		}
	}
	return sentences
}

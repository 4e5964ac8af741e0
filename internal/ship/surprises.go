package ship

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/report"
)

// surprises says where what happened differs from what was rehearsed.
func surprises(prediction report.Report, outcome report.Outcome) (differences []string) {
	note := func(format string, args ...any) { differences = append(differences, fmt.Sprintf(format, args...)) }
	for _, f := range outcome.Findings {
		switch i := slices.IndexFunc(prediction.Findings, f.IsSame); {
		case i < 0:
			note("%s %s was not foreseen.", f.Code, f.Object)
		case prediction.Findings[i].Severity != f.Severity:
			note("%s %s has the severity %s, and was foreseen with %s.", f.Code, f.Object, f.Severity, prediction.Findings[i].Severity)
		}
	}
	for _, p := range prediction.Findings {
		// A latent fault shows only when a pod is next replaced.
		if p.Code != report.Latent && !slices.ContainsFunc(outcome.Findings, p.IsSame) {
			note("%s %s was foreseen, and was not seen.", p.Code, p.Object)
		}
	}
	for _, w := range outcome.Workloads {
		i := slices.IndexFunc(prediction.Workloads, func(p report.Workload) bool { return p.Object == w.Object })
		if i < 0 {
			continue
		}
		if p := prediction.Workloads[i]; p.ReadyLowest != w.ReadyLowest || p.ReadyAfter != w.ReadyAfter {
			note("%s had %d ready at its lowest and %d at the end; in the rehearsal, %d and %d.", w.Object, w.ReadyLowest, w.ReadyAfter, p.ReadyLowest, p.ReadyAfter)
		}
	}
	return differences
}

package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// operatorsTitle heads the workloads whose real programs ran.
const operatorsTitle = "Operators"

// withoutOperators returns the changes that operatorLines does not show.
func withoutOperators(r report.Report) []report.Change {
	return kube.Filter(r.Changes, func(c report.Change) bool {
		return !slices.ContainsFunc(r.Operators, func(o report.Operator) bool { return o.Object == c.By })
	})
}

// operatorLines says for each operator what ran, what it wrote, and which pods went because of that.
func operatorLines(r report.Report) []string {
	return textfmt.Each(r.Operators, func(o report.Operator) string {
		lines := []string{whatRan(o)}
		for _, action := range actions {
			var written []string
			for _, c := range r.Changes {
				if c.By == o.Object && c.Action == action {
					written = append(written, changeLine(report.Change{Object: c.Object, Fields: c.Fields}))
				}
			}
			if len(written) > 0 {
				lines = append(lines, fmt.Sprintf("It %s %s.", action, textfmt.Some(written, maxSubjects)))
			}
		}
		for _, stopped := range o.Stopped {
			verb := "removed"
			if stopped.Restarted {
				verb = "restarted"
			}
			pods := textfmt.Count(stopped.Pods, "pod")
			lines = append(lines, fmt.Sprintf("That %s %s of %s.", verb, pods, stopped.Object))
		}
		return strings.Join(lines, "\n")
	})
}

func whatRan(o report.Operator) string {
	program := strings.Join(o.Images, ", then ")
	switch {
	case o.Program != "":
		program = o.Program + " of this machine, with no sandbox"
	case program == "":
		return o.Object.String() + " could not be run."
	}
	return fmt.Sprintf("%s ran %s, and had up to %s for its own timers.", o.Object, program, o.Wait)
}

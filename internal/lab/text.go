package lab

import (
	"fmt"
	"time"

	"github.com/kubedry/kubedry/internal/textfmt"
)

const clockLayout = "2006-01-02 15:04:05 MST"

// String returns the status as kubedry lab status prints it.
func (s Status) String() string {
	if s.Problem != "" {
		return textfmt.Printable(s.Problem) + "\n"
	}
	api := s.Server
	if !s.Serving {
		api += " (down)"
	}
	nodes := textfmt.Count(s.Nodes, "node")
	pods := textfmt.Count(s.Pods, "pod")
	rows := [][]string{
		{"Cluster", fmt.Sprintf("%s from %s: %d of %s ready, %s", s.Version, s.Source, s.ReadyNodes, nodes, pods)},
		{"Clock", fmt.Sprintf("%s, at speed %v", s.Clock.Format(clockLayout), s.Speed)},
		{"API", api},
		{"Kubeconfig", s.Kubeconfig},
		{"Audit log", s.AuditLog},
	}
	for _, operator := range s.Operators {
		state := "runs in " + textfmt.Count(operator.Pods, "pod")
		if operator.Problem != "" {
			state = "is simulated. " + textfmt.OneLine(operator.Problem)
		} else if operator.Pods == 0 {
			state = "runs when such a workload has a pod"
		}
		rows = append(rows, []string{"Operator", operator.Name + " " + state})
	}
	return fmt.Sprintf("Lab %q is running.\n", s.Name) + textfmt.Columns("  ", rows)
}

// String returns the report as kubedry lab warp prints it.
func (w Warp) String() string {
	text := fmt.Sprintf("Warped %s, to %s.\n", w.Played, w.Clock.Format(clockLayout))
	if w.NewPods+w.GonePods+w.Restarts > 0 {
		created := textfmt.Count(w.NewPods, "pod")
		restarts := textfmt.Count(w.Restarts, "restart")
		text += fmt.Sprintf("%s created, %d removed, %s.\n", created, w.GonePods, restarts)
	} else if len(w.Timeline) == 0 {
		text += "Nothing happened.\n"
	}
	var moments, problems [][]string
	for _, m := range w.Timeline {
		moments = append(moments, []string{m.At.String(), m.Object.String(), m.Reason + ": " + m.Message})
	}
	for _, f := range w.Problems {
		problems = append(problems, []string{string(f.Code), f.Object.String() + ": " + f.Summary})
	}
	text += textfmt.Columns("  ", moments)
	if len(problems) > 0 {
		text += "Wrong now (kubedry why says more):\n" + textfmt.Columns("  ", problems)
	}
	return text
}

// String returns the requests as the table that kubedry lab audit prints.
func (all Requests) String() string {
	rows := [][]string{{"TIME", "USER", "VERB", "OBJECT", "CODE"}}
	for _, r := range all {
		if r.As != "" {
			r.User += " as " + r.As
		}
		if r.DryRun {
			r.Verb += " (dry run)"
		}
		rows = append(rows, []string{r.At.UTC().Format(time.TimeOnly), r.User, r.Verb, r.Object, fmt.Sprint(r.Code)})
	}
	return textfmt.Columns("", rows)
}

package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file has the sentences that every format shares.

// findingLine describes a finding in one line.
func findingLine(f report.Finding) string {
	if f.Mended {
		return fmt.Sprintf("%s %s: the change fixes this.", f.Code, f.Object)
	}
	return fmt.Sprintf("%s %s: %s", f.Code, f.Object, f.Summary)
}

// severityLabel returns the word that goes before a finding's code.
func severityLabel(f report.Finding) string {
	if f.Allowed {
		return "allowed"
	}
	return textfmt.Printable(string(f.Severity))
}

func assumptionLine(a report.Assumption) string {
	return a.Summary + ": " + textfmt.Some(a.Subjects, maxSubjects)
}

func blindSpotLine(b report.BlindSpot) string {
	line := b.Summary + " " + b.Cause
	if object := b.Object.String(); object != "" {
		line = object + ": " + line
	}
	line = strings.TrimSpace(line)
	if b.Allowed {
		line = "allowed " + line
	}
	return line
}

// blindSpotItem describes a blind spot. A second line says why it was accepted, or how it can be.
func blindSpotItem(b report.BlindSpot) string {
	line := blindSpotLine(b)
	switch {
	case b.Because != "":
		return line + "\nReason: " + b.Because
	case b.Decides() && !strings.Contains(line, "--allow "+string(report.BlindSpotCode)):
		return line + "\nTo accept this: --allow " + allowanceFor(b)
	}
	return line
}

// allowanceFor returns the narrowest value of --allow that covers a blind spot, quoted for a shell.
func allowanceFor(b report.BlindSpot) string {
	scoped := string(report.BlindSpotCode) + ":" + b.Object.Path()
	if _, err := report.ParseAllowance(scoped, nil); err != nil || strings.ContainsAny(scoped, `,"`) {
		return string(report.BlindSpotCode) // it has no object, or one whose name the flag cannot carry
	}
	return textfmt.ShellWord(scoped)
}

// changeLine names a changed object, and the first fields that changed.
func changeLine(c report.Change) string {
	line := c.Object.String()
	if len(c.Fields) > 0 {
		line += fmt.Sprintf(" (%s)", textfmt.Some(c.Fields, 2))
	}
	if !c.By.IsZero() {
		line += " by " + c.By.String()
	}
	return line
}

// sourceName names the cluster that a twin started as, with its version and size.
func sourceName(s report.Source) string {
	size := fmt.Sprintf("%s, %s", textfmt.Count(s.Nodes, "node"), textfmt.Count(s.Pods, "pod"))
	if s.PlayedOn != "" {
		size = "played as " + s.PlayedOn + ", " + size
	}
	if s.Version != "" {
		size = s.Version + ", " + size
	}
	place := textfmt.Place(s.Context, s.Server)
	switch {
	case s.Server == "":
		return fmt.Sprintf("%s (%s)", s.Name, size)
	case s.Name == cmp.Or(s.Context, s.Server):
		return fmt.Sprintf("%s (%s)", place, size)
	}
	return fmt.Sprintf("%s, a snapshot of %s from %s (%s)", s.Name, place, textfmt.Minute(s.Taken), size)
}

// rehearsalSummary says how long a rehearsal played, against which cluster, and how much of that.
func rehearsalSummary(r report.Report) string {
	summary := fmt.Sprintf("Played %s against %s", r.Played, sourceName(r.Source))
	switch {
	case r.Slice != nil:
		pods, nodes := textfmt.Count(r.Slice.Pods, "pod"), textfmt.Count(r.Slice.Nodes, "node")
		summary += fmt.Sprintf(", in a slice of %s on %s", pods, nodes)
	case r.WholeBecause != "":
		summary += ", as a whole because " + r.WholeBecause
	}
	return summary + "."
}

// diagnosisSummary says which cluster `kubedry why` looked at.
func diagnosisSummary(r report.Report) string { return "Looked at " + sourceName(r.Source) + "." }

// healthLabel returns the word for the verdict of `kubedry why`.
func healthLabel(v report.Verdict) string {
	if v == report.Safe {
		return "healthy"
	}
	return "problems"
}

// runsSummary says how the runs of a repeated rehearsal ended.
func runsSummary(r report.Runs) string {
	return fmt.Sprintf("The worst of %d runs: %d unsafe, %d unknown, %d safe.", r.Total(), r.Unsafe, r.Unknown, r.Safe)
}

// sweepTitle returns a sweep's command, without its flags.
func sweepTitle(s report.Sweep) string {
	if s.Shard != "" {
		return "sweep " + s.Sweep + ", shard " + s.Shard
	}
	return "sweep " + s.Sweep
}

// sweepSummary says what a sweep tried, or how far an upgrade gets.
func sweepSummary(s report.Sweep) string {
	source := sourceName(s.Source)
	if len(s.Turns) == 0 {
		return fmt.Sprintf("Tried %d of %d, each from the same state, against %s.",
			len(s.Trials), len(s.Targets), source)
	}
	done := 0
	for _, turn := range s.Turns {
		if turn.Done {
			done += len(turn.Nodes)
		}
	}
	last := s.Turns[len(s.Turns)-1]
	allNodes := textfmt.Count(len(s.Targets), "node")
	if done == len(s.Targets) {
		return fmt.Sprintf("It takes %s for the %s of %s.", last.At+last.Took, allNodes, source)
	}
	return fmt.Sprintf("It gets no further than %s, after %s and %d of the %s of %s.",
		strings.Join(last.Nodes, ", "), last.At, done, allNodes, source)
}

// StateLabel returns the state of a shipped change as it is written in a sentence.
func StateLabel(s report.State) string { return strings.ReplaceAll(string(s), "-", " ") }

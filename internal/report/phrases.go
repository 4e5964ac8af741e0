package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// What the results say of themselves, in any format.

// mostSubjects is how many of an assumption's are named.
const mostSubjects = 3

// Minute is how a moment is written.
func Minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

// Line is a finding in short.
func (f Finding) Line() string {
	if f.Mended {
		return fmt.Sprintf("%s %s: the change mends this.", f.Code, f.Object)
	}
	return fmt.Sprintf("%s %s: %s", f.Code, f.Object, f.Summary)
}

func (a Assumption) String() string { return a.Summary + ": " + Some(a.Subjects, mostSubjects) }

func (b BlindSpot) String() string {
	return strings.TrimSpace(strings.TrimPrefix(b.Object.String()+": ", ": ") + b.Summary + " " + b.Cause)
}

// Summary says what was played.
func (r Report) Summary() string { return fmt.Sprintf("Played %s against %s.", r.Played, r.Source) }

func (s Source) String() string {
	size := fmt.Sprintf("%s, %s", Count(s.Nodes, "node"), Count(s.Pods, "pod"))
	if s.PlayedOn != "" {
		size = "played as " + s.PlayedOn + ", " + size
	}
	size = strings.TrimPrefix(s.Version+", "+size, ", ")
	switch {
	case s.Server == "":
		return fmt.Sprintf("%s (%s)", s.Name, size)
	case s.Name == cmp.Or(s.Context, s.Server):
		return fmt.Sprintf("%s (%s)", Place(s.Context, s.Server), size)
	}
	return fmt.Sprintf("%s, a snapshot of %s from %s (%s)", s.Name, Place(s.Context, s.Server), Minute(s.Taken), size)
}

// Place names a cluster by its kubeconfig context, if it has one, and its server.
func Place(context, server string) string {
	if context == "" {
		return server
	}
	return fmt.Sprintf("context %s at %s", context, server)
}

// Health is the word for a diagnosis's verdict.
func (v Verdict) Health() string {
	if v == Safe {
		return "healthy"
	}
	return "problems"
}

// Mark is the word that goes before its code.
func (f Finding) Mark() string {
	if f.Allowed {
		return "allowed"
	}
	return Printable(string(f.Severity))
}

func (c Change) String() string {
	if len(c.Fields) == 0 {
		return c.Object.String()
	}
	return fmt.Sprintf("%s (%s)", c.Object, Some(c.Fields, 2))
}

// History is the records of some shipments.
type History []Shipment

func (all History) String() string {
	if len(all) == 0 {
		return "No change has been shipped from here.\n"
	}
	rows := [][]string{{"ID", "STARTED", "STATE", "CONTEXT", "USER", "COMMAND"}}
	for _, s := range all {
		rows = append(rows, []string{s.ID, Minute(s.Started), string(s.State), s.Where.Context, s.Who.User, s.Command})
	}
	return Columns("", rows)
}

package render

import (
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// History is a list of shipped changes. Its String method returns the table that `kubedry history` prints.
type History []report.Shipment

func (h History) String() string {
	if len(h) == 0 {
		return "No change has been shipped from here.\n"
	}
	rows := [][]string{{"ID", "STARTED", "STATE", "CONTEXT", "USER", "COMMAND"}}
	for _, s := range h {
		started := textfmt.Minute(s.Started)
		rows = append(rows, []string{s.ID, started, string(s.State), s.Where.Context, s.Who.User, s.Command})
	}
	return textfmt.Columns("", rows)
}

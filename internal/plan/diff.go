package plan

import (
	"github.com/kubedry/kubedry/internal/change"
)

// Diff returns the edit as a unified diff of YAML, in which a Secret has no values.
func (e Edit) Diff() string {
	return change.Diff(e.Content(e.Before), e.Content(e.After), e.Is("Secret"))
}

// Clean makes a message about the edit fit to show.
func (e Edit) Clean(message string) string {
	if !e.Is("Secret") {
		return message
	}
	return change.MaskerOf(e.Content(e.Before), e.Content(e.After))(message)
}

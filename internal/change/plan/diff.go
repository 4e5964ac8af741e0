package plan

import (
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
)

// Diff returns the edit as a unified diff of YAML, in which credentials are masked.
func (e Edit) Diff() string {
	return change.Diff(e.Content(e.Before), e.Content(e.After), e.Is(kube.KindSecret))
}

// Clean makes a message about the edit fit to show.
func (e Edit) Clean(message string) string {
	before, after := e.Content(e.Before), e.Content(e.After)
	if e.Is(kube.KindSecret) {
		return change.MaskerOf(before, after)(message)
	}
	var known credential.Known
	known.Add(credential.Distinctive(before)...)
	known.Add(credential.Distinctive(after)...)
	return known.Mask(message)
}

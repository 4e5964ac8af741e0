package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Edit is what a step does to one object. Its JSON form is part of the undo file.
type Edit struct {
	Target
	// Before is nil if the object is created, and After is nil if it is deleted.
	Before *unstructured.Unstructured `json:"before"`
	After  *unstructured.Unstructured `json:"after"`
	// Manager is the field manager that makes the edit.
	Manager string `json:"manager,omitempty"`
}

// Action says whether the edit creates, deletes or updates its object.
func (e Edit) Action() report.Action {
	switch {
	case e.Before == nil:
		return report.Created
	case e.After == nil:
		return report.Deleted
	}
	return report.Updated
}

// Fields returns the paths that an update changes. It returns nil for a creation or a deletion.
func (e Edit) Fields() []string {
	if e.Action() != report.Updated {
		return nil
	}
	return e.Differences(e.Before, e.After)
}

// Diff returns the edit as a unified diff of YAML, in which credentials are masked.
func (e Edit) Diff() string {
	return change.Diff(e.Content(e.Before), e.Content(e.After), e.Is(kube.KindSecret))
}

// MaskCredentials masks the credentials of the edit's object in a message, such as the server's refusal of the edit.
func (e Edit) MaskCredentials(message string) string {
	before, after := e.Content(e.Before), e.Content(e.After)
	if e.Is(kube.KindSecret) {
		return change.MaskerOf(before, after)(message)
	}
	var known credential.Known
	known.Add(credential.Distinctive(before)...)
	known.Add(credential.Distinctive(after)...)
	return known.Mask(message)
}

// Package plan is a change as the very requests that make it. A Draft learns them from a
// dry run on the real cluster; a Run sends them, first to a twin and then for real.
package plan

import (
	"net/http"
	"net/url"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Plan is what will be sent, in order.
type Plan struct {
	// Intent is that of the command or the undo that the steps carry out.
	Intent change.Intent
	// Command is the whole line, with the values of Secrets masked.
	Command string
	Steps   []Step
	// Drain, if set, is the line whose nodes are drained once the steps have cordoned them.
	Drain *kubectl.Line
	// Tidy has the pods removed that would outlast the steps: dead ones, and those that hold up a StatefulSet.
	Tidy bool
}

// Target is an object, or a subresource of one. Its JSON form is part of the undo file.
type Target struct {
	Object      kube.Ref `json:"object"`
	Group       string   `json:"group,omitempty"`
	Version     string   `json:"version"`
	Resource    string   `json:"resource"`
	Subresource string   `json:"subresource,omitempty"`
}

// TargetOf names an object of a type.
func TargetOf(t snapshot.Type, o metav1.Object) Target {
	return Target{Object: t.GroupKind().Of(o), Group: t.Group, Version: t.Version, Resource: t.Resource}
}

// FillGroup gives the target's object the API group of its resource. Stored targets may have only the latter.
func (t *Target) FillGroup() { t.Object.Group = t.Group }

// GroupResource returns the target's resource.
func (t Target) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: t.Group, Resource: t.Resource}
}

// Is reports whether the target is of one of those kinds.
func (t Target) Is(kinds ...kube.Kind) bool { return t.Object.Is(kinds...) }

func (t Target) collection() string {
	return snapshot.Type{Group: t.Group, Version: t.Version, Resource: t.Resource}.Path(t.Object.Namespace)
}

func (t Target) path() string { return path.Join(t.collection(), t.Object.Name, t.Subresource) }

// Edit is what a step does to one object. Its JSON form is part of the undo file.
type Edit struct {
	Target
	// Before is nil if the object is created, and After if it is deleted.
	Before *unstructured.Unstructured `json:"before"`
	After  *unstructured.Unstructured `json:"after"`
	// Manager is the field manager that writes it.
	Manager string `json:"manager,omitempty"`
}

// Action says what the edit does.
func (e Edit) Action() report.Action {
	switch {
	case e.Before == nil:
		return report.Created
	case e.After == nil:
		return report.Deleted
	}
	return report.Updated
}

// Step is one request. Its edit is as the dry run foretold.
type Step struct {
	Edit
	Method, ContentType string
	Query               url.Values
	Body                []byte
	// Unchecked is set if the dry run could not get through, for want of what an earlier step makes.
	Unchecked bool
	// Selector is the label selector by which the command chose the object, if it did.
	Selector string
	// NamesVersion is set if the user gave the object's resourceVersion, so that any write since makes the step stale.
	NamesVersion bool
	// Handover is set if the request itself writes managedFields, as kubectl's does on moving to server-side apply.
	Handover *Handover
	// Owners, if any, become the object's managedFields afterwards.
	Owners []metav1.ManagedFieldsEntry
}

// Verb returns the step's, as RBAC knows it.
func (s Step) Verb() string {
	return map[string]string{http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}[s.Method]
}

// Repeats returns the objects that are updated more than once. Only the first update is foretold in full.
func (p Plan) Repeats() (repeated []string) {
	updated := map[Target]int{}
	for _, s := range p.Steps {
		if s.Action() == report.Updated {
			if updated[s.Target]++; updated[s.Target] == 2 {
				repeated = append(repeated, s.Object.String())
			}
		}
	}
	return repeated
}

// Edits returns what the steps do, less those that touch nothing but bookkeeping.
func (p Plan) Edits() []Edit {
	var edits []Edit
	for _, s := range p.Steps {
		again := slices.ContainsFunc(edits, func(e Edit) bool { return e.Target == s.Target && e.After != nil && s.After != nil })
		if !again && (s.Action() != report.Updated || len(s.Fields()) > 0) {
			edits = append(edits, s.Edit)
		}
	}
	return edits
}

package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Plan is the requests that will be sent, in order.
type Plan struct {
	// Intent is that of the command or the undo that the steps carry out.
	Intent change.Intent
	// Command is the whole command line, with the values of Secrets masked.
	Command string
	Steps   []Step
	// Drain, if set, is the kubectl command whose nodes are drained once the steps have cordoned them.
	Drain *kubectl.Line
	// RemoveStuckPods asks to delete, after the steps, the broken pods that no controller would soon replace.
	RemoveStuckPods bool
	// AlsoReverted has objects that Helm has reverted. Their stuck pods are deleted too.
	AlsoReverted []kube.Ref
}

// Edits returns what the steps do. It leaves out an update that changes no field, and a second write to an object.
func (p Plan) Edits() []Edit {
	var edits []Edit
	for _, s := range p.Steps {
		writtenBefore := slices.ContainsFunc(edits, func(e Edit) bool { return e.Target == s.Target && e.After != nil })
		if writtenBefore && s.After != nil {
			continue
		}
		if s.Action() != report.Updated || len(s.Fields()) > 0 {
			edits = append(edits, s.Edit)
		}
	}
	return edits
}

// UpdatedTwice returns the objects that more than one step updates. A dry run predicts only the first update in full.
func (p Plan) UpdatedTwice() []kube.Ref {
	var objects []kube.Ref
	updates := map[Target]int{}
	for _, s := range p.Steps {
		if s.Action() != report.Updated {
			continue
		}
		updates[s.Target]++
		if updates[s.Target] == 2 {
			objects = append(objects, s.Object)
		}
	}
	return objects
}

// Namespaces returns the namespaces that the steps write or write in, sorted.
func (p Plan) Namespaces() []string {
	namespaces := sets.New[string]()
	for _, s := range p.Steps {
		namespaces.Insert(s.Object.Namespace)
		if s.Is(kube.KindNamespace) {
			namespaces.Insert(s.Object.Name)
		}
	}
	return sets.List(namespaces.Delete(""))
}

// isFirstOnTarget reports whether no earlier step has the same target as that step.
func (p Plan) isFirstOnTarget(step int) bool {
	return !slices.ContainsFunc(p.Steps[:step], func(s Step) bool { return s.Target == p.Steps[step].Target })
}

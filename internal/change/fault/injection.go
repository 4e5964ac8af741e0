package fault

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// Injection is a fault with its objects, and with all that it takes to undo the fault.
// Its JSON form is part of a drill's stored state.
type Injection struct {
	Fault   Fault    `json:"fault"`
	Scope   Scope    `json:"scope"`
	Backups []Backup `json:"backups,omitempty"`
	// FirstFailed has the checks that failed when the symptoms first showed.
	FirstFailed []Check `json:"firstFailed,omitempty"`
}

// Targets returns the objects that have the role of target. There is at least one.
func (in *Injection) Targets() []Match { return in.Scope.Roles[targetRole] }

// ObjectsOf returns the objects that a check tests.
func (in *Injection) ObjectsOf(check Check) []Match {
	return in.Scope.Roles[cmp.Or(check.Object, targetRole)]
}

// FillGroups completes an injection that was read from a file. A stored object may have its API group only beside
// its resource, and would then be taken for an object of an unknown kind, which passes the test "ready".
func (in *Injection) FillGroups() {
	for _, matches := range in.Scope.Roles {
		for i := range matches {
			matches[i].FillGroup()
		}
	}
	for _, backup := range in.Backups {
		if backup.Edit != nil {
			backup.Edit.FillGroup()
		}
	}
}

// Match is an object that has a role in a fault.
type Match struct {
	plan.Target
	// Original is the object as it was before the fault.
	Original *unstructured.Unstructured `json:"was"`
}

// everything is the Match that stands for the whole cluster.
var everything = Match{}

// namespace returns the namespace that the object is in, or its own name if it is a Namespace.
func (m Match) namespace() string {
	if m.Is(kube.KindNamespace) {
		return m.Object.Name
	}
	return m.Object.Namespace
}

// Package change records what a command asked of the API server. Judging
// fairly needs that: what was asked for is no finding.
package change

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Request is one request about an object or a list.
type Request struct {
	Verb        string
	Resource    schema.GroupResource
	Subresource string
	Object      kube.Ref
	// Selector is the label selector of a list.
	Selector string
	// Action is what the request did; empty for reads, refusals and writes that changed nothing.
	Action report.Action
	// Fields has the paths that an update changed.
	Fields []string
	// SetsReplicas is set if the request itself gave a number of replicas.
	SetsReplicas bool
	// Refusal is the server's answer if that was an error.
	Refusal *metav1.Status

	// before and after are the object, in JSON, around a creation or an update. clean makes their text fit to show.
	before, after []byte
	clean         func(string) string
}

// Undo is the verb of a command that takes another back, and Fault that of a what-if.
const (
	Undo  = "undo"
	Fault = "what-if"
)

// Record is what is known of a command.
type Record struct {
	// Verb is kubectl's, such as apply or drain. It is empty if Program, the name of another, is set.
	Verb, Program string
	Requests      []Request
	// Prunes is set if the command deletes objects for not being named.
	Prunes bool
	// Running is set if the command had not ended.
	Running bool
	// Halted has the nodes that were switched off or rebooted, and Struck those that a fault broke in another way.
	Halted, Struck []string
	// Awaits says, by workload, what a drain that waits for replacements is waiting for.
	Awaits map[kube.Ref]string
	// Ended is when a program was seen to have ended.
	Ended time.Time
	// Failure is the command's error message, if it failed.
	Failure string
}

func (r Record) any(object kube.Ref, match func(Request) bool) bool {
	return slices.ContainsFunc(r.Requests, func(q Request) bool { return q.Object == object && match(q) })
}

// Wrote reports whether the command changed object in any way.
func (r Record) Wrote(object kube.Ref) bool {
	return r.any(object, func(q Request) bool { return q.Action != "" })
}

// Did reports whether the command did action to object.
func (r Record) Did(action report.Action, object kube.Ref) bool {
	return r.any(object, func(q Request) bool { return q.Action == action })
}

// AskedToDelete reports whether object's deletion was the command's purpose,
// and not its means: a drain moves pods, a prune names only what stays, and a
// forced replacement is meant to bring the object back.
func (r Record) AskedToDelete(object kube.Ref) bool {
	return (r.Verb == "delete" || (r.Program != "" || r.Verb == Undo || r.Verb == Fault) && !r.Did(report.Created, object)) && r.Did(report.Deleted, object)
}

// Name is what to call the command.
func (r Record) Name() string {
	switch r.Verb {
	case Undo:
		return "the undo"
	case Fault:
		return "the fault"
	}
	return cmp.Or(r.Program, "kubectl "+r.Verb)
}

// TookDown reports whether the loss of a node was asked for.
func (r Record) TookDown(node string) bool {
	return slices.Contains(r.Halted, node) || slices.Contains(r.Struck, node)
}

// ChoseReplicas reports whether the command gave object its number of replicas.
func (r Record) ChoseReplicas(object kube.Ref) bool {
	return r.any(object, func(q Request) bool { return q.SetsReplicas && q.Refusal == nil })
}

// Changes lists what was written, once per object and action.
func (r Record) Changes() []report.Change {
	var changes []report.Change
	for _, q := range r.Requests {
		if q.Action == "" {
			continue
		}
		if i := slices.IndexFunc(changes, func(c report.Change) bool { return c.Object == q.Object && c.Action == q.Action }); i >= 0 {
			changes[i].Fields = slices.Compact(slices.Sorted(slices.Values(slices.Concat(changes[i].Fields, q.Fields))))
		} else {
			changes = append(changes, report.Change{Object: q.Object, Action: q.Action, Fields: q.Fields})
		}
	}
	return changes
}

// Blocker is one reason why a drain does not finish: either kubectl's refusal,
// which has a Flag that overrides it, or a Pod that does not leave.
type Blocker struct {
	// Message is kubectl's or the API server's. A pod that was evicted and lingers has none.
	Message string
	Flag    string
	Pod     kube.Ref
}

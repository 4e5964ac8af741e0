package change

import (
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Record is what a change, or a sequence of changes, was asked to do and has done so far.
// Make one with NewRecord or Join. The zero Record is that of no change at all.
//
// Each change of a sequence keeps its own intent, and the methods that ask about an object or a node answer
// by the intent of the change that touched it. They take constant time. A Record can be written as JSON and
// read back, and its JSON form holds no credential.
type Record struct {
	// Status is that of the last change that was begun. A sequence stops at its first failure.
	Status

	parts    []part
	requests []Request
	objects  map[kube.Ref]objectSummary
	nodes    map[string]nodeSummary
}

// Status says whether a change has ended, and how.
type Status struct {
	// Running is set if the change had not ended.
	Running bool `json:"running,omitempty"`
	// Failure is the change's error message, if it failed.
	Failure string `json:"failure,omitempty"`
	// Ended is when a program was seen to have ended. Other changes leave it zero.
	Ended time.Time `json:"ended,omitzero"`
	// Awaits has the workloads that a drain is waiting for, in order.
	Awaits []Wait `json:"awaits,omitempty"`
	// FailedSyncs has the apps that a change from Git could not apply. Each fails by itself, so Failure stays empty.
	FailedSyncs []FailedSync `json:"failedSyncs,omitempty"`
}

// FailedSync is the failure of one Application, Kustomization, release or path.
type FailedSync struct {
	App     kube.Ref `json:"app"`
	Message string   `json:"message"`
	// Refused has objects that the API server has refused at some time, if Message may have that in other words.
	Refused []kube.Ref `json:"refused,omitempty"`
	// WaitedFor has the objects that it gave up waiting for.
	WaitedFor []kube.Ref `json:"waitedFor,omitempty"`
	// HoldsUp has the apps that cannot go on without it.
	HoldsUp []kube.Ref `json:"holdsUp,omitempty"`
	// InBaseToo is set if the twin was given the app's base revision, and that failed in the same way.
	InBaseToo bool `json:"inBaseToo,omitempty"`
}

// Wait is a workload whose pods must be ready before a drain goes on.
type Wait struct {
	Workload kube.Ref `json:"workload"`
	// Message says what the drain waits for.
	Message string `json:"message"`
}

// part is one change of a sequence.
type part struct {
	intent   Intent
	requests []Request
}

// objectSummary is what all requests together did to one object.
type objectSummary struct {
	actions                               []report.Action
	choseReplicas, askedToDelete, drained bool
	deletedByPod                          bool
}

// nodeSummary is how a node was taken down.
type nodeSummary struct{ poweredOff, rebooted bool }

// NewRecord returns the record of one change that has ended without a failure. The caller sets any other Status.
func NewRecord(intent Intent, requests ...Request) Record {
	return recordOf([]part{{intent: intent, requests: requests}})
}

// Join returns the record of changes that were made one after another. Its Status is that of the last.
func Join(records ...Record) Record {
	var parts []part
	var status Status
	for _, record := range records {
		parts = append(parts, record.parts...)
		status = record.Status
	}
	joined := recordOf(parts)
	joined.Status = status
	return joined
}

func recordOf(parts []part) Record {
	r := Record{parts: parts, objects: map[kube.Ref]objectSummary{}, nodes: map[string]nodeSummary{}}
	for _, p := range parts {
		r.requests = append(r.requests, p.requests...)
		r.summarizeObjects(p)
		r.summarizeNodes(p.intent)
	}
	return r
}

func (r *Record) summarizeObjects(p part) {
	created := map[kube.Ref]bool{}
	for _, q := range p.requests {
		if q.Action == report.Created {
			created[q.Object] = true
		}
	}
	for _, q := range p.requests {
		summary := r.objects[q.Object]
		if q.SetsReplicas && q.Refusal == nil {
			summary.choseReplicas = true
		}
		if q.Action != "" && !slices.Contains(summary.actions, q.Action) {
			summary.actions = append(summary.actions, q.Action)
		}
		if q.Action != "" && p.intent.Drains() {
			summary.drained = true
		}
		if q.Action != "" {
			summary.deletedByPod = q.Action == report.Deleted && p.intent.InPods
		}
		switch q.Action {
		case report.Created: // whatever an earlier change wanted, the object is meant to exist
			summary.askedToDelete = false
		case report.Deleted:
			asked := p.intent.Removal == RemovalAsked || p.intent.Prunes()
			summary.askedToDelete = asked && !created[q.Object]
		}
		r.objects[q.Object] = summary
	}
}

func (r *Record) summarizeNodes(intent Intent) {
	for _, name := range slices.Concat(intent.PowersOff, intent.Reboots, intent.Breaks) {
		node := r.nodes[name]
		node.poweredOff = node.poweredOff || slices.Contains(intent.PowersOff, name)
		node.rebooted = node.rebooted || slices.Contains(intent.Reboots, name)
		r.nodes[name] = node
	}
}

// Intent returns the intent of the last change that was begun, which is the one that Status speaks of.
func (r Record) Intent() Intent { return r.last().intent }

// LastRequests returns the requests of the last change that was begun. Only they can explain a Failure.
func (r Record) LastRequests() []Request { return r.last().requests }

func (r Record) last() part {
	for _, p := range slices.Backward(r.parts) {
		if !p.intent.InPods {
			return p
		}
	}
	return part{}
}

// Requests returns all requests in order. The caller must not alter them.
func (r Record) Requests() []Request { return r.requests }

// Wrote reports whether object was changed in any way.
func (r Record) Wrote(object kube.Ref) bool { return len(r.objects[object].actions) > 0 }

// Did reports whether action was done to object.
func (r Record) Did(action report.Action, object kube.Ref) bool {
	return slices.Contains(r.objects[object].actions, action)
}

// DeletedByPod reports whether the last write to object was its deletion by the kubectl of a pod.
func (r Record) DeletedByPod(object kube.Ref) bool { return r.objects[object].deletedByPod }

// AskedToDelete reports whether the deletion of object was a change's purpose, and not its means: a drain moves
// pods, and a replacement is meant to bring the object back. What a prune or a chart leaves out is meant to go.
func (r Record) AskedToDelete(object kube.Ref) bool { return r.objects[object].askedToDelete }

// Drained reports whether a drain wrote object: a pod that it evicted or deleted, or a node that it cordoned.
func (r Record) Drained(object kube.Ref) bool { return r.objects[object].drained }

// ChoseReplicas reports whether a request gave object its number of replicas.
func (r Record) ChoseReplicas(object kube.Ref) bool { return r.objects[object].choseReplicas }

// PoweredOff reports whether a change switched a node off and left it off.
func (r Record) PoweredOff(node string) bool { return r.nodes[node].poweredOff }

// Rebooted reports whether a change drained a node and restarted it.
func (r Record) Rebooted(node string) bool { return r.nodes[node].rebooted }

// TookDown reports whether the loss of a node was asked for: it was powered off, rebooted or broken.
func (r Record) TookDown(node string) bool {
	_, found := r.nodes[node]
	return found
}

// TookDownNodes reports whether the loss of any node was asked for.
func (r Record) TookDownNodes() bool { return len(r.nodes) > 0 }

// Changes lists what was written, once for each object and action, in the order of the first write.
func (r Record) Changes() []report.Change {
	type write struct {
		object kube.Ref
		action report.Action
	}
	var changes []report.Change
	position := map[write]int{}
	for _, q := range r.requests {
		if q.Action == "" {
			continue
		}
		key := write{q.Object, q.Action}
		if i, repeated := position[key]; repeated {
			changes[i].Fields = sortedUnion(changes[i].Fields, q.Fields)
			continue
		}
		position[key] = len(changes)
		changes = append(changes, report.Change{Object: q.Object, Action: q.Action, Fields: q.Fields, By: q.By})
	}
	return changes
}

func sortedUnion(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

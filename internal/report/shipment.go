package report

import (
	"time"

	"github.com/kubedry/kubedry/internal/kube"
)

// ShipmentFormat is the version of the change record that this release writes.
const ShipmentFormat = 1

// Shipment is the record of a change to a real cluster. Its credentials are masked when it is stored or shown.
type Shipment struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Format     int    `json:"format"`
	ID         string `json:"id"`
	State      State  `json:"state"`
	// Reason says why the change is in that state, and Advice what a person should do about it.
	Reason string `json:"reason,omitempty"`
	Advice string `json:"advice,omitempty"`
	// Undoes and UndoneBy are the IDs of other changes.
	Undoes   string `json:"undoes,omitempty"`
	UndoneBy string `json:"undoneBy,omitempty"`

	Command string    `json:"command"`
	Started time.Time `json:"started"`
	Who     Who       `json:"who"`
	Where   Where     `json:"where"`
	// Chain has each step as it was begun.
	Chain []Link `json:"chain"`

	Diff []Difference `json:"diff"`
	// Notes has the server's warnings, and what could not be checked or watched.
	Notes []string `json:"notes,omitempty"`
	// Losses says what an undo cannot bring back.
	Losses     []string `json:"losses,omitempty"`
	Prediction *Report  `json:"prediction,omitempty"`
	Outcome    *Outcome `json:"outcome,omitempty"`
	// Surprises says where the two differed.
	Surprises []string `json:"surprises,omitempty"`
	// RolledBack has what was written to take the change back unaided.
	RolledBack []Change `json:"rolledBack,omitempty"`
	// Left has what a rollback or an undo could not take back.
	Left []Leftover `json:"left,omitempty"`
}

// Leftover is a piece of a change that is still in place.
type Leftover struct {
	Object kube.Ref `json:"object"`
	// Field is set if only that much of the object is left, such as spec.replicas.
	Field  string `json:"field,omitempty"`
	Reason string `json:"reason"`
}

// State is how far a change has come.
type State string

// The states. Running is never stored: it is an unfinished change whose process is still there.
const (
	Running     State = "running"
	Unfinished  State = "unfinished"
	Stopped     State = "stopped"
	Shipped     State = "shipped"
	Unsettled   State = "unsettled"
	RolledBack  State = "rolled-back"
	NeedsPerson State = "needs-a-person"
	Undone      State = "undone"
)

// Who is the user that the server saw, and the account that ran kubedry.
type Who struct {
	User    string   `json:"user"`
	Groups  []string `json:"groups,omitempty"`
	Account string   `json:"account,omitempty"`
}

// Where is a cluster.
type Where struct {
	Context string `json:"context"`
	Server  string `json:"server"`
	// UID is that of Namespace: kube-system, or for a user who may not read that, one that the change is in.
	Namespace string `json:"namespace,omitempty"`
	UID       string `json:"uid,omitempty"`
	// Version is the server's, and Client that of the kubectl in kubedry.
	Version string   `json:"version,omitempty"`
	Client  string   `json:"client"`
	Skew    []string `json:"skew,omitempty"`
}

// Link is a step of the chain: target, check, rehearse, confirm, write, watch, roll-back or verify.
type Link struct {
	Step string    `json:"step"`
	At   time.Time `json:"at"`
	Note string    `json:"note,omitempty"`
}

// Difference is what is to become of one object.
type Difference struct {
	Change
	// UID is the object's, if it exists.
	UID string `json:"uid,omitempty"`
	// Text is a unified diff.
	Text string `json:"text,omitempty"`
	// GoesWith has what a deletion, or the scale-down of a StatefulSet, takes along.
	GoesWith []kube.Ref `json:"goesWith,omitempty"`
	// TakesOver says which fields pass from which other field managers.
	TakesOver []string `json:"takesOver,omitempty"`
}

// Outcome is what really happened, up to any rollback.
type Outcome struct {
	Watched Duration `json:"watched"`
	Changes []Change `json:"changes"`
	// Findings trace to the change. Unrelated ones came meanwhile, and do not.
	Findings  []Finding  `json:"findings"`
	Unrelated []Finding  `json:"unrelated,omitempty"`
	Workloads []Workload `json:"workloads"`
	Timeline  []Moment   `json:"timeline"`
	Chart     Chart      `json:"chart,omitzero"`
}

// Complete returns s as it is stored and shown, with every list present.
func (s Shipment) Complete() Shipment {
	s.APIVersion, s.Kind, s.Format = APIVersion, "Change", ShipmentFormat
	if s.Chain, s.Diff = present(s.Chain), present(s.Diff); s.Prediction != nil {
		s.Prediction = new(s.Prediction.Complete())
	}
	if s.Outcome != nil {
		o := *s.Outcome
		o.Changes, o.Workloads, o.Timeline = present(o.Changes), present(o.Workloads), present(o.Timeline)
		o.Findings, o.Unrelated = withEvidence(o.Findings), withEvidence(o.Unrelated)
		s.Outcome = &o
	}
	return s
}

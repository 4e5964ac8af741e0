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
	// Reason says why the change is in that state, and Advice what the user should do about it.
	Reason string `json:"reason,omitempty"`
	Advice string `json:"advice,omitempty"`
	// Undoes is the ID of the change that this one undoes.
	Undoes string `json:"undoes,omitempty"`
	// UndoneBy is the ID of the change that undid this one.
	UndoneBy string `json:"undoneBy,omitempty"`

	Command string    `json:"command"`
	Started time.Time `json:"started"`
	Who     Who       `json:"who"`
	Where   Where     `json:"where"`
	// Chain has the steps that were begun, in order.
	Chain []Link `json:"chain"`

	// Release is set if Helm makes the change.
	Release *Release     `json:"release,omitempty"`
	Diff    []Difference `json:"diff"`
	// Notes has the server's warnings, and what could not be checked or watched.
	Notes []string `json:"notes,omitempty"`
	// Losses says what an undo cannot bring back.
	Losses     []string `json:"losses,omitempty"`
	Prediction *Report  `json:"prediction,omitempty"`
	Outcome    *Outcome `json:"outcome,omitempty"`
	// Surprises says where the outcome differed from the prediction.
	Surprises []string `json:"surprises,omitempty"`
	// RolledBack has what the automatic rollback wrote.
	RolledBack []Change `json:"rolledBack,omitempty"`
	// Left has what a rollback or an undo could not take back.
	Left []Leftover `json:"left,omitempty"`
}

// Release is the Helm release that a change is made to.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Chart is the chart's name and version.
	Chart string `json:"chart,omitempty"`
	// From is the latest revision before the change. A first install has none.
	From int `json:"from,omitempty"`
	// To is the revision that the change makes. An uninstall has none.
	To int `json:"to,omitempty"`
}

// Leftover is a piece of a change that is still in place.
type Leftover struct {
	Object kube.Ref `json:"object"`
	// Field is set if only the change to one field is left, such as spec.replicas.
	Field  string `json:"field,omitempty"`
	Reason string `json:"reason"`
}

// State is how far a change has come.
type State string

// These are the states. Running is never stored: it is shown for an unfinished change whose process is still alive.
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

// Where identifies the cluster that a change was made in.
type Where struct {
	Context string `json:"context"`
	Server  string `json:"server"`
	// Namespace is kube-system. For a user who may not read that, it is a namespace that the change writes to.
	Namespace string `json:"namespace,omitempty"`
	// UID is the UID of Namespace. It tells the cluster from another one at the same address.
	UID string `json:"uid,omitempty"`
	// Version is the server's version, and Client is the version of the kubectl in kubedry.
	Version string   `json:"version,omitempty"`
	Client  string   `json:"client"`
	Skew    []string `json:"skew,omitempty"`
}

// Link is one step of shipping a change: target, check, rehearse, confirm, write, watch, roll-back or verify.
type Link struct {
	Step string    `json:"step"`
	At   time.Time `json:"at"`
	Note string    `json:"note,omitempty"`
}

// Difference says what a change does to one object.
type Difference struct {
	Change
	// UID is the object's UID, if the object exists already.
	UID string `json:"uid,omitempty"`
	// Text is a unified diff.
	Text string `json:"text,omitempty"`
	// GoesWith has the other objects that a deletion, or the scale-down of a StatefulSet, deletes.
	GoesWith []kube.Ref `json:"goesWith,omitempty"`
	// TakesOver says which fields the change takes from other field managers.
	TakesOver []string `json:"takesOver,omitempty"`
}

// Outcome is what really happened, up to any rollback.
type Outcome struct {
	Watched Duration `json:"watched"`
	Changes []Change `json:"changes"`
	// Findings has the findings that were traced to the change.
	Findings []Finding `json:"findings"`
	// Unrelated has the findings that appeared meanwhile, and were not traced to the change.
	Unrelated []Finding  `json:"unrelated,omitempty"`
	Workloads []Workload `json:"workloads"`
	Timeline  []Moment   `json:"timeline"`
	Chart     Chart      `json:"chart,omitzero"`
	// Dependencies is the part of the dependency graph that the change affects.
	Dependencies []Dependency `json:"dependencies,omitempty"`
}

// Complete returns s as it is written in JSON: with its apiVersion, kind and format, and with [] for each empty list.
func (s Shipment) Complete() Shipment {
	s.APIVersion = APIVersion
	s.Kind = "Change"
	s.Format = ShipmentFormat
	s.Chain = nonNil(s.Chain)
	s.Diff = nonNil(s.Diff)
	if s.Prediction != nil {
		s.Prediction = new(s.Prediction.Complete())
	}
	if s.Outcome != nil {
		s.Outcome = new(s.Outcome.complete())
	}
	return s
}

func (o Outcome) complete() Outcome {
	o.Changes = nonNil(o.Changes)
	o.Findings = completeFindings(o.Findings)
	o.Unrelated = completeFindings(o.Unrelated)
	o.Workloads = nonNil(o.Workloads)
	o.Timeline = nonNil(o.Timeline)
	return o
}

package drill

import (
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/report"
)

// Phase says whether a drill is running, or how it has ended.
type Phase string

// The phases of a drill.
const (
	Running Phase = "running"
	Passed  Phase = "passed"
	GivenUp Phase = "given-up"
	// Abandoned is the phase of a Result whose drill was neither passed nor given up.
	Abandoned Phase = "abandoned"
)

// View is what a command shows of a drill. It names no fault while the drill is running.
// Its JSON form is a public contract.
type View struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	ID         string `json:"id"`
	Phase      Phase  `json:"state"`
	// A drill is in a Lab, which has a Kubeconfig of its own, or on the cluster of a Context.
	Lab        string `json:"lab,omitempty"`
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	Namespace  string `json:"namespace"`
	Random     bool   `json:"random"`

	Symptoms []string `json:"symptoms"`
	// Hint is the hint that this command has given.
	Hint *fault.Hint `json:"hint,omitempty"`
	// Hints has all the hints that were given.
	Hints []fault.Hint `json:"hints"`
	// Diagnoses counts the runs of kubedry why and the other copies of the cluster. Each costs what a hint does.
	Diagnoses int `json:"diagnoses"`
	// Checks counts the runs of the command check.
	Checks int `json:"checks"`
	// Failing says what this command has found to be wrong.
	Failing []string `json:"failing,omitempty"`
	Note    string   `json:"note,omitempty"`

	// The remaining fields are set once the drill has ended.
	Took  report.Duration `json:"took,omitempty"`
	Score *Score          `json:"score,omitempty"`
	Harm  []string        `json:"harm,omitempty"`
	// HarmJudged is set if there was an audit log in which to look for harm.
	HarmJudged bool      `json:"harmJudged,omitempty"`
	Debrief    []Debrief `json:"debrief,omitempty"`
}

// Debrief explains one fault after the drill.
type Debrief struct {
	Fault string `json:"fault"`
	// Named is set if the learner gave this fault as a root cause.
	Named bool `json:"named"`
	// Diagnosis is the shortest way from the symptom to the cause.
	Diagnosis []fault.Observation `json:"diagnosis"`
	Cause     string              `json:"cause"`
	Fix       []string            `json:"fix"`
}

// runningView returns the view of a drill that goes on.
func (s *session) runningView() (View, error) {
	requests, _ := s.auditedRequests() // finalView reports a log that cannot be read
	return s.view(Running, requests)
}

// view returns what may be shown of a drill at any time. Its lists are never nil, so that the JSON has no null.
func (s *session) view(phase Phase, requests lab.Requests) (View, error) {
	view := View{
		APIVersion: report.APIVersion,
		Kind:       "Drill",
		ID:         s.ID,
		Phase:      phase,
		Lab:        s.Lab,
		Context:    s.Context,
		Namespace:  Namespace,
		Random:     s.Random,
		Symptoms:   []string{},
		Hints:      append([]fault.Hint{}, s.Hints...),
		Diagnoses:  s.diagnoses(requests),
		Checks:     s.Checks,
	}
	if s.Lab != "" {
		view.Kubeconfig = s.lab.Kubeconfig()
	}
	for _, in := range s.Faults {
		texts, err := in.Texts()
		if err != nil {
			return view, err
		}
		view.Symptoms = append(view.Symptoms, texts.Symptom)
	}
	return view, nil
}

// ending is how a drill has ended.
type ending struct {
	phase Phase
	took  time.Duration
	// causes has the faults that the learner has named.
	causes      []string
	lastingHarm []harm
}

// finalView returns the view of a drill that has ended, with its score and its debrief.
func (s *session) finalView(end ending) (View, error) {
	requests, auditErr := s.auditedRequests()
	view, err := s.view(end.phase, requests)
	if err != nil {
		return view, err
	}
	if auditErr != nil {
		view.Note = "The audit log cannot be read: " + auditErr.Error()
	}
	view.HarmJudged = s.AuditLog != "" && auditErr == nil
	view.Harm = describeHarm(slices.Concat(end.lastingHarm, s.auditedHarm(requests)))
	for _, in := range s.Faults {
		texts, _ := in.Texts() // s.view has returned any error of this
		view.Debrief = append(view.Debrief, Debrief{
			Fault:     in.Fault.Name,
			Named:     slices.Contains(end.causes, in.Fault.Name),
			Diagnosis: append([]fault.Observation{}, texts.Diagnosis...),
			Cause:     texts.Cause,
			Fix:       append([]string{}, texts.Fix...),
		})
	}
	view.Took = report.Duration(end.took)
	view.Score = &Score{}
	if end.phase == Passed {
		*view.Score = score(s.faultNames(), end.causes, end.took, len(s.Hints)+view.Diagnoses, len(view.Harm))
	}
	return view, nil
}

// Entry is one fault in a List.
type Entry struct {
	Name    string     `json:"name"`
	Area    fault.Area `json:"area"`
	Summary string     `json:"summary"`
	// LabOnly is set if a drill refuses the fault on a real cluster.
	LabOnly bool `json:"labOnly"`
}

// List is what a learner may see of the catalogue: no hints, causes or fixes.
type List []Entry

// ListOf returns the list of a catalogue's faults.
func ListOf(catalogue fault.Catalogue) List {
	var list List
	for _, f := range catalogue {
		list = append(list, Entry{Name: f.Name, Area: f.Area, Summary: f.Summary, LabOnly: f.NeedsMachines()})
	}
	return list
}

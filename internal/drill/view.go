package drill

import (
	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/report"
)

// State is where a drill is.
type State string

// The states.
const (
	Running State = "running"
	Passed  State = "passed"
	GivenUp State = "given-up"
)

// View is what a command tells of a drill. While that is running, it names no fault. Its JSON form is a public contract.
type View struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	ID         string `json:"id"`
	State      State  `json:"state"`
	// A drill is in a Lab, which has a Kubeconfig of its own, or on the cluster of a Context.
	Lab        string `json:"lab,omitempty"`
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	Namespace  string `json:"namespace"`
	Random     bool   `json:"random"`

	Symptoms []string `json:"symptoms"`
	// Hint is the one that has just been given, and Hints has them all.
	Hint  *fault.Hint  `json:"hint,omitempty"`
	Hints []fault.Hint `json:"hints"`
	// Checks is how many have been made, and Failing what this command found wrong.
	Checks  int      `json:"checks"`
	Failing []string `json:"failing,omitempty"`
	Note    string   `json:"note,omitempty"`

	// These are for a drill that has ended. Harm is judged only where there is an audit log.
	Took       report.Duration `json:"took,omitempty"`
	Score      *Score          `json:"score,omitempty"`
	Harm       []string        `json:"harm,omitempty"`
	HarmJudged bool            `json:"harmJudged,omitempty"`
	Debrief    []Debrief       `json:"debrief,omitempty"`
}

// Debrief is the truth about one fault.
type Debrief struct {
	Fault string `json:"fault"`
	// Named is set if the learner gave it as a root cause.
	Named bool     `json:"named"`
	Cause string   `json:"cause"`
	Fix   []string `json:"fix"`
}

func (s *session) view(state State) (View, error) {
	v := View{
		APIVersion: report.APIVersion, Kind: "Drill", ID: s.ID, State: state, Lab: s.Lab, Context: s.Context, Namespace: Namespace, Random: s.Random,
		Symptoms: []string{}, Hints: append([]fault.Hint{}, s.Hints...), Checks: s.Checks,
	}
	if s.Lab != "" {
		v.Kubeconfig = s.lab.Kubeconfig()
	}
	for _, in := range s.Faults {
		story, err := in.Texts()
		if err != nil {
			return v, err
		}
		v.Symptoms = append(v.Symptoms, story.Symptom)
	}
	return v, nil
}

// Entry is a fault as the catalogue's list has it.
type Entry struct {
	Name    string     `json:"name"`
	Area    fault.Area `json:"area"`
	Summary string     `json:"summary"`
	// LabOnly is set if it is refused on a real cluster.
	LabOnly bool `json:"labOnly"`
}

// List is the catalogue, as a learner may see it.
type List []Entry

// ListOf returns that.
func ListOf(catalogue fault.Catalogue) (list List) {
	for _, f := range catalogue {
		list = append(list, Entry{f.Name, f.Area, f.Summary, f.NeedsMachines()})
	}
	return list
}

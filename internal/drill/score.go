package drill

import (
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/statedir"
)

// What a score is made of.
const (
	fixPoints, timePoints, causePoints = 50, 20, 30
	hintPrice, harmPrice               = 5, 15
	// par is the time for each fault that gets all the time's points. Three times that gets none.
	par = 5 * time.Minute
)

// Score is from 0 to 100. Its parts add up to it, unless they come to less than nothing.
type Score struct {
	Total int `json:"total"`
	Fix   int `json:"fix"`
	Time  int `json:"time"`
	Cause int `json:"cause"`
	Hints int `json:"hints"`
	Harm  int `json:"harm"`
}

// score is for a drill that was passed. A wrong cause takes back a right one, so that naming many gains nothing.
func score(faults, causes []string, took time.Duration, hints, harms int) Score {
	named := sets.New(causes...)
	right := named.Intersection(sets.New(faults...)).Len()
	slack := 1.5 - float64(took)/float64(2*par*time.Duration(len(faults)))
	s := Score{
		Fix: fixPoints, Time: int(math.Round(timePoints * min(1, max(0, slack)))), Cause: causePoints * max(0, 2*right-named.Len()) / len(faults),
		Hints: -hintPrice * hints, Harm: -harmPrice * harms,
	}
	s.Total = max(0, s.Fix+s.Time+s.Cause+s.Hints+s.Harm)
	return s
}

// conclude returns the view of a drill that has ended, with its debrief.
func (s *session) conclude(outcome State, took time.Duration, causes []string) (View, error) {
	v, err := s.view(outcome)
	requests, unread := s.audit()
	if v.Harm, v.HarmJudged = append(v.Harm, s.harm(requests)...), s.AuditLog != "" && unread == nil; unread != nil {
		v.Note = "The audit log cannot be read: " + unread.Error()
	}
	var names []string
	for _, in := range s.Faults {
		story, _ := in.Texts() // the view has its error
		names = append(names, in.Fault.Name)
		v.Debrief = append(v.Debrief, Debrief{Fault: in.Fault.Name, Named: slices.Contains(causes, in.Fault.Name), Cause: story.Cause, Fix: append([]string{}, story.Fix...)})
	}
	if v.Took, v.Score = report.Duration(took), (&Score{}); outcome == Passed {
		*v.Score = score(names, causes, took, len(s.Hints), len(v.Harm))
	}
	return v, err
}

// Result is a drill that has ended.
type Result struct {
	ID     string          `json:"id"`
	Ended  time.Time       `json:"ended"`
	State  State           `json:"state"`
	Faults []string        `json:"faults"`
	Random bool            `json:"random"`
	Took   report.Duration `json:"took"`
	Score  Score           `json:"score"`
}

// Scores is the file of that name: every result, the oldest first.
type Scores struct {
	Format  int      `json:"format"`
	Results []Result `json:"results"`
}

// Scores returns them.
func (c Runner) Scores() (Scores, error) {
	all, err := read[Scores](c.file(scoresFile))
	return Scores{format, append([]Result{}, all.Results...)}, err
}

func (c Runner) record(v View) error {
	all, err := c.Scores()
	if err != nil {
		return err
	}
	result := Result{ID: v.ID, Ended: time.Now().UTC().Truncate(time.Second), State: v.State, Random: v.Random, Took: v.Took, Score: *v.Score}
	for _, d := range v.Debrief {
		result.Faults = append(result.Faults, d.Fault)
	}
	all.Results = append(all.Results, result)
	return statedir.WriteJSON(c.file(scoresFile), all)
}

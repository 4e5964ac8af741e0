package drill

import (
	"context"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/statedir"
)

// A drill is entered in the scores file as abandoned when it starts, and that entry is replaced when it ends.
// So nobody gets rid of a hard drill by ending its lab, or by removing its file.

// Result is a drill that has ended.
type Result struct {
	ID     string          `json:"id"`
	Ended  time.Time       `json:"ended"`
	Phase  Phase           `json:"state"`
	Faults []string        `json:"faults"`
	Random bool            `json:"random"`
	Took   report.Duration `json:"took"`
	Score  Score           `json:"score"`
}

// Scores is the content of the scores file: every result, the oldest first.
type Scores struct {
	Format  int      `json:"format"`
	Results []Result `json:"results"`
}

func (Scores) newestFormat() int { return scoresFormat }

// put adds a result, in place of any earlier one of the same drill.
func (s *Scores) put(result Result) {
	s.remove(result.ID)
	s.Results = append(s.Results, result)
}

func (s *Scores) remove(id string) {
	s.Results = slices.DeleteFunc(s.Results, func(r Result) bool { return r.ID == id })
}

// Scores returns the results of all drills that have ended on this machine.
func (r Runner) Scores(ctx context.Context) (Scores, error) {
	scores, err := r.storedScores()
	switch last := r.storedHere(); {
	case last.Started.IsZero():
	case r.hasLostItsLab(ctx, last):
		scores.put(last.abandoned())
	default:
		scores.remove(last.ID) // it is still running
	}
	return scores, err
}

func (r Runner) storedScores() (Scores, error) {
	stored, err := readFile[Scores](r.file(scoresFile))
	// With no results, the JSON has an empty list and not null.
	return Scores{Format: scoresFormat, Results: append([]Result{}, stored.Results...)}, err
}

func (r Runner) hasLostItsLab(ctx context.Context, d storedDrill) bool {
	drillLab, err := lab.Named(r.Home, d.Lab)
	if err != nil {
		return false // the drill is on a real cluster
	}
	hasEnded, _ := d.hasLabEnded(ctx, drillLab) // a lab that does not answer may yet do so
	return hasEnded
}

func (r Runner) record(result Result) error {
	scores, err := r.storedScores()
	if err != nil {
		return err
	}
	scores.put(result)
	return statedir.WriteJSON(r.file(scoresFile), scores)
}

// recordStart enters a drill in the scores file, without the faults that the learner is yet to find.
func (r Runner) recordStart(d storedDrill) error {
	result := d.abandoned()
	result.Faults = []string{}
	return r.record(result)
}

// abandon ends this machine's drill, which can no longer be checked or restored.
func (r Runner) abandon(d storedDrill) error {
	if !d.Started.IsZero() {
		if err := r.record(d.abandoned()); err != nil {
			return err
		}
	}
	return r.removeDrillFiles()
}

// abandoned returns the result of a drill that never gets an end. It has the time of the start, as no other is known.
func (d *storedDrill) abandoned() Result {
	started := d.Started.UTC().Truncate(time.Second)
	return Result{ID: d.ID, Ended: started, Phase: Abandoned, Faults: d.faultNames(), Random: d.Random}
}

// recordEnd enters the result of a drill that has ended.
func (s *session) recordEnd(view View) error {
	return s.runner.record(Result{
		ID:     s.ID,
		Ended:  time.Now().UTC().Truncate(time.Second),
		Phase:  view.Phase,
		Faults: s.faultNames(),
		Random: s.Random,
		Took:   view.Took,
		Score:  *view.Score,
	})
}

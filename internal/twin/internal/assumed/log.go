// Package assumed collects the assumptions that a twin makes as it runs, so that the report can list them.
package assumed

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/report"
)

// Log holds the assumptions made so far. The zero value is ready for concurrent use.
type Log struct {
	mu    sync.Mutex
	notes map[string]sets.Set[string]
}

// Note records that the assumption in summary was made about subject. Repeats are merged.
func (l *Log) Note(summary, subject string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.notes == nil {
		l.notes = map[string]sets.Set[string]{}
	}
	if l.notes[summary] == nil {
		l.notes[summary] = sets.New[string]()
	}
	l.notes[summary].Insert(subject)
}

// Withdraw takes the assumption in summary back for the subjects that match.
func (l *Log) Withdraw(summary string, matches func(subject string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.notes[summary], func(subject string, _ sets.Empty) bool { return matches(subject) })
	if len(l.notes[summary]) == 0 {
		delete(l.notes, summary)
	}
}

// Take returns what was noted since the last call, in a stable order.
func (l *Log) Take() []report.Assumption {
	l.mu.Lock()
	defer l.mu.Unlock()
	var taken []report.Assumption
	for _, summary := range slices.Sorted(maps.Keys(l.notes)) {
		taken = append(taken, report.Assumption{Summary: summary, Subjects: sets.List(l.notes[summary])})
	}
	l.notes = nil
	return taken
}

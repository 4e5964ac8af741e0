package assume

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/report"
)

// Ledger collects what a twin has supposed. The zero value is ready for concurrent use.
type Ledger struct {
	mu    sync.Mutex
	notes map[string]sets.Set[string]
}

// Note records that summary was supposed of subject. Repeats are merged.
func (l *Ledger) Note(summary, subject string) {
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

// Take returns what was noted since the last call, in a stable order.
func (l *Ledger) Take() []report.Assumption {
	l.mu.Lock()
	defer l.mu.Unlock()
	var taken []report.Assumption
	for _, summary := range slices.Sorted(maps.Keys(l.notes)) {
		taken = append(taken, report.Assumption{Summary: summary, Subjects: sets.List(l.notes[summary])})
	}
	l.notes = nil
	return taken
}

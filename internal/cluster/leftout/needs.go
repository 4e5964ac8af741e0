package leftout

import (
	"slices"
	"sync"
)

// Needs is what a twin's own components have needed of the part that is left out.
// Unless it is empty, the twin has not done what the whole cluster would.
type Needs struct {
	// Nodes has the nodes on which the scheduler has to be able to put pods.
	Nodes []string `json:",omitempty"`
	// Whole, if set, is a clause that says why only the whole cluster will do.
	Whole string `json:",omitempty"`
}

// IsEmpty reports whether nothing was needed.
func (n Needs) IsEmpty() bool { return len(n.Nodes) == 0 && n.Whole == "" }

// NeedsLog collects Needs. The zero value is ready for concurrent use.
type NeedsLog struct {
	mu    sync.Mutex
	needs Needs
}

// NeedNodes notes that some nodes are needed.
func (l *NeedsLog) NeedNodes(names ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.needs.Nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.needs.Nodes, names))))
}

// NeedWhole notes that the whole cluster is needed, for a reason.
func (l *NeedsLog) NeedWhole(because string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.needs.Whole = because
}

// Needs returns what has been noted so far.
func (l *NeedsLog) Needs() Needs {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.needs
}

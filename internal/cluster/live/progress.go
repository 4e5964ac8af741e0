package live

import (
	"fmt"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// Fraction is how many of some things have been read.
type Fraction struct{ Done, Total int }

func (f Fraction) left() int { return f.Total - f.Done }

// Progress is how far a Read has got.
type Progress struct {
	Kinds Fraction
	// Objects is how many objects of all kinds have been read.
	Objects int
	// Resource is the one that has the most objects left to read, of those for which the server has told.
	// ResourceObjects counts its objects.
	Resource        string
	ResourceObjects Fraction
	// Kubelets counts the kubelets that have been asked. That starts when all kinds have been read.
	Kubelets Fraction
}

// String returns a line for the user.
func (p Progress) String() string {
	if p.Kubelets.Total > 0 {
		return fmt.Sprintf("read %d objects, and asked %d of %d kubelets", p.Objects, p.Kubelets.Done, p.Kubelets.Total)
	}
	line := fmt.Sprintf("read %d of %d kinds, %d objects", p.Kinds.Done, p.Kinds.Total, p.Objects)
	if p.Resource != "" {
		line += fmt.Sprintf("; %d of %d %s", p.ResourceObjects.Done, p.ResourceObjects.Total, p.Resource)
	}
	return line
}

// tally is what a reader has read so far.
type tally struct {
	kinds, kubelets Fraction
	// objects has the objects of each type. A total is the number read, unless the server has told of more.
	objects map[snapshot.Type]Fraction
}

func (t *tally) progress() Progress {
	p := Progress{Kinds: t.kinds, Kubelets: t.kubelets}
	for kind, objects := range t.objects {
		p.Objects += objects.Done
		if objects.left() > p.ResourceObjects.left() {
			p.Resource, p.ResourceObjects = kind.GroupResource().String(), objects
		}
	}
	return p
}

// count changes the tally, and tells OnProgress.
func (r *reader) count(change func(*tally)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.tally)
	if r.OnProgress != nil {
		r.OnProgress(r.tally.progress())
	}
}

// countObjects adds to the objects of a type that have been read, and notes how many the server has left.
func (r *reader) countObjects(kind snapshot.Type, added, left int) {
	r.count(func(t *tally) {
		done := t.objects[kind].Done + added
		t.objects[kind] = Fraction{done, done + left}
	})
}

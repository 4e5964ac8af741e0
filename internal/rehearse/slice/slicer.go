package slice

import (
	"cmp"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin"
)

// MinPods is the size up to which a cluster is played whole, since a slice would save less than a second.
const MinPods = 200

// mustBeRead has the kinds without which nothing can tell what a change reaches.
var mustBeRead = []kube.Kind{
	kube.KindNamespace, kube.KindNode, kube.KindPod, kube.KindReplicaSet, kube.KindService,
	kube.KindClusterRole, kube.KindClusterRoleBinding,
}

// Slicer makes slices of a copy, and indexes it only once for all. The zero value is ready for concurrent use.
// A nil Slicer has the whole cluster played.
type Slicer struct {
	mu    sync.Mutex
	index *index
}

// Around returns the first slice to play for a change in the twin that config describes.
func (s *Slicer) Around(config twin.Config, guess Guess) *Slice {
	copied := config.Source.Copy
	if s == nil || copied == nil || copied.Count(kube.KindPod) <= MinPods {
		return &Slice{}
	}
	if because := cmp.Or(guess.Whole, whyWhole(config)); because != "" {
		return &Slice{wholeBecause: because}
	}
	x, err := s.indexOf(copied, config.Assumptions)
	if err != nil { // the twin says which object that is, and what is wrong with it
		return &Slice{wholeBecause: "some of its objects cannot be read"}
	}
	slice := newSlice(x)
	slice.addGuess(guess)
	slice.addSpareNodes()
	slice.checkSize()
	return slice
}

func (s *Slicer) indexOf(copied *snapshot.Snapshot, assumed assumptions.File) (_ *index, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil || s.index.copied != copied {
		collectOften()
		s.index, err = newIndex(copied, assumed)
		debug.FreeOSMemory() // a twin is about to need it
	}
	return s.index, err
}

// collectOften keeps Go from doubling a heap that is mostly the text of a copy. That text has no pointers, so a
// collection is quick. It does nothing if the user has set GOGC.
func collectOften() {
	const percent = 25
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// whyWhole says why no change can be played in a slice of a twin's cluster, or returns "".
func whyWhole(config twin.Config) string {
	for _, kind := range mustBeRead {
		if gap, isUnread := config.Source.Copy.Gaps.ForKind(kind, ""); isUnread {
			return "the copy may lack some " + gap.Name()
		}
	}
	setsMemory := func(rule assumptions.ImageRule) bool { return rule.Memory != nil }
	switch {
	case len(config.Source.Manifests) > 0:
		return "the source has manifests that must be applied first"
	case config.RunsOperators():
		return "an operator runs, and may act anywhere"
	case slices.ContainsFunc(config.Assumptions.Images, setsMemory):
		return "the assumptions file says how much memory some images use"
	}
	return ""
}

package undo

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/report"
)

// isAbout reports whether now is the object that the change left, or one that an undo has since put in its place.
func (e Effect) isAbout(now *unstructured.Unstructured) bool {
	return now.GetUID() == e.After.GetUID() || slices.Contains(e.successors, now.GetUID())
}

// Follow tells effects of a later change that has been undone. Where that deleted an object
// and its undo created the object again, the new one counts as the old, though it has another UID.
func Follow(effects, later, undone []Effect) {
	for _, deletion := range later {
		i := slices.IndexFunc(undone, func(e Effect) bool { return e.Target == deletion.Target && e.After != nil && !e.Doubtful })
		if i < 0 || deletion.Action() == report.Created {
			continue
		}
		for j, e := range effects {
			if e.After != nil && e.isAbout(deletion.Before) {
				effects[j].successors = append(effects[j].successors, undone[i].After.GetUID())
			}
		}
	}
}

package gitops

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Merge is the change that takes a cluster from the apps of one revision to those of another.
type Merge struct {
	// Command is the command line as a report shows it.
	Command string
	// Base has the apps before the merge, and Head those after it.
	Base, Head Apps
	// Destination names the cluster that the twin stands for, as App.Destination does.
	Destination string `json:",omitempty"`
	// BlindSpots and Assumptions have what could not be rendered, and what was assumed to render the rest.
	BlindSpots  []report.BlindSpot  `json:",omitempty"`
	Assumptions []report.Assumption `json:",omitempty"`
}

// Alters reports whether the merge adds an app, removes it, or changes its definition or its objects.
func (m *Merge) Alters(app kube.Ref) bool {
	old, now := m.Base.Find(app), m.Head.Find(app)
	if old == nil || now == nil {
		return old != now
	}
	return !old.RendersAs(now) || !old.IsDefinedAs(now)
}

// Upgrades reports whether Helm has work to do for an app of the new revision.
// Flux upgrades a release only for a new chart or new values, or when it is resumed.
func (m *Merge) Upgrades(app *App) bool {
	old := m.Base.Find(app.Ref)
	if old == nil || !old.RendersAs(app) || old.Destination != app.Destination {
		return true
	}
	if old.Definition == nil {
		return false
	}
	wasSuspended, _, _ := unstructured.NestedBool(old.Definition.Object, "spec", "suspend")
	return wasSuspended && !old.IsDefinedAs(app)
}

// IsEmpty reports whether the merge alters no app.
func (m *Merge) IsEmpty() bool {
	return !slices.ContainsFunc(slices.Concat(m.Base, m.Head), func(app *App) bool { return m.Alters(app.Ref) })
}

// ForTwin returns the merge without the charts that no twin will install. withBase says whether it gets the base.
func (m *Merge) ForTwin(withBase bool) *Merge {
	withoutCharts := func(apps Apps, isNeeded func(*App) bool) Apps {
		apps = slices.Clone(apps)
		for i, app := range apps {
			if app.Release != nil && !isNeeded(app) {
				apps[i] = new(*app)
				apps[i].Release = new(*app.Release)
				apps[i].Release.Chart = nil
			}
		}
		return apps
	}
	lean := *m
	lean.Base = withoutCharts(m.Base, func(*App) bool { return withBase })
	lean.Head = withoutCharts(m.Head, m.Upgrades)
	return &lean
}

// Namespaces returns the namespaces of the objects of both revisions.
func (m *Merge) Namespaces() []string {
	var namespaces []string
	for _, app := range slices.Concat(m.Base, m.Head) {
		for _, object := range app.Objects {
			namespaces = append(namespaces, object.GetNamespace())
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// Assume adds a subject to the assumption with that summary, which it adds to the list if need be.
func Assume(list []report.Assumption, summary, subject string) []report.Assumption {
	i := slices.IndexFunc(list, func(a report.Assumption) bool { return a.Summary == summary })
	if i < 0 {
		return append(list, report.Assumption{Summary: summary, Subjects: []string{subject}})
	}
	if !slices.Contains(list[i].Subjects, subject) {
		list[i].Subjects = append(list[i].Subjects, subject)
	}
	return list
}

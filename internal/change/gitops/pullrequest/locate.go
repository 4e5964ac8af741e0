package pullrequest

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file points a finding to a line. Overlays, values and templates leave no trace of where a field came from. So it
// takes the objects of the finding that differ between the revisions, and the changed lines of the files that those are
// made from, and picks the line that has the most in common with the difference and with the finding's cause.

// changedObject is an object that differs between the revisions. One of its forms may be nil.
type changedObject struct {
	ref           kube.Ref
	app           kube.Ref
	before, after *unstructured.Unstructured
}

// is reports whether this is the manifest of an object. That of a cluster-scoped one may have a namespace, and that of
// a hook only the start of its name.
func (o changedObject) is(ref kube.Ref) bool {
	inNamespace := ref.Namespace == "" || o.ref.Namespace == "" || o.ref.Namespace == ref.Namespace
	isGenerated := cmp.Or(o.after, o.before).GetName() == "" && strings.HasPrefix(ref.Name, o.ref.Name)
	return o.ref.GroupKind() == ref.GroupKind() && inNamespace && (o.ref.Name == ref.Name || isGenerated)
}

// Locate gives each finding of a report the line of the pull request that most likely causes it, if any is tied to it.
func (p *PullRequest) Locate(r report.Report) {
	if len(r.Findings) == 0 {
		return
	}
	l := &locator{PullRequest: p, objects: p.changedObjects(), writes: r.Changes, lines: map[string][]changedLine{}}
	for i, f := range r.Findings {
		if line, found := l.lineOf(f); found {
			r.Findings[i].Location = report.Location{File: p.shown(line.file), Line: line.number}
		}
	}
}

func (p *PullRequest) changedObjects() []changedObject {
	index := func(apps gitops.Apps) map[kube.Ref]changedObject {
		objects := map[kube.Ref]changedObject{}
		for _, app := range apps {
			for _, object := range app.Objects {
				ref := kube.RefOf(object)
				ref.Name = cmp.Or(ref.Name, object.GetGenerateName())
				objects[ref] = changedObject{ref: ref, app: app.Ref, after: object}
			}
		}
		return objects
	}
	objects := index(p.after.Apps)
	for ref, old := range index(p.before.Apps) {
		object, stays := objects[ref]
		if !stays {
			object = changedObject{ref: ref, app: old.app}
		}
		object.before = old.after
		objects[ref] = object
	}
	changed := slices.SortedFunc(maps.Values(objects), func(a, b changedObject) int { return a.ref.Compare(b.ref) })
	return kube.Filter(changed, func(o changedObject) bool { return !reflect.DeepEqual(o.before, o.after) })
}

type locator struct {
	*PullRequest
	objects []changedObject
	// writes has what the rehearsal wrote.
	writes []report.Change
	// lines has the changed lines of each file that has been looked at.
	lines map[string][]changedLine
}

func (l *locator) lineOf(f report.Finding) (best changedLine, found bool) {
	text := strings.Join(append([]string{f.Cause, f.Summary}, f.Evidence...), "\n")
	highest := 0.0
	for _, object := range l.suspects(f, text) {
		m := l.newMatch(object, text)
		for _, line := range l.linesFor(object.app) {
			if score := m.score(line); score > highest {
				best, highest = line, score
			}
		}
	}
	return best, highest > 0
}

// suspects returns the changed objects that a finding is most closely tied to: the one that is deepest in its chain, or
// else its own, or else those of its app, or else those that its text names, or else all.
func (l *locator) suspects(f report.Finding, text string) []changedObject {
	var tests []func(changedObject) bool
	for _, ref := range slices.Backward(append([]kube.Ref{f.Object}, f.Chain...)) {
		tests = append(tests, func(o changedObject) bool { return o.is(ref) })
	}
	// If the sync has written an object that the pull request leaves alone, drift is the cause, and no line is.
	wasWritten := slices.ContainsFunc(l.writes, func(write report.Change) bool { return write.Object == f.Object })
	tests = append(tests,
		func(o changedObject) bool { return o.app == f.Object },
		func(o changedObject) bool { return !wasWritten && hasWord(text, o.ref.Name) },
		func(changedObject) bool { return !wasWritten && len(l.objects) <= fewObjects },
	)
	for _, test := range tests {
		if suspects := kube.Filter(l.objects, test); len(suspects) > 0 {
			return suspects
		}
	}
	return nil
}

// fewObjects is how many objects a pull request may change for a finding that names none of them to be put down to one.
const fewObjects = 3

// ancestry returns both revisions of an app, and of the apps that define it.
func (l *locator) ancestry(ref kube.Ref) gitops.Apps {
	var apps gitops.Apps
	for _, revision := range []gitops.Apps{l.after.Apps, l.before.Apps} {
		for app := revision.Find(ref); app != nil && !slices.Contains(apps, app); app = revision.Find(app.Parent) {
			apps = append(apps, app)
		}
	}
	return apps
}

// linesFor returns the changed lines of all the files that an app's objects depend on.
func (l *locator) linesFor(ref kube.Ref) []changedLine {
	names := sets.New[string]()
	for _, app := range l.ancestry(ref) {
		names.Insert(app.Files...).Insert(app.Related...)
	}
	var lines []changedLine
	for _, name := range sets.List(names) {
		if _, isKnown := l.lines[name]; !isKnown {
			l.lines[name] = nil
			for _, file := range l.changedAmong([]string{name}) {
				l.lines[name] = file.lines()
			}
		}
		lines = append(lines, l.lines[name]...)
	}
	return lines
}

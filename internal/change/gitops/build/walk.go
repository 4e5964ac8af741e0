package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// maxApps ends a walk through apps that define ever more apps.
const maxApps = 10_000

// walk is one pass from the entries of a revision through all the apps that they lead to.
type walk struct {
	*Builder
	ctx     context.Context
	files   *tree.Tree
	earlier gitops.Apps

	// all has the renderings in the order in which they were found, and defined has those of definitions by name.
	all     []*rendering
	defined map[kube.Ref]*rendering
	// objects has all that has been rendered so far.
	objects map[kube.Ref]heldObject
	// absent has the objects that were looked for, and that the revision has turned out to lack.
	absent      sets.Set[kube.Ref]
	conflict    error
	assumptions []report.Assumption
}

// heldObject is an object with the rendering that gave it.
type heldObject struct {
	*unstructured.Unstructured
	holder *rendering
}

// rendering is the work on one app, or on one entry.
type rendering struct {
	*gitops.App
	// entry is the one that the app was reached from, and parent is nil for that entry itself.
	entry  *entry
	parent *rendering
	reader *tree.Reader
	done   bool
	err    error
	// awaits is an object that it needs, and that another app may yet give.
	awaits kube.Ref
}

func newWalk(ctx context.Context, b *Builder, files *tree.Tree, earlier gitops.Apps) *walk {
	return &walk{
		Builder: b, ctx: ctx, files: files, earlier: earlier,
		defined: map[kube.Ref]*rendering{}, objects: map[kube.Ref]heldObject{}, absent: sets.New[kube.Ref](),
	}
}

func (w *walk) addEntries(entries []*entry) {
	for _, e := range entries {
		name := e.name
		if e.kind == manifestFile { // the files below one path are applied together
			name = e.path
		}
		r := &rendering{App: &gitops.App{Ref: gitops.KindPath.Named("", name)}, entry: e}
		w.all = append(w.all, r)
		w.attempt(r)
	}
}

// followApps renders each app that has been defined. An app that needs an object waits until no other can give that.
func (w *walk) followApps() {
	for retried := false; w.ctx.Err() == nil; {
		for i := 0; i < len(w.all); i++ { // the list grows meanwhile
			if r := w.all[i]; !r.done && !w.isAwaited(r.awaits) {
				w.attempt(r)
			}
		}
		waiting := kube.Filter(w.all, func(r *rendering) bool { return !r.done })
		switch {
		case len(waiting) == 0 && retried:
			return
		case len(waiting) == 0: // a chart may insist on a kind that a later app has defined
			retried = true
			for _, r := range w.all {
				r.done = r.err == nil || gitops.IsUnavailable(r.err)
			}
		case !slices.ContainsFunc(waiting, func(r *rendering) bool { return !w.isAwaited(r.awaits) }):
			w.absent.Insert(slices.MinFunc(waiting, sourcesFirst).awaits)
		}
	}
}

// isAwaited reports whether an object is neither there nor known to be absent.
func (w *walk) isAwaited(object kube.Ref) bool {
	return !object.IsZero() && w.objects[object].Unstructured == nil && !w.absent.Has(object)
}

// sourcesFirst orders waiting apps. One that lacks only its source may go on to give another its ConfigMap.
func sourcesFirst(a, b *rendering) int {
	rank := func(r *rendering) int { return slices.Index([]bool{r.awaits.GroupKind().IsCustom(), true}, true) }
	return rank(a) - rank(b)
}

// attempt renders an app, unless that turns out to await an object.
func (w *walk) attempt(r *rendering) {
	r.App = &gitops.App{Ref: r.Ref, Definition: r.Definition, Parent: r.Parent}
	r.awaits = kube.Ref{}
	if r.parent != nil {
		r.Destination = r.parent.Destination
	}
	if r.reader, r.err = w.files.NewReader(w.ctx); r.err == nil {
		r.err = w.render(r)
	}
	if r.done = r.awaits.IsZero(); !r.done {
		return
	}
	if r.reader != nil {
		r.Files = r.reader.Files()
	}
	if r.err != nil {
		w.giveUp(r)
	}
	for _, object := range r.Objects {
		w.add(object, r)
	}
}

func (w *walk) render(r *rendering) error {
	switch r.Ref.GroupKind() {
	case gitops.KindApplication:
		return w.renderApplication(r)
	case gitops.KindApplicationSet:
		return w.renderApplicationSet(r)
	case gitops.KindKustomization:
		return w.renderKustomization(r)
	case gitops.KindHelmRelease:
		return w.renderHelmRelease(r)
	}
	return w.renderEntry(r, r.entry)
}

// giveUp leaves an app with the reason for its failure, and with a digest by which to tell whether it has changed.
func (w *walk) giveUp(r *rendering) {
	r.Objects, r.Release = nil, nil
	r.Unrendered = w.files.WithoutRoot(r.err.Error())
	r.Inputs = digestOf(r.Inputs, r.Definition)
	if r.reader != nil {
		r.Inputs = digestOf(r.Inputs, r.reader.Digest())
	}
}

// add takes in an object that has been rendered. If that defines an app, the app is queued.
func (w *walk) add(object *unstructured.Unstructured, holder *rendering) {
	ref := kube.RefOf(object)
	w.Repository.recognise(object)
	first, isRepeated := w.objects[ref]
	if isRepeated && first.holder.entry != holder.entry && first.holder.parent == nil && holder.parent == nil &&
		first.holder.Ref != holder.Ref && !reflect.DeepEqual(first.Unstructured, object) {
		w.conflict = cmp.Or(w.conflict, fmt.Errorf("%s and %s both define %s, in different ways. "+
			"Name the paths of one cluster only", first.holder.entry.name, holder.entry.name, ref))
	}
	// An app's form of an object wins over that of an entry, since the app may patch the entry's own file.
	if !isRepeated || first.holder.parent == nil {
		w.objects[ref] = heldObject{object, holder}
	}
	if !gitops.DefinesApp(ref) || len(w.all) >= maxApps {
		return
	}
	if known := w.defined[ref]; known != nil {
		if known.parent.parent == nil && holder.parent != nil {
			known.Parent = holder.Ref
		}
		return
	}
	app := &gitops.App{Ref: ref, Definition: object, Parent: holder.Ref}
	w.defined[ref] = &rendering{App: app, entry: holder.entry, parent: holder}
	w.all = append(w.all, w.defined[ref])
}

// usedEntries returns the names of the entries whose files something has read that another entry leads to.
func (w *walk) usedEntries(entries []*entry) sets.Set[string] {
	readers := map[string][]*entry{}
	for _, r := range w.all {
		for _, file := range r.Files {
			readers[file] = append(readers[file], r.entry)
		}
	}
	used := sets.New[string]()
	for _, e := range entries {
		isOther := func(reader *entry) bool { return reader != e && !used.Has(reader.name) }
		if slices.ContainsFunc(readers[e.keyFile], isOther) {
			used.Insert(e.name)
		}
	}
	return used
}

// result joins the files below each path into one app.
func (w *walk) result(entries []*entry) *Revision {
	revision := &Revision{
		Failures: map[kube.Ref]error{}, Conflict: w.conflict, Assumptions: w.assumptions, Entries: sets.New[string](),
	}
	for _, e := range entries {
		revision.Entries.Insert(e.name)
	}
	for _, r := range w.all {
		if r.Ref.Is(gitops.KindPath) { // an app that keeps its own definition has taken these over
			r.Objects = kube.Filter(r.Objects, func(object *unstructured.Unstructured) bool {
				return w.objects[kube.RefOf(object)].holder.parent == nil
			})
		}
		app := revision.Apps.Find(r.Ref)
		switch {
		case app == nil:
			revision.Apps = append(revision.Apps, r.App)
		case r.Ref.Is(gitops.KindRelease):
			revision.Conflict = cmp.Or(revision.Conflict,
				fmt.Errorf("two charts would both be the release %s. Name the path of one only", r.Ref.Name))
		default:
			app.Objects, app.Files = append(app.Objects, r.Objects...), append(app.Files, r.Files...)
			app.Unrendered, app.Inputs = cmp.Or(app.Unrendered, r.Unrendered), app.Inputs+r.Inputs
		}
		if r.err != nil {
			revision.Failures[r.Ref] = errors.Join(revision.Failures[r.Ref], r.err)
		}
	}
	return revision
}

func (w *walk) assume(summary, subject string) {
	w.assumptions = gitops.Assume(w.assumptions, summary, subject)
}

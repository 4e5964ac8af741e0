package fix

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse/fix/yamltext"
	"github.com/kubedry/kubedry/internal/report"
)

// workspace writes candidates as patches of the user's files, and as commands.
type workspace struct {
	documents map[kube.Ref][]Document
	// changes has what the change wrote.
	changes []report.Change
	// files has the files that could be parsed, and unreadable says why the others could not.
	files      map[string]*yamltext.File
	unreadable map[string]error
	// known has the credentials of all files. One may be repeated where nothing says that it is one.
	known credential.Known
}

func newWorkspace(documents map[kube.Ref][]Document, changes []report.Change) *workspace {
	w := &workspace{
		documents: documents, changes: changes, files: map[string]*yamltext.File{}, unreadable: map[string]error{},
	}
	for _, ofObject := range documents {
		for _, d := range ofObject {
			if w.files[d.Path] != nil || w.unreadable[d.Path] != nil {
				continue
			}
			if file, err := yamltext.Parse(d.Text); err != nil {
				w.unreadable[d.Path] = err
			} else {
				w.files[d.Path] = file
				w.known.Add(file.Credentials()...)
			}
		}
	}
	return w
}

// written is a candidate in the form in which it is rehearsed and shown.
type written struct {
	// replaced has the new content of each file that the patch changes.
	replaced map[string][]byte
	patch    patch
	commands []kubectl.Invocation
	// unplaced is the place in the candidate of an option that could not be written, or nil.
	unplaced *int
}

func (w *workspace) write(c candidate) (written, error) {
	var result written
	files := maps.Clone(w.files)
	for i, chosen := range c {
		commands, err := w.writeOption(files, chosen.Option, c[:i])
		if err != nil {
			return written{unplaced: &i}, err
		}
		result.commands = append(result.commands, commands...)
	}
	result.replaced = map[string][]byte{}
	for path, file := range files {
		if file != w.files[path] {
			result.replaced[path] = file.Text()
		}
	}
	if len(result.replaced) == 0 && len(result.commands) == 0 {
		return written{}, errors.New("the files already say so, and something else overrides them")
	}
	var err error
	result.patch, err = w.patchTo(files)
	return result, err
}

// writeOption makes an option's edits in files. If they have no place there, it returns a command that makes them
// among the option's other commands. earlier has the options that were written before it.
func (w *workspace) writeOption(
	files map[string]*yamltext.File, o proposal.Option, earlier candidate,
) ([]kubectl.Invocation, error) {
	commands := o.Commands
	if edited, err := w.withEdits(files, o); err == nil {
		maps.Copy(files, edited)
	} else if w.isCreated(o.Object) || w.isOverwritten(o) {
		return nil, err
	} else {
		commands = slices.Concat(commands, patchCommands(o, earlier))
	}
	var invocations []kubectl.Invocation
	for _, command := range commands {
		invocation := invocationOf(command, o.Object)
		if w.showsCredential(invocation) {
			return nil, fmt.Errorf("the command for %s would show a credential", o.Object)
		}
		invocations = append(invocations, invocation)
	}
	return invocations, nil
}

// isCreated reports whether the change creates an object, so that no command before it can edit that.
func (w *workspace) isCreated(object kube.Ref) bool {
	return slices.ContainsFunc(w.changes, func(c report.Change) bool {
		return c.Object == object && c.Action == report.Created
	})
}

// isOverwritten reports whether the change would take back an option's edits if a command made them before it.
// It would for what it changes itself, and for what its files set.
func (w *workspace) isOverwritten(o proposal.Option) bool {
	return slices.ContainsFunc(o.Edits, func(edit proposal.Edit) bool {
		changesIt := func(c report.Change) bool {
			return c.Object == o.Object && overlapsAny(edit.Path.String(), c.Fields)
		}
		places, _ := w.placesOf(o.Object)
		setsIt := func(p place) bool { return w.files[p.path].Objects[p.index].Has(edit.Path) }
		return slices.ContainsFunc(w.changes, changesIt) || slices.ContainsFunc(places, setsIt)
	})
}

// place is one of the objects of a file. Unlike its line, its index stays the same through edits.
type place struct {
	path  string
	index int
}

// placesOf returns the places of an object's documents. If there is none, the error says why.
func (w *workspace) placesOf(object kube.Ref) ([]place, error) {
	documents := w.documents[object]
	for _, other := range slices.SortedFunc(maps.Keys(w.documents), kube.Ref.Compare) {
		if len(documents) == 0 && object == other.GroupKind().Named("", other.Name) {
			documents = w.documents[other]
		}
	}
	var places []place
	why := errors.New("it is in no file that can be edited")
	for _, d := range documents {
		if err := w.unreadable[d.Path]; err != nil {
			why = fmt.Errorf("%s: %w", d.Path, err)
		} else if i := indexOfDocument(w.files[d.Path].Objects, d.Line, object); i >= 0 {
			places = append(places, place{d.Path, i})
		}
	}
	if len(places) == 0 {
		return nil, why
	}
	return places, nil
}

// indexOfDocument returns -1 if there is no such document. Of several on one line it prefers the one with the name.
func indexOfDocument(objects []yamltext.Object, line int, wanted kube.Ref) int {
	isOfKind := func(o yamltext.Object) bool { return o.Line >= line && o.Kind == wanted.Kind }
	first := slices.IndexFunc(objects, isOfKind)
	return max(first, slices.IndexFunc(objects, func(o yamltext.Object) bool {
		isNamed := o.Name == wanted.Name && (o.Namespace == "" || o.Namespace == wanted.Namespace)
		return isOfKind(o) && o.Line == objects[first].Line && isNamed
	}))
}

// withEdits returns files with an option's edits. It fails if the patch would have to show a credential.
func (w *workspace) withEdits(files map[string]*yamltext.File, o proposal.Option) (map[string]*yamltext.File, error) {
	edited := maps.Clone(files)
	for _, edit := range o.Edits {
		places, err := w.placesOf(o.Object)
		if err == nil {
			err = editAtBestPlace(edited, places, edit)
		}
		if err != nil {
			return nil, fmt.Errorf("the edit of %s in %s has no place: %w", edit.Path, o.Object, err)
		}
	}
	_, err := w.patchTo(edited)
	return edited, err
}

// editAtBestPlace prefers the documents that have the field. A removal is made in all of them.
func editAtBestPlace(files map[string]*yamltext.File, places []place, edit proposal.Edit) error {
	having := kube.Filter(places, func(p place) bool { return files[p.path].Objects[p.index].Has(edit.Path) })
	if len(having) > 0 || edit.Operation == proposal.Remove {
		places = having
	}
	var failure error
	for _, p := range places {
		file, err := files[p.path].Edit(p.index, edit)
		if err != nil {
			failure = fmt.Errorf("%s: %w", p.path, err)
			continue
		}
		files[p.path] = file
		if edit.Operation != proposal.Remove {
			return nil
		}
	}
	return failure
}

package undo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/statedir"
)

// Format is the version of the undo file that this release writes.
const Format = 1

// The undo file is lines of JSON: an intent, and then a mark before and after each write.
// It holds whole objects, and so the values of Secrets.
type (
	intent struct {
		Format     int         `json:"format"`
		Steps      []plan.Edit `json:"steps"`
		Dependents []Dependent `json:"dependents"`
	}
	mark struct {
		Step  int        `json:"step"`
		State string     `json:"state"`
		Edit  *plan.Edit `json:"edit,omitempty"`
	}
)

// The states of a mark.
const (
	sending = "sending"
	sent    = "sent"
	refused = "refused"
)

// Dependent is an object that a step takes along.
type Dependent struct {
	plan.Edit
	Step int `json:"step"`
}

// Journal is an undo file that is being written. All that it is told is on disk when the call returns.
type Journal struct{ file *os.File }

// Begin makes the undo file for p at path, with mode 0600.
func Begin(path string, p plan.Plan, dependents []Dependent) (*Journal, error) {
	first := intent{Format: Format, Dependents: dependents}
	for _, s := range p.Steps {
		first.Steps = append(first.Steps, s.Edit)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{file}
	if err := j.append(first); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func (j *Journal) append(line any) error {
	if err := json.NewEncoder(j.file).Encode(line); err != nil {
		return err
	}
	return j.file.Sync()
}

// Sending implements plan.Journal.
func (j *Journal) Sending(step int) error { return j.append(mark{Step: step, State: sending}) }

// Sent implements plan.Journal.
func (j *Journal) Sent(step int, edit *plan.Edit) error {
	if edit == nil {
		return j.append(mark{Step: step, State: refused})
	}
	return j.append(mark{Step: step, State: sent, Edit: edit})
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// Effect is all that a change did, or may have done, to one object.
type Effect struct {
	plan.Edit
	// Doubtful is set if no answer came, so that After is only what the dry run foretold.
	Doubtful bool
	// With is the deletion or scale-down that took the object along, if one did.
	With *plan.Edit

	// successors has the UIDs under which later undos have created the object again.
	successors []types.UID
}

// Read returns the effects that an undo file tells of, in the order of their writes. Without a file there are none.
func Read(path string) ([]Effect, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A last line with no end was cut short by a crash, before the write that it was to announce or after one that it was to confirm.
	lines := slices.Collect(bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]))
	if len(lines) == 0 {
		return nil, nil
	}
	damaged := func(line int) error { return fmt.Errorf("%s is damaged at line %d", path, line) } // the decoder's error might quote a Secret
	var first intent
	if err := json.Unmarshal(lines[0], &first); first.Format > Format {
		return nil, statedir.TooNew(path, first.Format, Format)
	} else if err != nil || first.Format < 1 {
		return nil, damaged(1)
	}
	marks := map[int]mark{}
	for i, line := range lines[1:] {
		var m mark
		if json.Unmarshal(line, &m) != nil || !slices.Contains([]string{sending, sent, refused}, m.State) || m.State == sent && m.Edit == nil {
			return nil, damaged(i + 2)
		}
		marks[m.Step] = m
	}
	first.fillGroups(marks)
	return first.effects(marks), nil
}

// fillGroups completes the references of a file that has each object's API group only beside its resource.
func (in intent) fillGroups(marks map[int]mark) {
	for i := range in.Steps {
		in.Steps[i].FillGroup()
	}
	for i := range in.Dependents {
		in.Dependents[i].FillGroup()
	}
	for _, m := range marks {
		if m.Edit != nil {
			m.Edit.FillGroup()
		}
	}
}

func (in intent) effects(marks map[int]mark) []Effect {
	begun := func(step int) bool { return marks[step].State == sending || marks[step].State == sent }
	var effects []Effect
	for step, planned := range in.Steps {
		if !begun(step) {
			continue
		}
		e := Effect{Edit: ptr.Deref(marks[step].Edit, planned), Doubtful: marks[step].State == sending}
		switch i := slices.IndexFunc(effects, func(earlier Effect) bool { return earlier.Target == e.Target }); {
		case i < 0:
			effects = append(effects, e)
		case !e.Doubtful || effects[i].After == nil: // a second update's dry run knew nothing of the first
			e.Before = withEditsBetween(effects[i].Edit, e.Edit)
			effects[i] = e
		}
	}
	for _, d := range in.Dependents {
		if e := (Effect{Edit: d.Edit}); begun(d.Step) {
			if d.Step >= 0 && d.Step < len(in.Steps) {
				e.With = &in.Steps[d.Step]
			}
			effects = append(effects, e)
		}
	}
	return slices.DeleteFunc(effects, func(e Effect) bool { return e.Before == nil && e.After == nil })
}

// withEditsBetween returns an object as it was before the first of two writes, but with what others
// have written between the two. That is no part of the change, and must not be taken back with it.
func withEditsBetween(first, second plan.Edit) *unstructured.Unstructured {
	if first.Before == nil || first.After == nil || second.Before == nil {
		return first.Before
	}
	// To take back the way from the later version to the earlier one is to go the way that others went.
	merged, _ := revert("", second.Before.Object, first.After.Object, first.Before.Object)
	content, _ := merged.(map[string]any)
	before := (&unstructured.Unstructured{Object: content}).DeepCopy()
	others := plan.Handover{From: first.After.GetManagedFields(), To: second.Before.GetManagedFields()}
	before.SetManagedFields(others.On(first.Before.GetManagedFields()))
	return before
}

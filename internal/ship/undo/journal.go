package undo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/statedir"
)

// Format is the version of the undo file that this release writes.
const Format = 1

// header is the first line of an undo file, which is lines of JSON. Every other line is a mark.
// The file holds whole objects, and so the values of Secrets.
type header struct {
	Format     int         `json:"format"`
	Steps      []plan.Edit `json:"steps"`
	Dependents []Dependent `json:"dependents"`
}

// Dependent is an object that a step takes along.
type Dependent struct {
	plan.Edit
	Step int `json:"step"`
}

// mark is written before and after the request of a step.
type mark struct {
	Step  int       `json:"step"`
	State markState `json:"state"`
	// Edit is what the request really did. Only a mark with the state sent has it.
	Edit *plan.Edit `json:"edit,omitempty"`
}

type markState string

const (
	sending markState = "sending"
	sent    markState = "sent"
	refused markState = "refused"
)

func (m mark) isValid() bool {
	return m.State == sending || m.State == refused || m.State == sent && m.Edit != nil
}

// Journal is an undo file that is being written. It implements plan.Journal.
// What a method is told is on disk when the method returns.
type Journal struct{ file *os.File }

// NewJournal creates the undo file for p at path, with mode 0600. It fails if the file exists.
func NewJournal(path string, p plan.Plan, dependents []Dependent) (*Journal, error) {
	first := header{Format: Format, Dependents: dependents}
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

// Sending records that a step's request is about to be sent.
func (j *Journal) Sending(step int) error { return j.append(mark{Step: step, State: sending}) }

// Sent records what a step's request did, or with nil that the server refused it.
func (j *Journal) Sent(step int, edit *plan.Edit) error {
	if edit == nil {
		return j.append(mark{Step: step, State: refused})
	}
	return j.append(mark{Step: step, State: sent, Edit: edit})
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// Read returns the effects that an undo file records, in the order of their writes. A missing file has none.
func Read(path string) ([]Effect, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// A crash may have cut the last line short. That line was to announce a write that was then not made,
	// or to confirm a write that then counts as unconfirmed.
	whole := data[:bytes.LastIndexByte(data, '\n')+1]
	lines := slices.Collect(bytes.Lines(whole))
	if len(lines) == 0 {
		return nil, nil
	}
	// The decoder's own error might quote a Secret.
	damagedAt := func(line int) error { return fmt.Errorf("%s is damaged at line %d", path, line) }
	var first header
	err = json.Unmarshal(lines[0], &first)
	if first.Format > Format {
		return nil, statedir.TooNew(path, first.Format, Format)
	}
	if err != nil || first.Format < 1 {
		return nil, damagedAt(1)
	}
	marks := map[int]mark{}
	for i, line := range lines[1:] {
		var m mark
		if err := json.Unmarshal(line, &m); err != nil || !m.isValid() {
			return nil, damagedAt(i + 2)
		}
		marks[m.Step] = m
	}
	first.fillGroups(marks)
	return first.effects(marks), nil
}

// fillGroups completes the references of a file that has each object's API group only beside its resource.
func (h header) fillGroups(marks map[int]mark) {
	for i := range h.Steps {
		h.Steps[i].FillGroup()
	}
	for i := range h.Dependents {
		h.Dependents[i].FillGroup()
	}
	for _, m := range marks {
		if m.Edit != nil {
			m.Edit.FillGroup()
		}
	}
}

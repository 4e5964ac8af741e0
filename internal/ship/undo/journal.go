package undo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/statedir"
)

const (
	// Format is the newest version of the undo file.
	Format = helmFormat
	// planFormat is for the requests that kubedry sends itself.
	planFormat = 1
	// helmFormat is for a change that Helm makes. A release that knows only planFormat would go back without Helm.
	helmFormat = 2
)

// header is the first line of an undo file, which is lines of JSON. Every other line is a mark.
// The file holds whole objects, and so the values of Secrets.
type header struct {
	Format     int         `json:"format"`
	Steps      []plan.Edit `json:"steps"`
	Dependents []Dependent `json:"dependents"`
	// Helm is set if Helm makes the change.
	Helm *helm.Origin `json:"helm,omitempty"`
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
	// Edit is what the request really did. With the state sending, it is what a request of Helm is expected to do.
	Edit *plan.Edit `json:"edit,omitempty"`
	// Revision is the one that Helm is about to create. Only a mark with the state making has it, and no step.
	Revision *helm.Mark `json:"revision,omitempty"`
}

type markState string

const (
	sending markState = "sending"
	sent    markState = "sent"
	refused markState = "refused"
	making  markState = "making"
)

func (m mark) isValid(h header) bool {
	if m.State == making {
		return m.Revision != nil && h.Helm != nil
	}
	return m.State == sending || m.State == refused || m.State == sent && m.Edit != nil
}

// Journal is an undo file that is being written. It implements plan.Journal.
// What a method is told is on disk when the method returns.
type Journal struct {
	file *os.File
	// targets has the target of each step so far, and announced the steps that SendingEdit has returned.
	targets   []plan.Target
	announced map[int]bool
}

// NewJournal creates the undo file for p at path, with mode 0600. It fails if the file exists.
func NewJournal(path string, p plan.Plan, dependents []Dependent) (*Journal, error) {
	return create(path, p, header{Format: planFormat, Dependents: dependents})
}

func create(path string, p plan.Plan, first header) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{file: file, announced: map[int]bool{}}
	for _, s := range p.Steps {
		first.Steps = append(first.Steps, s.Edit)
		j.targets = append(j.targets, s.Target)
	}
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
// For a change that Helm made, they leave out Helm's own records, its hooks, and its writes that changed nothing.
func Read(path string) ([]Effect, error) {
	first, marks, err := readLines(path)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(first.effects(marks), func(e Effect) bool {
		isIdle := e.Action() == report.Updated && len(e.Fields()) == 0 && e.Before.GetUID() == e.After.GetUID()
		return first.Helm != nil && (isIdle || program.IsHelmRecord(e.Object))
	}), nil
}

// readLines returns the header of an undo file, with the steps that Helm has added, and the last mark of each step.
func readLines(path string) (header, map[int]mark, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return header{}, nil, nil
	}
	if err != nil {
		return header{}, nil, err
	}
	// A crash may have cut the last line short. That line was to announce a write that was then not made,
	// or to confirm a write that then counts as unconfirmed.
	whole := data[:bytes.LastIndexByte(data, '\n')+1]
	lines := slices.Collect(bytes.Lines(whole))
	if len(lines) == 0 {
		return header{}, nil, nil
	}
	// The decoder's own error might quote a Secret.
	damagedAt := func(line int) error { return fmt.Errorf("%s is damaged at line %d", path, line) }
	var first header
	err = json.Unmarshal(lines[0], &first)
	if first.Format > Format {
		return header{}, nil, statedir.TooNew(path, first.Format, Format)
	}
	if err != nil || first.Format < 1 {
		return header{}, nil, damagedAt(1)
	}
	marks := map[int]mark{}
	for i, line := range lines[1:] {
		var m mark
		if err := json.Unmarshal(line, &m); err != nil || !m.isValid(first) {
			return header{}, nil, damagedAt(i + 2)
		}
		if m.State == making {
			first.Helm.Made = m.Revision
			continue
		}
		if first.Helm != nil && m.Edit != nil && m.Step == len(first.Steps) {
			first.Steps = append(first.Steps, *m.Edit)
		}
		marks[m.Step] = m
	}
	first.fillGroups(marks)
	return first, marks, nil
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

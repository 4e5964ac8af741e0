package undo

import (
	"slices"

	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
)

// NewHelmJournal is NewJournal for a change to a release with that origin. The journal implements helm.Journal.
// Helm's writes need not be those of the plan, so the line before each of them has its edit.
func NewHelmJournal(path string, p plan.Plan, dependents []Dependent, origin helm.Origin) (*Journal, error) {
	return create(path, p, header{Format: helmFormat, Dependents: dependents, Helm: &origin})
}

// Making records the revision that Helm is about to create.
func (j *Journal) Making(revision helm.Mark) error {
	return j.append(mark{State: making, Revision: &revision})
}

// SendingEdit records that a write is about to be sent. It returns the planned step on the same object,
// by which the objects that go along are known, or else a new step.
func (j *Journal) SendingEdit(expected plan.Edit) (int, error) {
	step := slices.Index(j.targets, expected.Target)
	if step < 0 || j.announced[step] {
		step = len(j.targets)
		j.targets = append(j.targets, expected.Target)
	}
	j.announced[step] = true
	return step, j.append(mark{Step: step, State: sending, Edit: &expected})
}

// ReadOrigin returns the origin of the release that an undo file is about, or nil if Helm did not make the change.
func ReadOrigin(path string) (*helm.Origin, error) {
	first, _, err := readLines(path)
	return first.Helm, err
}

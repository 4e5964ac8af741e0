package rehearse

import (
	"time"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/change/upgrade"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse/slice"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// The jobs that this package has twins do.
var (
	// Job is a rehearsal.
	Job = twin.Job[Request, Outcome]{Name: "rehearsal", Do: Play}
	// ControlJob repeats a rehearsal without its change.
	ControlJob = twin.Job[Control, Outcome]{Name: "control", Do: playControl}
	// saveJob plays a cluster for a time, and takes a snapshot of it.
	saveJob = twin.Job[time.Duration, Saved]{Name: "save", Do: playAndSave}
)

// Jobs returns the jobs that a twin's process must serve for this package to work.
func Jobs() []twin.JobHandler { return []twin.JobHandler{Job, ControlJob, saveJob} }

// Request asks a twin for a rehearsal.
type Request struct {
	Change ChangeSpec
	// Horizon is how much cluster time to play at most. If it is zero, the twin plays on while there is progress.
	Horizon time.Duration
	// Propose asks for Outcome.Proposals.
	Propose bool `json:",omitempty"`
	// Slicer picks the part of a large cluster that is played. If it is nil, the whole cluster is.
	Slicer *slice.Slicer `json:"-"`
	// Alone is set if no other rehearsal runs meanwhile, so that spare cores may start the control twin ahead of need.
	Alone bool `json:"-"`
}

// ChangeSpec describes a change in a form that can cross to the twin's process. Exactly one field is set.
// The twin makes a change.Change of it in twin_changes.go, and nothing after that knows which kind it is.
type ChangeSpec struct {
	Kubectl *kubectl.Invocation `json:",omitempty"`
	// Program needs twin.Options.Program, so a sequence can have only one.
	Program *program.Command `json:",omitempty"`
	Plan    *plan.Plan       `json:",omitempty"`
	Fault   *fault.WhatIf    `json:",omitempty"`
	Upgrade *upgrade.Upgrade `json:",omitempty"`
	Merge   *gitops.Merge    `json:",omitempty"`
	// Sequence has changes that are made one after another, up to the first that fails.
	Sequence []ChangeSpec `json:",omitempty"`
}

// configure makes config that of a twin in which the change can show.
func (s ChangeSpec) configure(config *twin.Config) {
	if s.Fault != nil {
		s.Fault.Configure(config)
	}
	for _, part := range s.Sequence {
		part.configure(config)
	}
}

// merge returns the merge that the change is or has, or nil.
func (s ChangeSpec) merge() *gitops.Merge {
	for _, part := range s.Sequence {
		if merge := part.merge(); merge != nil {
			return merge
		}
	}
	return s.Merge
}

// Control is what an unchanged twin must repeat of a rehearsal.
type Control struct {
	// Horizon is that of the rehearsal's Request.
	Horizon time.Duration
	// Merge is that of the rehearsal, if it has one. The twin gets its base, as that of the rehearsal did.
	Merge *gitops.Merge `json:",omitempty"`
	analysis.Control
}

// Saved is a snapshot of a twin.
type Saved struct {
	Snapshot *snapshot.Snapshot
	// GivenUp says which operators could not go on in the twin, so that the snapshot lacks their work. It is empty if
	// all could.
	GivenUp string
}

// Outcome is a twin's answer.
type Outcome struct {
	// Report has no verdict until Run has decided it.
	Report report.Report
	// Output is what the change printed.
	Output string
	// Confounders has what, besides the change, may explain the report's findings.
	Confounders analysis.Confounders
	// Proposals has the ways to carry out the findings' remedies, if the request has asked for them.
	Proposals []proposal.Proposal `json:",omitempty"`
	// Turns has the batches of an upgrade that were begun.
	Turns []report.Turn
	// Footprint is set if a slice was played. All else is void if the footprint goes past the slice.
	Footprint *slice.Footprint `json:",omitempty"`
	// NeedsOperators, if set, takes the place of all else. The rehearsal is to be made again with those running.
	NeedsOperators []kube.Ref
}

// Package evidence defines what the rules judge: a change, and all that was observed of its effects.
//
// Evidence is plain data with a JSON form. Whoever watches a cluster collects it, and makes no finding.
// Tests record it once and judge it again in milliseconds.
package evidence

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/passwords"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/dryrun"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// Purpose is what evidence was collected for. Each rule lists the purposes that it serves.
type Purpose string

// The purposes. Health and Why have one state, After. The others also have a change, and a state before it.
const (
	// Rehearsal asks what a change did in a twin.
	Rehearsal Purpose = "rehearsal"
	// Experiment asks what the Experiments that followed a rehearsal have shown.
	Experiment Purpose = "experiment"
	// Ship asks what a change is doing to a real cluster.
	Ship Purpose = "ship"
	// Health asks what is broken in a cluster: before a change, after it, or after a lab's warp.
	Health Purpose = "health"
	// Why asks for all that is wrong with Target, traced to its roots. Every item is a whole object.
	Why Purpose = "why"
)

// Evidence is all that is known of a cluster, and of a change to it if there is one.
type Evidence struct {
	Purpose Purpose
	// Target is the object that kubedry why was asked about.
	// A Namespace stands for all that is in it, and the zero Ref for the whole cluster.
	Target kube.Ref `json:",omitzero"`
	// Change is what was asked of the cluster.
	Change change.Record `json:",omitzero"`

	Observation
	// ItemsBefore and ItemsAfter list the objects of every kind, in order.
	// For Ship they have only the objects that the change deletes or takes along.
	ItemsBefore []observe.Item `json:",omitempty"`
	ItemsAfter  []observe.Item `json:",omitempty"`
	// Webhooks has what the source cluster's own webhooks have answered. It is nil if they were not asked.
	Webhooks *dryrun.Answers `json:",omitempty"`
	// Edges has the calls and routes that were tried, and that the change affects. For Why it has those that fail.
	// Either way it has all that depends on the ones that fail.
	Edges []traffic.Edge `json:",omitempty"`

	// Gaps has the kinds that could not be read from the source cluster.
	Gaps snapshot.Gaps `json:",omitempty"`
	// Assumed has what the user says about calls and workloads.
	Assumed assumptions.Dependencies `json:",omitzero"`
	// NewPasswords names the passwords that changed under workloads that keep data.
	NewPasswords []passwords.Change `json:",omitempty"`
	// WebhooksAsked has the objects whose writes the source cluster's own webhooks have answered, in a server dry run.
	WebhooksAsked []kube.Ref `json:",omitempty"`
	// Twin describes the twin of a Rehearsal. It is zero for any other purpose.
	Twin Twin `json:",omitzero"`

	Experiments
}

// OfHealth returns the evidence for what is broken in one state.
func OfHealth(s *observe.State, items []observe.Item) *Evidence {
	return &Evidence{Purpose: Health, Observation: Observation{After: s}, ItemsAfter: items}
}

// LatestOperators returns what the operators had done by the end of the timeline. For an Experiment it returns what
// they had done by the end of the next pods.
func (e *Evidence) LatestOperators() []operators.Activity {
	if trials := e.NextPods.Trials; e.Purpose == Experiment && len(trials) > 0 {
		return trials[len(trials)-1].Operators
	}
	return e.Operators
}

// Observation is what was seen of a cluster over one stretch of time.
type Observation struct {
	// Before is nil if there is no change. History and Progress are then empty too.
	Before   *observe.State `json:",omitempty"`
	After    *observe.State
	History  *observe.History `json:",omitempty"`
	Progress progress.Outcome `json:",omitzero"`
	// Thresholds is the table by which Progress was followed. Rules use the same one.
	Thresholds progress.Thresholds `json:",omitzero"`
	// CutOff is set if the observation ended before the cluster came to rest.
	CutOff bool   `json:",omitempty"`
	Limits Limits `json:",omitzero"`
	// Denials has what a twin's own control plane has been forbidden so far, and still is at the end.
	Denials []rbac.Denial `json:",omitempty"`
	// Operators has what the operators whose real programs run in a twin have done by the end.
	Operators []operators.Activity `json:",omitempty"`
}

// Limits has the limits of a twin that were reached.
type Limits struct {
	// Pods is the limit on the number of pods that are created, if that is what ended the observation.
	Pods int `json:",omitempty"`
	// OutOfMemory has one pod of each workload whose script needed more memory than the simulated shell allows.
	OutOfMemory []*corev1.Pod `json:",omitempty"`
}

// Twin is what a twin has and lacks, compared with the cluster that it stands for.
type Twin struct {
	// Copied is set if the twin is a copy of a cluster. Its Secrets then hold placeholders.
	Copied bool `json:",omitempty"`
	// HelmReleases is set if a copy has the Secrets of Helm's releases whole.
	HelmReleases bool `json:",omitempty"`
	// StandIns says which stand-ins ran.
	StandIns standins.Status `json:",omitzero"`
	// ImageMoves has the images that were started, unverified, on a platform on which the source does not have them.
	ImageMoves []kube.ImageMove `json:",omitempty"`
	// PublicImages has those of graph.ImagesPulledAnew that their registry gives to anyone.
	PublicImages []string `json:",omitempty"`
	// UnsafeSysctls has the allowedUnsafeSysctls of the kubelets, by node. It is read only to propose a fix.
	UnsafeSysctls map[string][]string `json:",omitempty"`
}

// Elapsed returns the time from the start of the observation until t. It is zero for any time before the start.
func (o *Observation) Elapsed(t time.Time) time.Duration {
	if o.History == nil {
		return 0
	}
	return max(0, t.Sub(o.History.Start))
}

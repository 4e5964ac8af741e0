package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Finding is something that happened to an object. Most rules set only the first group of fields.
type Finding struct {
	Code report.Code
	// Warning is set if the finding is not an error.
	Warning bool
	// At is when it happened, if that is known.
	At      time.Time
	Object  kube.Ref
	Summary string
	// Evidence has facts for the reader. They come before those of the cause.
	Evidence []string
	Cause    cause.Cause
	// MoreCauses has any further causes, each of which is enough by itself.
	MoreCauses []cause.Cause
	// Victims has the callers and public hosts that stop working.
	Victims []report.Victim

	// Preventable, if set, makes the finding a decisive blind spot
	// if something that the twin cannot run is evidently there to prevent it.
	Preventable *Preventable
	// Group says which findings go to Rule.Merge together.
	// Of the findings with one code, severity, object and group, only the first is reported.
	Group Group
	// RedundantWith has the errors that say the same and more. The finding is dropped if one of them is found.
	RedundantWith []Key
	// Fallback is set if the finding is to be dropped when another error has its code and its object.
	Fallback bool
	// Explains has the findings that add nothing to this one. They are dropped, unless they explain others in turn.
	Explains []Key
	// VictimsOf has the workloads and Services whose being down would explain the finding.
	// If one of them has a finding that says so, that one takes the victims, and this one is dropped.
	VictimsOf []kube.Ref

	// The remaining fields are for kubedry why, which reports all findings that have one root as one.

	// Root is what is at the bottom of the finding. The zero value stands for the finding's own object.
	Root cause.Root
	// Through has the objects on the way to the root. A question about any of them is answered with the finding.
	Through []kube.Ref
	// Effect, if set, makes the finding an effect of another, whose cause and root it then takes.
	Effect *Effect
}

// Key names the findings of one code about one object.
type Key struct {
	Code   report.Code
	Object kube.Ref
}

// Group identifies findings of one rule that belong together.
type Group struct {
	// Round tells apart the rounds of an experiment.
	Round int
	Root  cause.Root
}

// Preventable is a failure in a twin that may not happen in the real cluster.
type Preventable struct {
	// Cause says why a pod does not start.
	Cause cause.Cause
	// Refused has requests that the source cluster may accept, and ClientError is the error of their client.
	Refused     []change.Request
	ClientError string
	// WaitedFor has the failing workloads that a program gave up on.
	WaitedFor []kube.Ref
	// UnknownBecause is set if the rule itself has evidence of what may prevent the failure.
	UnknownBecause string

	// The blind spot has the finding's object and cause, unless Object and Detail are set.
	// Preface goes before the reason in its summary.
	Object          kube.Ref
	Detail, Preface string
}

// Effect says what a finding may follow from.
type Effect struct {
	// Of has the objects whose trouble would explain the finding.
	Of []kube.Ref
	// Otherwise takes the finding's place if nothing is wrong with any of them. If it is nil, nothing is reported.
	Otherwise *Finding
}

// BlindSpot is something that the change touches and the twin cannot run.
type BlindSpot struct {
	Object  kube.Ref
	Summary string
	// Detail is a message from elsewhere that goes with the summary.
	Detail string
	// Decisive is set if the outcome hangs on it, which makes the verdict unknown.
	Decisive bool
	// OfWrite is set if it is about a write that nothing in the twin acts on. It then explains no failure.
	OfWrite bool
	// Fallback is set if it is to be reported only when its object has no other blind spot.
	Fallback bool
}

// Lead adds to the findings about a workload's pods what the rest of the cluster points at.
type Lead struct {
	Workload kube.Ref
	// Evidence is added to that of the findings.
	Evidence []string
	// Cause, if set, continues the cause of the findings. Its first link becomes their root.
	Cause *cause.Cause
}

// preventable returns f as a finding whose cause something outside the twin may prevent.
func (f Finding) preventable() Finding {
	f.Preventable = &Preventable{Cause: f.Cause}
	return f
}

// mergeAsEvidence returns a Merge function that keeps the first finding of a group,
// and gives it a line of evidence for each of the others. format has one verb, for the other's object.
func mergeAsEvidence(format string) func([]Finding) Finding {
	return func(group []Finding) Finding {
		merged := group[0]
		merged.Cause.Evidence = slices.Clone(merged.Cause.Evidence)
		for _, other := range group[1:] {
			merged.Cause.Evidence = append(merged.Cause.Evidence, fmt.Sprintf(format, other.Object))
		}
		return merged
	}
}

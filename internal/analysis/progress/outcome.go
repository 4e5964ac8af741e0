package progress

import (
	"maps"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// Status is where a workload is heading.
type Status string

// The statuses.
const (
	// Settled means that the workload's controller has nothing left to do.
	Settled Status = "settled"
	// Progressing means that the workload is changing, or is expected to.
	Progressing Status = "progressing"
	// Stalled means that the workload has stopped short of its spec.
	Stalled Status = "stalled"
	// Storming means that kubelets reject the workload's pods, and that it keeps replacing them.
	Storming Status = "storming"
	// CrashLooping means that the workload's containers, or a Job's pods, fail again and again.
	CrashLooping Status = "crash-looping"
)

// Failing reports whether a workload with this status will not reach its spec by itself.
func (s Status) Failing() bool { return s == Stalled || s == Storming || s == CrashLooping }

// Outcome is where every workload stands after a stretch of time. It is plain data, and part of the evidence.
type Outcome struct {
	// Workloads has every workload that existed at some time.
	Workloads observe.Map[kube.Ref, Standing]
	// Pending has the objects that were still changing at the end.
	Pending []kube.Ref `json:",omitempty"`
}

// Standing is where one workload stands.
type Standing struct {
	Status Status
	// LastProgress is when the workload last made progress. It is zero if the workload was stuck from the start.
	LastProgress time.Time `json:",omitzero"`
	// Storm has the rejections of the workload's pods, up to the moment that they counted as a storm.
	Storm []observe.PodEvent `json:",omitempty"`
	// Background is set for a routine run of a CronJob, and for a Job that was running and was left alone.
	Background bool `json:",omitempty"`
	// Deleted is the workload as it was last seen, if it no longer exists.
	Deleted *observe.Workload `json:",omitempty"`
}

// EverSeen returns every workload that existed at some time, in order. end is the state that the outcome is of.
func (o Outcome) EverSeen(end *observe.State) []*observe.Workload {
	var all []*observe.Workload
	for _, ref := range slices.SortedFunc(maps.Keys(o.Workloads), kube.Ref.Compare) {
		if w := end.Workload(ref); w != nil {
			all = append(all, w)
		} else if deleted := o.Workloads[ref].Deleted; deleted != nil {
			all = append(all, deleted)
		}
	}
	return all
}

package report

import "github.com/kubedry/kubedry/internal/kube"

// Chart is what workloads and their pods went through. Its times are seconds from the start.
type Chart struct {
	Curves []Curve `json:"curves,omitempty"`
	Lanes  []Lane  `json:"lanes,omitempty"`
	// MoreLanes counts the pods that changed and were left out for their number.
	MoreLanes int `json:"moreLanes,omitempty"`
}

// Curve is a workload's ready and desired pods over time.
type Curve struct {
	Object  kube.Ref `json:"object"`
	Ready   []Step   `json:"ready"`
	Desired []Step   `json:"desired"`
}

// Step is a number of pods, and from when it held.
type Step struct {
	From float64 `json:"from"`
	Pods int     `json:"pods"`
}

// Lane is one pod's life. It is in its workload's namespace.
type Lane struct {
	Pod      string   `json:"pod"`
	Workload kube.Ref `json:"workload"`
	Node     string   `json:"node,omitempty"`
	Spans    []Span   `json:"spans"`
}

// Span is a pod's stage, and from when it held. Reason is Kubernetes' own word for it, if there is one.
type Span struct {
	From   float64 `json:"from"`
	Stage  Stage   `json:"stage"`
	Reason string  `json:"reason,omitempty"`
}

// Stage is where a pod is in its life.
type Stage string

// The stages.
const (
	Unplaced    Stage = "unplaced"
	Starting    Stage = "starting"
	Ready       Stage = "ready"
	Unready     Stage = "unready"
	Failing     Stage = "failing"
	Succeeded   Stage = "succeeded"
	Terminating Stage = "terminating"
	Gone        Stage = "gone"
)

// Stages lists them all.
var Stages = []Stage{Unplaced, Starting, Ready, Unready, Failing, Succeeded, Terminating, Gone}

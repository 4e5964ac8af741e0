package report

import "github.com/kubedry/kubedry/internal/kube"

// Chart shows how workloads and their pods changed over time. Its times are seconds from the start.
type Chart struct {
	Curves []Curve `json:"curves,omitempty"`
	Lanes  []Lane  `json:"lanes,omitempty"`
	// MoreLanes counts the pods that changed, but have no lane because there were too many.
	MoreLanes int `json:"moreLanes,omitempty"`
}

// Curve is a workload's ready and desired pods over time.
type Curve struct {
	Object  kube.Ref `json:"object"`
	Ready   []Step   `json:"ready"`
	Desired []Step   `json:"desired"`
}

// Step is a number of pods, and the time from which that number held.
type Step struct {
	From float64 `json:"from"`
	Pods int     `json:"pods"`
}

// Lane has the stages that one pod went through. The pod is in its workload's namespace.
type Lane struct {
	Pod      string   `json:"pod"`
	Workload kube.Ref `json:"workload"`
	Node     string   `json:"node,omitempty"`
	Spans    []Span   `json:"spans"`
}

// Span is a pod's stage, and the time at which the pod entered it.
// Reason is Kubernetes' own word for the stage, such as CrashLoopBackOff, if there is one.
type Span struct {
	From   float64 `json:"from"`
	Stage  Stage   `json:"stage"`
	Reason string  `json:"reason,omitempty"`
}

// Stage is where a pod is in its life.
type Stage string

// These are the stages. An Unplaced pod has no node yet.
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

// Stages lists every stage.
var Stages = []Stage{Unplaced, Starting, Ready, Unready, Failing, Succeeded, Terminating, Gone}

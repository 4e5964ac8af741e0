package twin

import (
	"context"
	"time"

	"github.com/kubedry/kubedry/internal/report"
)

// LabEndpoints is the two ports of a lab.
type LabEndpoints struct {
	// API serves the Kubernetes API. It is closed while the API server's static pod is down.
	API Endpoint
	// Control serves StatusRoute and the other calls of a lab's users.
	Control Endpoint
	// DrillToken is the bearer token with which a client of the API is kube.DrillUser.
	DrillToken string
}

// OpenLab prepares a twin that was started with Config.Lab, and lets its users in for good.
// From then on the twin's clock keeps step with the wall clock.
func (t *Twin) OpenLab() (LabEndpoints, error) {
	if _, err := OpenLabRoute.Call(t.ctx, t.client, Nothing{}, t.progress.showTwin); err != nil {
		return LabEndpoints{}, t.explain(err)
	}
	return LabEndpoints{API: t.ports.api, Control: t.ports.control, DrillToken: t.ports.credentials.DrillToken}, nil
}

// Wait blocks until the twin fails or the context of Start ends, and returns why. The error is never nil.
func (t *Twin) Wait() error {
	_, err := AwaitFailureRoute.Call(t.ctx, t.client, Nothing{}, nil)
	return t.explain(err)
}

// PrepareLab readies a cluster for a lab's users. It runs in the twin's process, on the twin's clock.
type PrepareLab func(ctx context.Context, cluster Cluster) (WarpReporter, error)

// WarpReporter calls warp, which runs the clock ahead, and describes what happened meanwhile.
// If warp fails, it returns that error.
type WarpReporter func(ctx context.Context, warp func() error) (Warp, error)

// The speeds and the warps that a lab takes.
const (
	MinSpeed = 0.01
	MaxSpeed = 1000
	// MaxWarp is more than anyone will wait for, and keeps the clock in range.
	MaxWarp = 365 * 24 * time.Hour
)

// SpeedRequest is the input of SpeedRoute.
type SpeedRequest struct {
	// Speed is how many times as fast as the wall clock the lab's clock is to run.
	Speed float64
}

// Valid reports whether a lab takes the speed.
func (r SpeedRequest) Valid() bool { return r.Speed >= MinSpeed && r.Speed <= MaxSpeed }

// WarpRequest is the input of WarpRoute.
type WarpRequest struct {
	// By is how far ahead the clock is to run.
	By time.Duration
}

// Valid reports whether a lab takes the warp.
func (r WarpRequest) Valid() bool { return r.By > 0 && r.By <= MaxWarp }

// PowerRequest is the input of PowerRoute.
type PowerRequest struct {
	Node string
	On   bool
}

// LabStatus is what a lab's twin says of itself. Its JSON form is a part of the output of kubedry lab status.
type LabStatus struct {
	// Source is the name of what the lab started as.
	Source string `json:"source,omitempty"`
	// Version is the version of Kubernetes.
	Version string    `json:"version,omitempty"`
	Clock   time.Time `json:"clock,omitzero"`
	Speed   float64   `json:"speed,omitempty"`
	// Serving is false while the API server's static pod is down.
	Serving    bool `json:"serving"`
	Nodes      int  `json:"nodes"`
	ReadyNodes int  `json:"readyNodes"`
	Pods       int  `json:"pods"`
	// ControlPlane has the names of the control plane's nodes.
	ControlPlane []string `json:"controlPlane,omitempty"`
	// Operators has the workloads whose real programs run, or are to run.
	Operators []LabOperator `json:"operators,omitempty"`
}

// LabOperator is a workload whose real program runs in a lab.
type LabOperator struct {
	// Name is NAMESPACE/NAME.
	Name string `json:"name"`
	// Pods counts the pods in which the program runs at present.
	Pods int `json:"pods"`
	// Problem says why the program has been given up, if it has. Its pods are then simulated.
	Problem string `json:"problem,omitempty"`
}

// Warp is what happened while a lab's clock ran ahead. Its JSON form is the output of kubedry lab warp.
type Warp struct {
	Played report.Duration `json:"played"`
	// Clock is the lab's time at the end.
	Clock time.Time `json:"clock"`
	// NewPods and GonePods count the pods that were created and removed, and Restarts the restarts of containers.
	NewPods  int             `json:"newPods"`
	GonePods int             `json:"gonePods"`
	Restarts int             `json:"restarts"`
	Timeline []report.Moment `json:"timeline"`
	// Problems is what is wrong at the end.
	Problems []report.Finding `json:"problems"`
}

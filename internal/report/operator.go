package report

import "github.com/kubedry/kubedry/internal/kube"

// Operator is a workload whose real program ran in the twin. What it wrote is among the changes, with By set.
type Operator struct {
	Object kube.Ref `json:"object"`
	// Images has the images that ran in a sandbox, in order.
	Images []string `json:"images,omitempty"`
	// Program is the program of this machine that ran in the image's place, with no sandbox.
	Program string `json:"program,omitempty"`
	// Wait is how long a resource that lags was waited for. It is on the wall clock.
	Wait Duration `json:"wait"`
	// Problem says what kept it from doing its work in the twin, if anything did.
	Problem string `json:"problem,omitempty"`
	// Stopped has the pods that went because of what it wrote.
	Stopped []StoppedPods `json:"stopped,omitempty"`
	// Errors has the last errors that it logged after the change.
	Errors []string `json:"errors,omitempty"`
}

// StoppedPods counts the pods of one workload that an operator has stopped.
type StoppedPods struct {
	Object kube.Ref `json:"object"`
	Pods   int      `json:"pods"`
	// Restarted is set if they were to be replaced, and not if the workload was scaled down or deleted.
	Restarted bool `json:"restarted,omitempty"`
}

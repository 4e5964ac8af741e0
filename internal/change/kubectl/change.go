package kubectl

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
)

// Cluster is what kubectl needs of a twin.
type Cluster interface {
	// Config returns a client configuration that has a Transport.
	Config() *rest.Config
	// Dir returns a private directory for the command's input files.
	Dir() string
}

// NewChange returns the change that runs inv against cluster.
func NewChange(inv Invocation, cluster Cluster) change.Change { return command{inv, cluster} }

type command struct {
	invocation Invocation
	cluster    Cluster
}

func (c command) Intents() []change.Intent { return []change.Intent{c.invocation.Intent()} }

func (c command) Start(context.Context) (change.Run, error) {
	run, err := start(c.invocation, c.cluster.Config(), c.cluster.Dir(), newTwinFactory)
	if err != nil {
		return nil, err
	}
	return run, nil
}

// Poll implements change.Run.
func (r *Run) Poll() change.Activity {
	return change.Activity{Waiting: r.Running(), Removed: r.recorder.Removed()}
}

// Result implements change.Run.
func (r *Run) Result() change.Result {
	maskValues := r.recorder.ValueMasker()
	return change.Result{
		Command: maskValues(r.invocation.Display),
		Output:  r.Output(),
		Err:     r.UsageError(),
		Drain:   r.invocation.Drain(),
	}
}

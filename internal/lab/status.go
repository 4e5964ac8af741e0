package lab

import (
	"context"
	"fmt"
	"time"

	"github.com/kubedry/kubedry/internal/twin"
)

// statusTimeout is how long a lab may take to say how it is.
const statusTimeout = 20 * time.Second

// Status describes a lab. One that cannot be used has only its Name, State and Problem.
type Status struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Problem says why the lab cannot be used. It is empty if it can.
	Problem string `json:"problem,omitempty"`

	// Server is the URL of the Kubernetes API.
	Server string `json:"server,omitempty"`
	// Kubeconfig and AuditLog are the paths of those files.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	AuditLog   string `json:"auditLog,omitempty"`
	// PID is the process ID of the lab's daemon.
	PID int `json:"pid,omitempty"`

	twin.LabStatus
}

// Status asks the lab how it is.
func (l Lab) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeoutCause(ctx, statusTimeout, fmt.Errorf("lab %q does not answer", l.Name))
	defer cancel()
	var at address
	ofTwin, err := call(ctx, l, twin.StatusRoute, twin.Nothing{}, nil)
	if err == nil {
		at, err = l.address()
	}
	if err != nil {
		return Status{Name: l.Name, State: l.State(), Problem: err.Error()}
	}
	pid, _ := l.lockHolder()
	return Status{
		Name: l.Name, State: Running, Server: at.Server, PID: pid,
		Kubeconfig: l.Kubeconfig(), AuditLog: l.file(auditFile),
		LabStatus: ofTwin,
	}
}

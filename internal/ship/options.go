package ship

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/rehearse/slice"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/history"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// Options says where to ship a change, and how.
type Options struct {
	Target Target
	// Store is where the change is recorded.
	Store    history.Store
	Terminal Terminal

	// Twin sets up the twins that rehearse the change. Their source is always a fresh copy of the target.
	Twin twin.Options
	// Horizon is how much cluster time a rehearsal plays at most. Zero leaves that to the rehearsal.
	Horizon time.Duration
	// Slicer picks the part of a large cluster that a rehearsal plays. If it is nil, that plays the whole cluster.
	Slicer *slice.Slicer
	// Policy decides the rehearsal's verdict. The findings that it allows cause no rollback either.
	Policy report.Policy

	// AllowUnsafe goes ahead after an unsafe verdict, and accepts the errors that the rehearsal found.
	AllowUnsafe bool
	// AllowUnknown goes ahead after a rehearsal that has a decisive blind spot which Policy does not allow.
	AllowUnknown bool
	// ForceConflicts takes over fields that another field manager has applied.
	ForceConflicts bool
	// WarningsAsErrors stops the change if the server warns of it in the dry run.
	WarningsAsErrors bool
	// NoRollback leaves a change in place that goes wrong.
	NoRollback bool

	// Settle is how long the cluster must stay healthy for the change to count as done.
	Settle time.Duration
	// WatchLimit is how long a change that is still in progress is watched.
	WatchLimit time.Duration

	// rehearser stands in for the twin in tests. It is nil otherwise.
	rehearser func(plan.Plan) (report.Report, error)
}

// Target is the real cluster that a change is made in.
type Target struct {
	Config *rest.Config
	// Context is the name of the kubeconfig's context, and Server is the API server's URL without credentials.
	Context, Server string
	// Namespaces are read one by one, besides the change's own, if the user may not list in all namespaces.
	Namespaces []string
}

// String names the cluster for a user.
func (t Target) String() string { return textfmt.Place(t.Context, t.Server) }

// Terminal is how a change talks to its user.
type Terminal interface {
	// Show is given each part of the record as it becomes known.
	Show(record report.Shipment, part render.Part)
	// Say is given each line of progress. It may be called from several goroutines.
	Say(line string)
	// SetStatus replaces a line of progress that need not be kept. An empty line clears it.
	SetStatus(line string)
	// Confirm asks a question. It returns how the user agreed, or "" if the user did not.
	Confirm(ctx context.Context, question string) (how string, err error)
}

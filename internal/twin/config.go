package twin

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/dryrun"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/twin/control"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// Config describes a twin. It is sent to the twin's process.
type Config struct {
	Source source.Source
	// LeftOut is set if the copy in Source is only a slice of a cluster. It describes the rest.
	LeftOut *leftout.Cluster
	// Version is the twin's Kubernetes version, from package release. If it is empty, the twin has the newest.
	Version string
	// Start is what the twin's clock shows at first, unless RealTime is set.
	Start time.Time
	// RealTime has the twin run on the wall clock.
	RealTime bool
	// Verbosity is the level of upstream's logs. At zero there are none.
	Verbosity   int
	Assumptions assumptions.File
	// WithoutStandIns has the names of the stand-ins that are switched off, from package standins.
	WithoutStandIns []string
	// Operators says whose real programs run.
	Operators operators.Settings
	// WebhookAnswers has what the source's own webhooks have answered about the change, or is nil.
	WebhookAnswers *dryrun.Answers
	// MaxPods, if set, takes the place of the limit on pods that follows from the cluster's size.
	MaxPods int
	// Lab is set if people will use the twin, through Twin.OpenLab.
	Lab bool
	// AuditLog, if set, is the file that the API server writes its audit log to.
	AuditLog string
	// Saved is set if a snapshot will be taken of the twin.
	Saved bool
	// StaticControlPlane has the control plane's components run only while their static pods do, as they always do
	// in a lab.
	StaticControlPlane bool
}

// StartFrom sets the source. The twin of a copy starts at the time when the copy was taken. Unless Version is set,
// it has the Kubernetes version that is nearest to the copy's. Either way it has the suffix of the copy's vendor.
func (c *Config) StartFrom(src source.Source) {
	c.Source = src
	c.Start = time.Now()
	if src.Copy != nil {
		nearest, _ := release.Nearest(src.Copy.Version)
		c.Start = src.Copy.Taken
		c.Version = release.WithSuffixOf(src.Copy.Version, cmp.Or(c.Version, nearest))
	}
}

// Options is a twin's Config, and what its parent process does for it.
type Options struct {
	Config
	// Home is the directory below which operators' images are kept, and a diagnostic file is saved if the twin fails.
	Home string
	// Log gets upstream's logs, with credentials masked, if Verbosity asks for them. It must be set with a Program.
	Log io.Writer
	// OnProgress is told what the twin is doing, about ten times a second. It may be nil.
	OnProgress func(Progress)
	// OnPull is told how far an operator's image has been pulled, and gets the zero Progress at the end. It may be nil.
	OnPull func(Progress)
	// LookUp asks an image's registry. It is nil if no registry may be asked.
	LookUp func(context.Context, registry.Query) registry.Image
	// Program, if set, is run when a job calls StartProgram, and is killed when the twin ends.
	Program Program
	// APIPort is the loopback port of the Kubernetes API, for a lab or a Program. If it is 0, any free port is taken.
	APIPort int
}

// Progress says what a twin is doing, and for how much cluster time it has done so.
type Progress = control.Progress

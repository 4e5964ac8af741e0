package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/registry"
	"github.com/kubedry/kubedry/internal/wake"
)

func (f *rehearsalFlags) rehearseKubectl(ctx context.Context, line kubectl.Line) error {
	f.findConfig()
	if err := f.validateRepeatable(); err != nil {
		return err
	}
	line.Namespace = *f.connection.Namespace
	command, err := wake.Unless(ctx, func() (kubectl.Invocation, error) { return line.Load(ctx, f.streams.In) })
	if err != nil {
		return err
	}
	options, err := f.twinOptions(ctx, live.Options{Namespaces: command.Namespaces, Kubelets: true})
	if err != nil {
		return err
	}
	command.WarningsAsErrors, command.DefaultNamespace = f.warningsAsErrors, options.Source.Namespace()
	// A live cluster may authorize by more than the RBAC that a twin has, so there --as only says who reads.
	if f.against != "" {
		command.As = rest.ImpersonationConfig{UserName: *f.connection.Impersonate, UID: *f.connection.ImpersonateUID, Groups: *f.connection.ImpersonateGroup}
	}
	return f.rehearse(ctx, options, rehearse.Plan{Command: command})
}

// twinOptions reads the assumptions and the source.
func (f *rehearsalFlags) twinOptions(ctx context.Context, reading live.Options) (twin.Options, error) {
	return wake.Unless(ctx, func() (o twin.Options, err error) {
		o = twin.Options{Config: twin.Config{RealTime: f.realTime, Verbosity: f.verbosity, Version: f.version, MaxPods: f.maxPods}, Home: home(), Log: f.streams.ErrOut}
		if o.Assumptions, err = f.assumptions(ctx); err != nil {
			return o, err
		}
		src, err := f.source(ctx, reading)
		if err != nil {
			return o, err
		}
		o.StartFrom(src)
		if offline := os.Getenv("KUBEDRY_OFFLINE"); !f.offline && slices.Contains([]string{"", "0", "false"}, offline) {
			o.LookUp = new(registry.Client).LookUp
		}
		return o, nil
	})
}

// rehearse writes the report to Out, and everything else to ErrOut.
func (f *rehearsalFlags) rehearse(ctx context.Context, options twin.Options, plan rehearse.Plan) error {
	outcome, err := f.play(ctx, options, plan)
	if err != nil {
		return err
	}
	_, _ = io.WriteString(f.streams.ErrOut, textfmt.Printable(outcome.Output))
	r, command := outcome.Report, plan.Command
	manifest.Locate(command.Manifests, cmp.Or(command.Namespace, command.DefaultNamespace, metav1.NamespaceDefault), r.Findings, r.Changes)
	return f.publish(r.Verdict, render.Rehearsal(r))
}

func (f *rehearsalFlags) play(ctx context.Context, options twin.Options, plan rehearse.Plan) (rehearse.Outcome, error) {
	// A program's output would land in the middle of the progress line.
	progress := newProgressLine(f.streams.ErrOut, f.verbosity == 0 && plan.Program == nil)
	defer progress.clear()
	options.OnProgress, plan.Horizon = progress.show, f.horizon
	return rehearse.Repeat(ctx, options, plan, f.policy, f.runs, progress.bar)
}

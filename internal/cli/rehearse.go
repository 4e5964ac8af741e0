package cli

import (
	"context"
	"io"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubedry/kubedry/internal/kubectl"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// rehearse writes the report to Out, and everything else to ErrOut.
func (f *rehearsalFlags) rehearse(ctx context.Context, line kubectl.Line, streams genericiooptions.IOStreams) (report.Verdict, error) {
	if err := f.validate(); err != nil {
		return "", err
	}
	policy, err := f.policy()
	if err != nil {
		return "", err
	}
	options := twin.Options{Config: twin.Config{Start: time.Now(), RealTime: f.realTime, Verbosity: f.verbosity}, Home: home(), Log: streams.ErrOut}
	plan, err := interruptibly(ctx, func() (plan rehearse.Plan, err error) {
		if options.Assumptions, err = f.assumptions(ctx); err != nil {
			return plan, err
		}
		return f.plan(ctx, line, streams.In)
	})
	if err != nil {
		return "", err
	}

	progress := newProgressLine(streams.ErrOut, f.verbosity == 0)
	options.OnProgress = progress.show
	outcome, err := rehearse.Run(ctx, options, plan, policy)
	progress.clear()
	if err != nil {
		return "", err
	}
	_, _ = io.WriteString(streams.ErrOut, report.Printable(outcome.Output))
	if f.report == "json" {
		return outcome.Report.Verdict, report.WriteJSON(streams.Out, outcome.Report)
	}
	return outcome.Report.Verdict, report.WriteText(streams.Out, outcome.Report, terminalOf(streams.Out))
}

func (f *rehearsalFlags) plan(ctx context.Context, line kubectl.Line, stdin io.Reader) (plan rehearse.Plan, err error) {
	plan.Horizon, line.Namespace = f.horizon, *f.connection.Namespace
	if plan.Command, err = line.Load(ctx, stdin); err != nil {
		return plan, err
	}
	plan.Command.As, plan.Command.WarningsAsErrors = f.impersonation(), f.warningsAsErrors
	plan.Source, err = f.source(ctx)
	return plan, err
}

// interruptibly returns when ctx ends even if work, which may be reading a pipe, cannot be stopped.
func interruptibly[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := work()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

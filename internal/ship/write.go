package ship

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// draftRun is a draft that is being made in the real cluster. Its exported methods are those of plan.Run.
type draftRun interface {
	Sending() bool
	Record() change.Record
	Abandon()
	Wait() error
	// wroteBesidesJournal reports whether the run, which has ended, has changed what the undo file has no effect for.
	wroteBesidesJournal() bool
}

type planRun struct{ *plan.Run }

func (r planRun) wroteBesidesJournal() bool { return r.Removed() }

// writeAndWatch runs a confirmed draft in the real cluster, watches it, and rolls it back if it goes wrong.
func (s *shipment) writeAndWatch(ctx context.Context, d *draft) (err error) {
	ctx, stop := s.cluster.whileReachable(ctx)
	defer stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	observer, err := d.view.Start(ctx)
	if err != nil {
		return err
	}
	journal, err := s.newJournal(d)
	if err != nil {
		return fmt.Errorf("keeping what undo needs: %w", err)
	}
	defer journal.Close() //nolint:errcheck // every line has been synced
	if err := s.begin(StepWrite); err != nil {
		return err
	}

	w := s.newWatch(ctx, observer, d)
	run, err := w.startDraft(ctx, d, journal)
	if err != nil {
		return err
	}
	s.wrote = true
	errorsSeen, err := w.follow(ctx, run)
	run.Abandon()
	writeErr := run.Wait()
	s.wrote = s.mayHaveWritten(run)
	if err != nil {
		return err
	}
	if !s.wrote && w.record.Failure != "" {
		return w.refusedBeforeAnyWrite(ctx, writeErr)
	}
	return w.conclude(ctx, errorsSeen)
}

func (s *shipment) newJournal(d *draft) (*undo.Journal, error) {
	if d.helm == nil {
		return undo.NewJournal(s.UndoFile(), d.Plan, d.dependents)
	}
	return undo.NewHelmJournal(s.UndoFile(), d.Plan, d.dependents, helm.OriginOf(d.helm.command, d.helm.before))
}

// startDraft begins to make a draft in the real cluster.
func (w *watch) startDraft(ctx context.Context, d *draft, journal *undo.Journal) (_ draftRun, err error) {
	if d.helm != nil {
		w.helm, err = w.startHelm(ctx, d.helm, journal)
		return w.helm, err
	}
	run, err := w.start(ctx, d.Plan, journal)
	return planRun{run}, err
}

// start runs a plan in the real cluster.
func (w *watch) start(ctx context.Context, p plan.Plan, journal plan.Journal) (*plan.Run, error) {
	options := plan.RunOptions{Config: w.cluster.config, Observer: w.observer, Journal: journal, Say: w.Terminal.Say}
	return plan.Start(ctx, p, options)
}

// mayHaveWritten is false only if it is certain that a run, which has ended, changed nothing.
func (s *shipment) mayHaveWritten(run draftRun) bool {
	effects, err := undo.Read(s.UndoFile())
	return err != nil || len(effects) > 0 || run.wroteBesidesJournal()
}

// refusedBeforeAnyWrite returns the error for a run that failed with writeErr before it changed anything.
func (w *watch) refusedBeforeAnyWrite(ctx context.Context, writeErr error) error {
	if err := w.cluster.ping(ctx); err != nil {
		return err
	}
	stop := stopError{reason: sentence(w.record.Failure)}
	if errors.Is(writeErr, plan.ErrStale) {
		stop.advice = runAgain
	}
	return stop
}

package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// helmPause is how long Helm must have made no write for it to count as waiting.
const helmPause = 2 * time.Second

// helmRun is Helm at work in the real cluster.
type helmRun struct {
	*helmDraft
	watch    *watch
	task     *change.Task
	journal  *undo.Journal
	recorder *change.Recorder
	gate     *helm.Gate
	// check returns plan.ErrStale if the plan no longer held at its first call.
	check func() error

	// ownRun is set once the draft's own steps have been started.
	ownRun atomic.Pointer[plan.Run]
	// exit and wrote are set before the task ends.
	exit  twin.ProgramExit
	wrote bool
}

// startHelm makes a draft's own steps and then runs Helm, in the background.
func (w *watch) startHelm(ctx context.Context, h *helmDraft, journal *undo.Journal) (_ *helmRun, err error) {
	r := &helmRun{helmDraft: h, watch: w, journal: journal}
	r.check = sync.OnceValue(func() error { return r.checkCurrent(ctx) })
	if r.recorder, err = w.newRecorder(); err != nil {
		return nil, err
	}
	r.gate, err = helm.NewGate(helm.GateOptions{
		Config:  w.cluster.config,
		Next:    r.recorder,
		Before:  h.historyForHelm(),
		Planned: h.planned,
		Check:   r.check,
		CheckRevision: func(made *helm.Revision) error {
			return h.command.CheckRevision(made, h.planned.Revision, h.subcharts)
		},
		Journal: journal,
		Say:     w.Terminal.Say,
	})
	if err != nil {
		return nil, err
	}
	r.task = change.Go(ctx, r.perform)
	return r, nil
}

// checkCurrent returns plan.ErrStale if the release, or any of its objects, is not as it was when the plan was made.
// Later changes cannot be told from those that the chart's own hooks make.
func (r *helmRun) checkCurrent(ctx context.Context) error {
	cluster := r.watch.cluster
	now, err := r.command.Release.ReadHistory(ctx, cluster.config)
	if err = cmp.Or(err, r.before.CheckSame(r.command.Release, now)); err != nil {
		return err
	}
	steps := kube.Filter(r.planned.Steps, func(s plan.Step) bool { return !r.planned.Hooks.Has(s.Object) })
	stale := []error{cluster.client.CheckAllCurrent(ctx, plan.Plan{Steps: steps})}
	for _, e := range r.planned.Unchanged {
		now, err := cluster.client.Get(ctx, e.Target)
		if err != nil {
			return err
		}
		if now == nil {
			stale = append(stale, fmt.Errorf("%w: %s has been deleted", plan.ErrStale, e.Object))
		} else if edited := undo.UserEdits(e.Target, e.Before, now); len(edited) > 0 {
			stale = append(stale,
				fmt.Errorf("%w: %s has been changed, at %s", plan.ErrStale, e.Object, textfmt.Some(edited, 3)))
		}
	}
	return errors.Join(stale...)
}

func (r *helmRun) perform(ctx context.Context) error {
	w := r.watch
	if len(r.ownSteps) > 0 {
		if err := r.check(); err != nil {
			return err
		}
		run, err := w.start(ctx, r.ownPlan(), r.journal)
		if err != nil {
			return err
		}
		r.ownRun.Store(run)
		err = run.Wait()
		r.wrote = len(run.Record().Changes()) > 0
		if err != nil {
			return err
		}
	}
	config, err := r.back.holding(through(w.cluster.config, r.gate))
	if err != nil {
		return err
	}
	r.exit, err = w.runHelmForReal(ctx, r.command, config)
	wrote, refusal := r.gate.Close()
	r.wrote = r.wrote || wrote
	if made := r.gate.Made(); made != nil {
		w.unlockRelease(ctx, r.command.Release, made)
	}
	if err = cmp.Or(refusal, err); err != nil || r.exit.Status != "" || r.back == nil {
		return err
	}
	return w.runToEnd(ctx, removeStuckPods(r.back.objects()))
}

// unlockRelease marks a revision as failed if Helm has left it pending. It does so even after an interrupt.
// If that cannot be done now, an undo does it.
func (w *watch) unlockRelease(ctx context.Context, release helm.Release, made *helm.Mark) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingTimeout)
	defer cancel()
	history, err := release.ReadHistory(ctx, w.cluster.config)
	if err != nil || !made.Is(history.Latest()) {
		return
	}
	steps, err := release.MarkFailed(history.Latest(), "Stopped by kubedry, in change "+w.ID)
	if err == nil && len(steps) > 0 {
		err = w.runToEnd(ctx, plan.Plan{Steps: steps})
	}
	if err != nil {
		w.Terminal.Say(fmt.Sprintf("revision %d is left pending: %v", made.Number, err))
	}
}

// runToEnd makes writes that are no part of the change's own record.
func (w *watch) runToEnd(ctx context.Context, p plan.Plan) error {
	options := plan.RunOptions{Config: w.cluster.config, Observer: w.observer}
	if p.RemoveStuckPods { // the others are to Helm's records
		options.Say = w.Terminal.Say
	}
	run, err := plan.Start(ctx, p, options)
	if err == nil && run.Wait() != nil {
		return errors.New(run.Record().Failure)
	}
	return err
}

// removeStuckPods returns the plan that deletes the broken pods which stay when Helm has reverted those objects.
func removeStuckPods(reverted []kube.Ref) plan.Plan {
	return plan.Plan{Intent: change.UndoIntent(), RemoveStuckPods: true, AlsoReverted: reverted}
}

// Sending is true until Helm first waits, as it does for a hook or for its objects to be ready.
func (r *helmRun) Sending() bool {
	last := r.gate.LastWrite()
	return r.task.Running() && (last.IsZero() || time.Since(last) < helmPause)
}

func (r *helmRun) Record() change.Record {
	var exit *twin.ProgramExit
	if !r.task.Running() {
		exit = &r.exit
	}
	record := r.programCommand().RecordOf(r.recorder, exit)
	if own := r.ownRun.Load(); own != nil {
		requests := kube.Filter(own.Record().Requests(), func(q change.Request) bool {
			return !program.IsHelmRecord(q.Object)
		})
		record = change.Join(change.NewRecord(change.UndoIntent(), requests...), record)
	}
	if err := r.task.Err(); err != nil && exit != nil {
		record.Failure = r.recorder.StrictMasker()(err.Error())
	}
	return record
}

func (r *helmRun) Abandon() { r.task.Abandon() }

func (r *helmRun) Wait() error {
	<-r.task.Done()
	return r.task.Err()
}

func (r *helmRun) wroteBesidesJournal() bool { return r.wrote }

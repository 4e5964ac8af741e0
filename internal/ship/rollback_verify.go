package ship

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// maxRecovery is how long the cluster gets to recover. It is a Deployment's default progress deadline.
const maxRecovery = observe.DefaultDeadline

const deleteByHand = "Delete such an object with kubedry ship delete, once its data is no longer needed."

// expectsRecovery reports whether there is any point in waiting. There is none if what went wrong is still in place.
func (r *rollback) expectsRecovery() bool {
	if slices.ContainsFunc(r.causes, func(f report.Finding) bool { return r.hasConflict(f.Object) }) {
		return false
	}
	return len(r.reverted) > 0 || len(r.leftovers()) == 0
}

// awaitRecovery waits until all that the change reached is as ready as before, and stays so.
// If the time runs out, it returns what is not.
func (w *watch) awaitRecovery(ctx context.Context) ([]string, error) {
	w.beginEvenIfUnrecorded(StepVerify)
	var began, healthySince time.Time
	for {
		if err := w.poll(ctx); err != nil {
			return nil, err
		}
		if began.IsZero() {
			began = w.now
		}
		unrecovered := w.judge.Unrecovered()
		if healthySince.IsZero() || len(unrecovered) > 0 || w.cluster.unreachable.Load() {
			healthySince = w.now
		}
		settled := w.now.Sub(healthySince) >= w.Settle
		outOfTime := len(unrecovered) > 0 && w.now.Sub(began) >= min(w.WatchLimit, maxRecovery)
		if settled || outOfTime {
			return unrecovered, nil
		}
		w.sayWaiting(unrecovered)
		if err := kube.Sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// leftovers returns all of the change that has not been reverted, each with the reason.
func (r *rollback) leftovers() []report.Leftover {
	var left []report.Leftover
	for _, c := range r.reversal.Conflicts {
		left = append(left, report.Leftover{Object: c.Object, Field: c.Section.String(), Reason: "it " + c.What})
	}
	defaultReason := "the cluster kept changing while its rollback was being checked"
	if len(r.jobsRun) > 0 {
		defaultReason = fmt.Sprintf("%s has run", r.jobsRun[0])
	}
	for _, part := range r.reversal.Parts {
		if !r.reverted.Has(idOf(part)) {
			skipped := r.skipped[idOf(part)]
			left = append(left, leftover(part, cmp.Or(skipped.reason, defaultReason)))
		}
	}
	return left
}

// finish ends the change. It counts as rolled back only if nothing is left or lost, and the cluster has recovered.
func (r *rollback) finish(ctx context.Context, unrecovered []string) error {
	lost, err := r.losses(ctx)
	if err != nil {
		return err
	}
	r.Losses = slices.Concat(lost, r.caveats)
	unreverted := r.leftovers()
	r.Left = slices.Concat(unreverted, r.lasting)
	if len(lost)+len(r.Left)+len(unrecovered) == 0 && r.helmErr == nil {
		r.end(report.RolledBack, r.Reason, "The change has been taken back, and the cluster has recovered.")
		return nil
	}

	var advice []string
	for _, job := range r.jobsRun {
		advice = append(advice, fmt.Sprintf("It is not rolled back, because %s has run, and the old version may not "+
			"work with what that did. Check that first, or fix the new version.", job))
	}
	if len(r.jobsRun) == 0 {
		advice = append(advice, textfmt.Each(r.Left, describeLeftover)...)
	}
	for _, loss := range lost {
		advice = append(advice, "Lost: "+loss)
	}
	if len(unrecovered) > 0 {
		advice = append(advice, fmt.Sprintf("The cluster is not as ready as before: %s. Run kubedry why for the cause.",
			textfmt.Some(unrecovered, 3)))
	}
	if r.helmErr != nil {
		advice = append(advice, fmt.Sprintf("Helm could not go back, so check helm history: %v", r.helmErr))
	}
	isData := func(l report.Leftover) bool { return l.Reason == holdsData }
	switch {
	case len(r.jobsRun) > 0, r.helmErr != nil, len(kube.Filter(unreverted, isData)) < len(unreverted):
		advice = append(advice, "To undo what is left of the change: "+r.undoCommand())
	case slices.ContainsFunc(r.Left, isData):
		advice = append(advice, deleteByHand)
	}
	r.end(report.NeedsPerson, r.Reason, strings.Join(advice, "\n"))
	return nil
}

// losses returns, as sentences, what the change or its rollback has destroyed.
func (r *rollback) losses(ctx context.Context) ([]string, error) {
	// A claim goes only after its pod, and so may have gone since the last pass looked at it.
	deletedClaims := kube.Filter(r.effects, func(e undo.Effect) bool {
		return e.Is(kube.KindPersistentVolumeClaim) && e.Action() == report.Deleted
	})
	latest, err := undo.Reverse(ctx, r.cluster.client, deletedClaims)
	if err != nil {
		return nil, err
	}
	lost := slices.Concat(r.Losses, r.reversal.Losses, latest.Losses)
	for _, part := range latest.Parts {
		lost = append(lost, fmt.Sprintf("%s has been deleted.", part.Object))
	}
	traced, _ := r.judge.Findings()
	lost = append(lost, dataLosses(traced)...)
	slices.Sort(lost)
	return slices.Compact(lost), nil
}

// dataLosses returns, as sentences, the findings which say that data is gone.
func dataLosses(findings []report.Finding) []string {
	var losses []string
	for _, f := range findings {
		if f.Code == report.DataLoss && f.Severity == report.Error {
			losses = append(losses, fmt.Sprintf("%s: %s", f.Object, f.Summary))
		}
	}
	return losses
}

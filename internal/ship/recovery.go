package ship

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/wake"
)

// longestRecovery is a Deployment's default progress deadline.
const longestRecovery = diagnose.DefaultDeadline

// expectsRecovery reports whether there is any point in waiting: not if what went wrong is still in place.
func (r *rollback) expectsRecovery() bool {
	if slices.ContainsFunc(r.faults, func(f report.Finding) bool { return r.hasConflict(f.Object) }) {
		return false
	}
	return len(r.done) > 0 || len(r.leftovers()) == 0
}

// awaitRecovery waits until what the change reached is as well as before, and stays so. It returns what is not.
func (w *watch) awaitRecovery(ctx context.Context) ([]string, error) {
	w.beginAnyway("verify")
	var began, calm time.Time
	for {
		if err := w.look(ctx); err != nil {
			return nil, err
		}
		unwell := w.live.Unrecovered()
		began = cmp.Or(began, w.now)
		if calm.IsZero() || len(unwell) > 0 || w.cluster.silent.Load() {
			calm = w.now
		}
		if w.now.Sub(calm) >= w.Settle || len(unwell) > 0 && w.now.Sub(began) >= min(w.Limit, longestRecovery) {
			return unwell, nil
		}
		w.tell("waiting", unwell)
		if err := wake.After(ctx, lookPause); err != nil {
			return nil, err
		}
	}
}

// leftovers returns all of the change that has not gone back.
func (r *rollback) leftovers() []report.Leftover {
	var left []report.Leftover
	for _, conflict := range r.reversal.Conflicts {
		left = append(left, report.Leftover{Object: conflict.Object, Field: conflict.Section.String(), Reason: "it " + conflict.What})
	}
	otherwise := "the cluster kept changing while its rollback was being checked"
	if len(r.jobsRun) > 0 {
		otherwise = fmt.Sprintf("%s has run", r.jobsRun[0])
	}
	for _, part := range r.reversal.Parts {
		if !r.done.Has(idOf(part)) {
			left = append(left, leftover(part, cmp.Or(r.held[idOf(part)].reason, otherwise)))
		}
	}
	return left
}

// conclude ends the change. It counts as rolled back only if nothing is left, nothing is lost, and all is well.
func (r *rollback) conclude(ctx context.Context, unwell []string) error {
	lost, err := r.losses(ctx)
	if err != nil {
		return err
	}
	r.Losses, r.Left = slices.Concat(lost, r.caveats), r.leftovers()
	if len(lost)+len(r.Left)+len(unwell) == 0 {
		r.end(report.RolledBack, r.Reason, "The change has been taken back, and the cluster has recovered.")
		return nil
	}

	var advice []string
	for _, job := range r.jobsRun {
		advice = append(advice, fmt.Sprintf(
			"It is not rolled back, because %s has run, and the old version may not work with what that did. Check that first, or mend the new version.", job))
	}
	if len(r.jobsRun) == 0 {
		advice = append(advice, textfmt.Each(r.Left, describeLeftover)...)
	}
	for _, loss := range lost {
		advice = append(advice, "Lost: "+loss)
	}
	if len(unwell) > 0 {
		advice = append(advice, "The cluster is not as ready as before: "+textfmt.Some(unwell, 3)+". kubedry why says why.")
	}
	if len(r.Left) > 0 {
		advice = append(advice, "To undo what is left of the change: kubedry undo "+r.ID)
	}
	r.end(report.NeedsPerson, r.Reason, strings.Join(advice, "\n"))
	return nil
}

// losses returns, as sentences, what the change or its rollback has destroyed.
func (r *rollback) losses(ctx context.Context) ([]string, error) {
	// A claim goes only after its pod, and so may have gone since the last pass looked at it.
	claims := slices.DeleteFunc(slices.Clone(r.effects), func(e undo.Effect) bool {
		return !e.Is(kube.KindPersistentVolumeClaim) || e.Action() != report.Deleted
	})
	latest, err := undo.Reverse(ctx, r.cluster.client, claims)
	if err != nil {
		return nil, err
	}
	lost := slices.Concat(r.Losses, r.reversal.Losses, latest.Losses)
	for _, part := range latest.Parts {
		lost = append(lost, fmt.Sprintf("%s has been deleted.", part.Object))
	}
	traced, _ := r.live.Findings()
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

func describeLeftover(l report.Leftover) string {
	where := ""
	if l.Field != "" {
		where = ", at " + l.Field
	}
	return l.Object.String() + " is left as it is" + where + ": " + strings.TrimSuffix(l.Reason, ".") + "."
}

// Package undo keeps what it takes to put a change back, and works out the steps that do.
package undo

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// manager is the field manager of an undo, until the earlier owners are put back.
const manager = "kubedry-undo"

// Reversal is the way back from a change.
type Reversal struct {
	// Parts has what can go back, in the order in which to write it.
	Parts []Part
	// Conflicts has the later edits that stand in the way. No part overwrites them.
	Conflicts []Conflict
	// Losses says what is gone, and is not brought back by any part.
	Losses []string
}

// Conflict is a later edit that keeps an object, or a section of one, from going back.
type Conflict struct {
	Object  kube.Ref
	Section plan.Section
	// What completes a sentence about the object, as in "has been deleted since".
	What string
}

func (c Conflict) String() string { return fmt.Sprintf("%s %s", c.Object, c.What) }

// Reverse compares effects with the cluster as it is now. What is already as it was needs no part.
func Reverse(ctx context.Context, client plan.Client, effects []Effect) (Reversal, error) {
	r := &reverser{client: client, patience: time.Now().Add(deletionPatience)}
	for _, e := range effects {
		if err := r.reverse(ctx, e); err != nil {
			return Reversal{}, fmt.Errorf("%s: %w", e.Object, err)
		}
	}
	slices.SortStableFunc(r.Parts, func(a, b Part) int { return int(a.turn() - b.turn()) })
	return r.Reversal, nil
}

type reverser struct {
	Reversal
	client   plan.Client
	patience time.Time
}

func (r *reverser) conflict(e Effect, what string) {
	r.Conflicts = append(r.Conflicts, Conflict{Object: e.Object, What: what})
}

func editedAt(paths []string) string { return "has been edited since, at " + textfmt.Some(paths, 3) }

// madeAgain is the conflict with an object that has only the name of the change's.
const madeAgain = "has been deleted and created again since"

func (r *reverser) reverse(ctx context.Context, e Effect) error {
	if e.Action() == report.Deleted && IsReplaced(e.Edit) {
		return nil
	}
	now, err := r.settled(ctx, e)
	if err != nil {
		return err
	}
	terminating := now != nil && now.GetDeletionTimestamp() != nil
	replaced := e.Action() == report.Updated && e.Before.GetUID() != e.After.GetUID()
	switch {
	case e.Action() == report.Created && (now == nil || terminating):
		return nil
	case terminating && e.Before.GetDeletionTimestamp() == nil:
		r.conflict(e, "is still being deleted; kubedry why says what holds it")
		return nil
	case e.Action() == report.Created:
		return r.remove(e, now)
	case e.Action() == report.Deleted, replaced:
		return r.bringBack(ctx, e, now)
	}
	return r.restore(ctx, e, now)
}

// deletionPatience is how long, in all, deletions that are under way get to finish.
const deletionPatience = time.Minute

// settled returns the object once it is no longer on its way out because of the change.
func (r *reverser) settled(ctx context.Context, e Effect) (*unstructured.Unstructured, error) {
	for {
		now, err := r.client.Get(ctx, e.Target)
		if err != nil || now == nil || e.Action() != report.Deleted || time.Now().After(r.patience) {
			return now, err
		}
		leaving := now.GetDeletionTimestamp() != nil
		if !leaving && e.With != nil && now.GetUID() == e.Before.GetUID() {
			owner, err := r.client.Get(ctx, e.With.Target)
			if err != nil {
				return nil, err
			}
			leaving = owner == nil
		}
		if !leaving {
			return now, nil
		}
		time.Sleep(time.Second / 2)
	}
}

// filledIn has the fields that controllers set in an object that someone else made.
var filledIn = regexp.MustCompile(`^(secrets$|spec\.(nodeName|volumeName|storageClassName|claimRef|finalizers)\b)|\.caBundle$`)

// edits returns where someone has changed an object since it was made.
func edits(t plan.Target, made, now *unstructured.Unstructured) []string {
	if now.Object["type"] == string(corev1.SecretTypeServiceAccountToken) { // a controller fills it in
		return nil
	}
	_, aggregates := now.Object["aggregationRule"]
	return slices.DeleteFunc(t.Edited(made, now), func(field string) bool {
		return filledIn.MatchString(field) || isAutoscaled(field, now) || aggregates && strings.HasPrefix(field, "rules")
	})
}

// isAutoscaled reports whether field is a number of replicas that an autoscaler has chosen.
// It needs the whole object, since a Scale has no managedFields.
func isAutoscaled(field string, whole *unstructured.Unstructured) bool {
	return field == plan.Replicas.String() && slices.ContainsFunc(whole.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "scale" && e.Manager != manager && !strings.HasPrefix(e.Manager, kube.KubectlAgent)
	})
}

// whyNotRemove says what keeps the object now from being deleted as the one that the change made. It is empty if nothing does.
func whyNotRemove(e Effect, now *unstructured.Unstructured) string {
	if e.Doubtful {
		// The dry run's object had a UID and addresses of its own, so only the manager tells whose this is.
		owners := now.GetManagedFields()
		if len(owners) > 0 && !slices.ContainsFunc(owners, func(o metav1.ManagedFieldsEntry) bool { return o.Manager == e.Manager }) {
			return "has been created by someone else"
		}
		return ""
	}
	if !e.isAbout(now) {
		return madeAgain
	}
	if edited := edits(e.Target, e.After, now); len(edited) > 0 {
		return editedAt(edited)
	}
	return ""
}

// remove takes away what the change made.
func (r *reverser) remove(e Effect, now *unstructured.Unstructured) error {
	if why := whyNotRemove(e, now); why != "" {
		r.conflict(e, why)
		return nil
	}
	part := Part{Target: e.Target}
	err := part.addDeletion(now)
	r.Parts = append(r.Parts, part)
	return err
}

func (p *Part) addDeletion(now *unstructured.Unstructured) error {
	switch {
	case p.Is(kube.KindPersistentVolumeClaim):
		p.lose("%s is deleted, and with it whatever has been written there, unless its volume is retained.", p.Object)
	case p.Is(kube.KindJob):
		p.Caveats = append(p.Caveats, fmt.Sprintf("Whatever %s has done stays done.", p.Object))
	}
	step, err := plan.Delete(p.Target, now)
	p.steps = append(p.steps, step)
	return err
}

// Package undo keeps what it takes to revert a change, and works out the requests that do so. It sends none of them.
//
// While a change is made, a [Journal] writes each object before and after to the undo file. [Read] turns that file
// into one [Effect] for each object. [Reverse] compares the effects with the cluster as it is now, and returns
// [Part]s, which can be reverted one by one. [Steps] turns the parts that were chosen into requests.
package undo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// fieldManager makes an undo's writes. The earlier managers get their fields back afterwards.
const fieldManager = "kubedry-undo"

const (
	// maxDeletionWait is how long, in all, Reverse waits for deletions that are under way.
	maxDeletionWait = time.Minute
	deletionPoll    = time.Second / 2
)

// Reversal is what it would take to revert a change.
type Reversal struct {
	// Parts has what can be reverted, in the order in which to write it.
	Parts []Part
	// Conflicts has the later edits that stand in the way. No part overwrites them.
	Conflicts []Conflict
	// Losses says what is gone, and is not brought back by any part.
	Losses []string
}

// Conflict is a later edit that keeps an object, or a section of an object, from being reverted.
type Conflict struct {
	Object  kube.Ref
	Section plan.Section
	// What completes a sentence about the object, as in "has been deleted since".
	What string
}

func (c Conflict) String() string { return fmt.Sprintf("%s %s", c.Object, c.What) }

// otherObject is the conflict with an object that has the name of the change's, but another UID.
const otherObject = "has been deleted and created again since"

func editedAt(paths []string) string { return "has been edited since, at " + textfmt.Some(paths, 3) }

// Reverse compares effects with the cluster as it is now. What is already as it was before needs no part.
func Reverse(ctx context.Context, client plan.Client, effects []Effect) (Reversal, error) {
	r := &reverser{client: client, deadline: time.Now().Add(maxDeletionWait)}
	for _, e := range effects {
		if err := r.reverse(ctx, e); err != nil {
			return Reversal{}, fmt.Errorf("%s: %w", e.Object, err)
		}
	}
	slices.SortStableFunc(r.Parts, func(a, b Part) int { return cmp.Compare(a.phase(), b.phase()) })
	return r.Reversal, nil
}

// reverser builds a Reversal.
type reverser struct {
	Reversal
	client plan.Client
	// deadline ends the wait for deletions.
	deadline time.Time
}

func (r *reverser) addConflict(e Effect, what string) {
	r.Conflicts = append(r.Conflicts, Conflict{Object: e.Object, What: what})
}

func (r *reverser) addLoss(format string, args ...any) {
	r.Losses = append(r.Losses, fmt.Sprintf(format, args...))
}

func (r *reverser) reverse(ctx context.Context, e Effect) error {
	if ControllerReplaces(e.Edit) {
		return nil
	}
	now, err := r.getAfterDeletion(ctx, e)
	if err != nil {
		return err
	}
	terminating := now != nil && now.GetDeletionTimestamp() != nil
	if e.Action() == report.Created {
		if now == nil || terminating {
			return nil
		}
		return r.undoCreation(e, now)
	}
	if terminating && e.Before.GetDeletionTimestamp() == nil {
		r.addConflict(e, "is still being deleted; run kubedry why to see what blocks that")
		return nil
	}
	if e.Action() == report.Deleted || e.Before.GetUID() != e.After.GetUID() {
		return r.undoDeletion(ctx, e, now)
	}
	return r.undoUpdate(ctx, e, now)
}

// getAfterDeletion returns the effect's object, or nil. If the change's deletion of it is under way, it waits for that.
func (r *reverser) getAfterDeletion(ctx context.Context, e Effect) (*unstructured.Unstructured, error) {
	for {
		now, err := r.client.Get(ctx, e.Target)
		if err != nil || now == nil || e.Action() != report.Deleted || time.Now().After(r.deadline) {
			return now, err
		}
		leaving := now.GetDeletionTimestamp() != nil
		// The garbage collector may not have come to the object yet.
		if !leaving && e.TakenBy != nil && now.GetUID() == e.Before.GetUID() {
			owner, err := r.client.Get(ctx, e.TakenBy.Target)
			if err != nil {
				return nil, err
			}
			leaving = owner == nil
		}
		if !leaving {
			return now, nil
		}
		time.Sleep(deletionPoll)
	}
}

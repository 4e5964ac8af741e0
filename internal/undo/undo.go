// Package undo keeps what it takes to put a change back, and works out the steps that do.
package undo

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/kubectl"
	"github.com/kubedry/kubedry/internal/plan"
	"github.com/kubedry/kubedry/internal/report"
)

// manager is the field manager of an undo, until the earlier owners are put back.
const manager = "kubedry-undo"

// Reversal is the way back from a change.
type Reversal struct {
	Steps []plan.Step
	// Losses says what cannot come back.
	Losses []string
	// Conflicts has the later edits that stand in the way. No step touches their objects.
	Conflicts []string
}

// Reverse compares effects with the cluster as it is now. What is already as it was needs no step.
func Reverse(ctx context.Context, client plan.Client, effects []Effect) (Reversal, error) {
	r := &reverser{client: client, patience: time.Now().Add(deletionPatience)}
	for _, e := range effects {
		if err := r.reverse(ctx, e); err != nil {
			return Reversal{}, fmt.Errorf("%s: %w", e.Object, err)
		}
	}
	slices.SortStableFunc(r.turns, func(a, b []plan.Step) int { return turn(a[len(a)-1]) - turn(b[len(b)-1]) })
	r.Steps = slices.Concat(r.turns...)
	return r.Reversal, nil
}

type reverser struct {
	Reversal
	client plan.Client
	// turns has the steps for each object.
	turns    [][]plan.Step
	patience time.Time
}

// turn puts what pods need before the pods, and takes away last what the old pods may still use.
func turn(s plan.Step) int {
	holds, admits := s.Is("Namespace", "CustomResourceDefinition"), s.Group == admissionregistrationv1.GroupName
	switch deletes := s.Action() == report.Deleted; {
	case deletes && admits: // it may be what refuses the rest
		return 0
	case deletes && holds:
		return 6
	case deletes:
		return 5
	case holds:
		return 1
	case admits && s.Action() == report.Created:
		return 4
	case s.Is("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob", "Pod"):
		return 3
	}
	return 2
}

func (r *reverser) conflict(e Effect, format string, args ...any) {
	r.Conflicts = append(r.Conflicts, fmt.Sprintf("%s %s", e.Object, fmt.Sprintf(format, args...)))
}

func (r *reverser) reverse(ctx context.Context, e Effect) error {
	if e.Action() == report.Deleted && IsReplaced(e.Edit) {
		return nil
	}
	now, err := r.settled(ctx, e)
	if err != nil {
		return err
	}
	var steps []plan.Step
	switch replaced := e.Action() == report.Updated && e.Before.GetUID() != e.After.GetUID(); {
	case now != nil && now.GetDeletionTimestamp() != nil && e.Action() == report.Created:
	case now != nil && now.GetDeletionTimestamp() != nil && e.Before.GetDeletionTimestamp() == nil:
		r.conflict(e, "is still being deleted; kubedry why says what holds it")
	case e.Action() == report.Created:
		steps, err = r.remove(e, now)
	case e.Action() == report.Deleted, replaced:
		steps, err = r.bringBack(ctx, e, now)
	default:
		steps, err = r.restore(e, now)
	}
	if len(steps) > 0 {
		r.turns = append(r.turns, steps)
	}
	return err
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
			if leaving = owner == nil; err != nil {
				return nil, err
			}
		}
		if !leaving {
			return now, nil
		}
		time.Sleep(time.Second / 2)
	}
}

// filledIn has the fields that controllers set in an object that someone else made.
var filledIn = regexp.MustCompile(`^(metadata\.|secrets$|spec\.(nodeName|volumeName|storageClassName|claimRef|finalizers)\b)|\.caBundle$`)

// edits returns where someone has changed an object since it was made.
func edits(t plan.Target, made, now *unstructured.Unstructured) []string {
	_, aggregates := now.Object["aggregationRule"]
	return slices.DeleteFunc(t.Differences(made, now), func(field string) bool {
		return filledIn.MatchString(field) || isAutoscaled(field, now) || aggregates && strings.HasPrefix(field, "rules") ||
			now.Object["type"] == string(corev1.SecretTypeServiceAccountToken)
	})
}

// isAutoscaled reports whether field is a number of replicas that an autoscaler has chosen.
func isAutoscaled(field string, now *unstructured.Unstructured) bool {
	return field == "spec.replicas" && slices.ContainsFunc(now.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "scale" && !strings.HasPrefix(e.Manager, kubectl.Agent)
	})
}

// remove takes away what the change made.
func (r *reverser) remove(e Effect, now *unstructured.Unstructured) ([]plan.Step, error) {
	if now == nil {
		return nil, nil
	}
	if e.Doubtful {
		// The dry run's object had a UID and addresses of its own, so only the manager tells whose this is.
		if owners := now.GetManagedFields(); len(owners) > 0 && !slices.ContainsFunc(owners, func(o metav1.ManagedFieldsEntry) bool { return o.Manager == e.Manager }) {
			r.conflict(e, "has been created by someone else")
			return nil, nil
		}
	} else if edited := edits(e.Target, e.After, now); len(edited) > 0 {
		r.conflict(e, "has been edited since, at %s", report.Some(edited, 3))
		return nil, nil
	}
	switch {
	case e.Is("PersistentVolumeClaim"):
		r.Losses = append(r.Losses, fmt.Sprintf("%s is deleted, and with it whatever has been written there, unless its volume is retained.", e.Object))
	case e.Is("Job"):
		r.Losses = append(r.Losses, fmt.Sprintf("Whatever %s has done stays done.", e.Object))
	}
	step, err := plan.Delete(e.Target, now)
	return []plan.Step{step}, err
}

// restore puts back the fields that the change altered.
func (r *reverser) restore(e Effect, now *unstructured.Unstructured) ([]plan.Step, error) {
	if now == nil {
		r.conflict(e, "has been deleted since")
		return nil, nil
	}
	present := e.Content(now)
	reverted, edited := revert("", e.Content(e.Before), e.Content(e.After), present)
	if edited = slices.DeleteFunc(edited, func(field string) bool {
		return strings.HasSuffix(field, corev1.LastAppliedConfigAnnotation) || isAutoscaled(field, now)
	}); len(edited) > 0 {
		r.conflict(e, "has been edited since, at %s", report.Some(edited, 3))
		return nil, nil
	}
	content, _ := reverted.(map[string]any)
	if reflect.DeepEqual(content, present) {
		return nil, nil
	}
	if cordoned, _, _ := unstructured.NestedBool(now.Object, "spec", "unschedulable"); cordoned && slices.Contains(e.Fields(), "spec.unschedulable") {
		r.Losses = append(r.Losses, fmt.Sprintf("Pods that have left %s do not move back.", e.Object))
	}
	step, err := plan.Patch(e.Target, now, content, manager)
	step.Owners = revertOwners(e.Edit, now)
	return []plan.Step{step}, err
}

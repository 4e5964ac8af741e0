package ship

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// check shows what a draft will do, and stops it for every reason that there is. It returns the copy of the cluster.
func (s *shipment) check(ctx context.Context, d *draft) (copied twin.Options, err error) {
	namespaces := namespacesOf(d.Steps)
	s.Where.Namespace, s.Where.UID, err = s.cluster.fingerprint(ctx, append([]string{metav1.NamespaceSystem}, namespaces...)...)
	if err != nil {
		return copied, err
	}
	copied, objects, err := s.read(ctx, namespaces)
	if err != nil {
		return copied, err
	}
	dependents := d.Dependents(objects)
	d.stakes = d.Stakes(objects)
	unreadable, err := s.keepDependents(ctx, d, dependents)
	if err != nil {
		return copied, err
	}
	for _, object := range unreadable {
		s.Losses = append(s.Losses, fmt.Sprintf("%s, which this user may not read.", object))
	}
	a := &access{cluster: s.cluster, known: map[permission]bool{}}
	a.needWrites(ctx, d)
	if d.view = a.view(ctx, d); s.Where.UID == "" {
		a.lacking = append(a.lacking, "get the namespace kube-system or one of the change's, by whose UID an undo knows the cluster")
	}
	if a.err != nil {
		return copied, fmt.Errorf("asking for permissions: %w", a.err)
	}
	conflicts := s.describe(d, dependents)
	s.Notes = append(s.Notes, unseen(d.view)...)
	s.Show(s.Shipment, render.DiffPart)

	var refusal stop
	refuse := func(title string, items []string, advice string) {
		if len(items) > 0 {
			refusal.reason = strings.TrimSpace(refusal.reason + "\n" + bulleted(title, items))
			refusal.advice = strings.TrimSpace(refusal.advice + " " + advice)
		}
	}
	refuse("This user lacks permission to", a.lacking, "")
	if d.Intent.Undoes {
		refuse("What has been added since would be deleted too", laterAdditions(d), "Move or delete that first.")
	} else if !s.ForceConflicts {
		refuse("Other field managers have applied fields that it changes", conflicts, "Change them through their manager, or take them over with --force-conflicts; it may take them back.")
	}
	if refusal.reason != "" {
		return copied, refusal
	}
	return copied, nil
}

func bulleted(title string, items []string) string {
	return title + ":\n- " + strings.Join(items, "\n- ")
}

// keepDependents reads whole, with the values of Secrets, what an undo would have to make again. It returns what may not be read.
func (s *shipment) keepDependents(ctx context.Context, d *draft, dependents []plan.Dependent) (unreadable []kube.Ref, err error) {
	for _, pod := range d.evicted {
		if metav1.GetControllerOfNoCopy(&pod) == nil {
			dependents = append(slices.Clip(dependents), plan.Dependent{Target: plan.TargetOf(snapshot.Type{Version: "v1", Resource: "pods", Kind: "Pod"}, &pod), Step: len(d.Steps)})
		}
	}
	for _, dependent := range dependents {
		if dependent.Derived {
			continue
		}
		switch object, err := s.cluster.client.Get(ctx, dependent.Target); {
		case apierrors.IsForbidden(err):
			unreadable = append(unreadable, dependent.Object)
		case err != nil:
			return nil, err
		case object != nil:
			d.dependents = append(d.dependents, undo.Dependent{Edit: plan.Edit{Target: dependent.Target, Before: object}, Step: dependent.Step})
		}
	}
	return unreadable, nil
}

// importance puts first the dependents that would be missed most.
func importance(d plan.Dependent) int {
	switch {
	case d.Derived:
		return 0
	case d.Is(kube.KindPersistentVolumeClaim):
		return 2
	}
	return 1
}

// describe puts the diff in the record, and returns the takeovers that need --force-conflicts.
func (s *shipment) describe(d *draft, dependents []plan.Dependent) (conflicts []string) {
	slices.SortStableFunc(dependents, func(a, b plan.Dependent) int { return importance(b) - importance(a) })
	for _, e := range d.Edits() {
		diff := report.Difference{Change: report.Change{Object: e.Object, Action: e.Action(), Fields: e.Fields()}}
		if e.Before != nil {
			diff.UID = string(e.Before.GetUID())
		}
		if e.Action() != report.Deleted {
			diff.Text = e.Diff()
		}
		for _, dependent := range dependents {
			if step := d.Steps[dependent.Step]; step.Target == e.Target && step.Action() == e.Action() {
				diff.GoesWith = append(diff.GoesWith, dependent.Object)
			}
		}
		for _, t := range e.Takeovers() {
			taken := fmt.Sprintf("%s from %q", textfmt.Some(t.Fields, 5), t.Manager)
			if !d.Intent.Undoes { // which gives them back
				diff.TakesOver = append(diff.TakesOver, taken)
			}
			if t.Claimed {
				conflicts = append(conflicts, fmt.Sprintf("%s: %s", e.Object, taken))
			}
		}
		s.Diff = append(s.Diff, diff)
	}
	for _, pod := range d.evicted {
		s.Diff = append(s.Diff, report.Difference{Change: report.Change{Object: kube.KindPod.Of(&pod), Action: report.Evicted}, UID: string(pod.UID)})
	}
	var unchecked []string
	for _, step := range d.Steps {
		if step.Unchecked {
			unchecked = append(unchecked, step.Object.String())
		}
	}
	if len(unchecked) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("The real webhooks could not yet be asked about %s, for want of what the change itself makes.", textfmt.Some(unchecked, 5)))
	}
	if repeated := d.Repeats(); len(repeated) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("The diff has only the first of several writes to %s. A first server-side apply may go on to remove fields, which the rehearsal names.", textfmt.Some(repeated, 5)))
	}
	return conflicts
}

// laterAdditions returns what others have put into a namespace, or made of a CRD, that an undo would delete.
// Claims come of the change's own StatefulSets too, and the rehearsal tells what becomes of their data.
func laterAdditions(d *draft) (added []string) {
	for _, dependent := range d.dependents {
		if d.Steps[dependent.Step].Is(kube.KindNamespace, kube.KindCustomResourceDefinition) && !dependent.Is(kube.KindPersistentVolumeClaim) {
			added = append(added, dependent.Object.String())
		}
	}
	return added
}

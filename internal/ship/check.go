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
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// check shows what a draft will do, and stops the change with every reason that there is against it.
// It returns the copy of the cluster that it has read.
func (s *shipment) check(ctx context.Context, d *draft) (clusterCopy, error) {
	var err error
	candidates := append([]string{metav1.NamespaceSystem}, d.Namespaces()...)
	s.Where.Namespace, s.Where.UID, err = s.cluster.fingerprint(ctx, candidates...)
	if err != nil {
		return clusterCopy{}, err
	}
	var copied clusterCopy
	if d.helm != nil {
		copied = d.helm.copied
	} else if copied, err = s.copyCluster(ctx, d.Namespaces()); err != nil {
		return clusterCopy{}, err
	}
	dependents := d.Dependents(copied.objects)
	d.shownImpact = d.Impact(copied.objects)
	unreadable, err := s.backUpDependents(ctx, d, dependents)
	if err != nil {
		return clusterCopy{}, err
	}
	for _, object := range unreadable {
		s.Losses = append(s.Losses, fmt.Sprintf("%s, which this user may not read.", object))
	}
	missing, err := s.checkPermissions(ctx, d)
	if err != nil {
		return clusterCopy{}, err
	}
	s.Diff = d.differences(dependents)
	s.Notes = slices.Concat(s.Notes, d.dryRunLimits(), viewLimits(d.view))
	s.Terminal.Show(s.Shipment, render.DiffPart)
	return copied, s.refuseIfBlocked(d, missing)
}

// refuseIfBlocked returns one stopError for all that stands in the way of a draft, or nil if nothing does.
func (s *shipment) refuseIfBlocked(d *draft, missingPermissions []string) error {
	var reasons []string
	var advice string
	if len(missingPermissions) > 0 {
		reasons = append(reasons, bulleted("This user lacks permission to", missingPermissions))
	}
	if d.Intent.Undoes {
		if added := d.laterAdditions(); len(added) > 0 {
			reasons = append(reasons, bulleted("What has been added since would be deleted too", added))
			advice = "Move or delete that first."
		}
	} else if conflicts := d.fieldConflicts(); len(conflicts) > 0 && !s.ForceConflicts {
		reasons = append(reasons, bulleted("Other field managers have applied fields that it changes", conflicts))
		advice = "Change them through their manager, or take them over with --force-conflicts; it may take them back."
	}
	if len(reasons) == 0 {
		return nil
	}
	return stopError{strings.Join(reasons, "\n"), advice}
}

var podType = snapshot.Type{Version: "v1", Resource: "pods", Kind: "Pod"}

// backUpDependents reads the objects that an undo would have to create again into d.dependents.
// It reads them from the cluster, since a copy lacks the values of Secrets. It returns those that may not be read.
func (s *shipment) backUpDependents(ctx context.Context, d *draft, dependents []plan.Dependent) ([]kube.Ref, error) {
	needed := kube.Filter(dependents, func(dependent plan.Dependent) bool { return !dependent.ControllerMade })
	for _, pod := range d.evicted {
		if metav1.GetControllerOfNoCopy(&pod) == nil {
			// The drain counts as the step after the last.
			needed = append(needed, plan.Dependent{Target: plan.TargetOf(podType, &pod), Step: len(d.Steps)})
		}
	}
	var unreadable []kube.Ref
	d.dependents = nil
	for _, dependent := range needed {
		object, err := s.cluster.client.Get(ctx, dependent.Target)
		switch {
		case apierrors.IsForbidden(err):
			unreadable = append(unreadable, dependent.Object)
		case err != nil:
			return nil, err
		case object != nil:
			deletion := plan.Edit{Target: dependent.Target, Before: object}
			d.dependents = append(d.dependents, undo.Dependent{Edit: deletion, Step: dependent.Step})
		}
	}
	return unreadable, nil
}

// fieldConflicts describes the takeovers that need --force-conflicts.
func (d *draft) fieldConflicts() []string {
	var conflicts []string
	for _, e := range d.Edits() {
		for _, takeover := range e.Takeovers() {
			if takeover.Applied {
				conflicts = append(conflicts, fmt.Sprintf("%s: %s", e.Object, describeTakeover(takeover)))
			}
		}
	}
	return conflicts
}

// laterAdditions names what others have put into a namespace, or made of a CRD, that an undo would delete.
// It leaves out PersistentVolumeClaims: the change's own StatefulSets make those too, and the rehearsal tells what
// becomes of their data.
func (d *draft) laterAdditions() []string {
	var added []string
	for _, dependent := range d.dependents {
		isContent := d.Steps[dependent.Step].Is(kube.KindNamespace, kube.KindCustomResourceDefinition)
		if isContent && !dependent.Is(kube.KindPersistentVolumeClaim) {
			added = append(added, dependent.Object.String())
		}
	}
	return added
}

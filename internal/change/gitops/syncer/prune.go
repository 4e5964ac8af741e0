package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file deletes what the new revision no longer has.

// leftOut returns the objects that one revision of an app has, and a later one lacks. Either may be nil.
func (c *merge) leftOut(old, app *gitops.App) []*unstructured.Unstructured {
	if old == nil {
		return nil
	}
	var kept map[kube.Ref]*unstructured.Unstructured
	if app != nil {
		kept = c.api.index(app.Objects)
	}
	return kube.Filter(old.Objects, func(object *unstructured.Unstructured) bool {
		return kept[c.api.refOf(object)] == nil && object.GetName() != ""
	})
}

// An optOut says why a tool leaves an object that Git no longer has, or returns "" if it does not.
type optOut func(object *unstructured.Unstructured) string

// prunable returns the objects that no opt-out covers, in Git or in the cluster. It notes the others.
func (r *run) prunable(
	ctx context.Context, old *gitops.App, objects []*unstructured.Unstructured, whyKept optOut,
) []*unstructured.Unstructured {
	return kube.Filter(objects, func(object *unstructured.Unstructured) bool {
		reason, live := whyKept(object), r.api.live(ctx, object)
		if live != nil {
			reason = cmp.Or(reason, whyKept(live))
		}
		if ref := r.api.refOf(object); reason != "" && live != nil && r.keptBy[ref] == nil && r.isPlayed(old) {
			r.note(report.BlindSpot{Object: ref, Summary: fmt.Sprintf("Git no longer has it, but it stays, since %s. "+
				"Its deletion was not rehearsed.", reason)})
		}
		return reason == ""
	})
}

// prune deletes objects of an app's base revision, and with each definition among them what its app takes along.
func (r *run) prune(
	ctx context.Context, old *gitops.App, objects []*unstructured.Unstructured, propagation metav1.DeletionPropagation,
) error {
	objects = slices.Clone(objects)
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return installRank(b) - installRank(a) })
	var failures []error
	for _, object := range objects {
		if r.hasMoved(old, object) {
			continue
		}
		var live *unstructured.Unstructured
		if old.Destination == r.Destination {
			live = r.api.live(ctx, object)
		}
		if live != nil && isMarkedAsOthers(live, old.Ref) {
			continue
		}
		if live != nil {
			failures = append(failures, r.delete(ctx, live, propagation))
		}
		if child := r.Base.Find(kube.RefOf(object)); child != nil && child != old && r.Head.Find(child.Ref) == nil {
			failures = append(failures, r.remove(ctx, child, live))
		}
	}
	return errors.Join(failures...)
}

// delete deletes an object that the twin has.
func (r *run) delete(
	ctx context.Context, live *unstructured.Unstructured, propagation metav1.DeletionPropagation,
) error {
	if gitops.IsFollowed(kube.RefOf(live)) { // the merge itself does the work that their finalizers stand for
		noFinalizers := runtimeclient.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
		if err := r.api.Patch(ctx, live.DeepCopy(), noFinalizers); err != nil {
			return runtimeclient.IgnoreNotFound(err)
		}
	}
	return runtimeclient.IgnoreNotFound(r.writer.Delete(ctx, live, runtimeclient.PropagationPolicy(propagation)))
}

// remove deletes what goes with an app whose definition has been deleted. live is the twin's form of that, or nil.
func (r *run) remove(ctx context.Context, old *gitops.App, live *unstructured.Unstructured) error {
	switch old.Ref.GroupKind() {
	case gitops.KindApplication:
		return r.removeApplication(ctx, old, live)
	case gitops.KindApplicationSet:
		return r.prune(ctx, old, old.Objects, metav1.DeletePropagationBackground)
	case gitops.KindKustomization:
		return r.removeKustomization(ctx, old)
	case gitops.KindHelmRelease, gitops.KindRelease:
		return r.removeRelease(ctx, old)
	}
	return r.prunePath(ctx, old, old.Objects)
}

// isMarkedAsOthers reports whether an object says that it belongs to another app of the same tool, which then leaves
// it.
func isMarkedAsOthers(live *unstructured.Unstructured, app kube.Ref) bool {
	if name := live.GetLabels()[fluxNameLabel]; name != "" && app.Is(gitops.KindKustomization) {
		return name != app.Name || live.GetLabels()[fluxNamespaceLabel] != app.Namespace
	}
	owner, _, isTracked := strings.Cut(live.GetAnnotations()[argoTrackingID], ":")
	return isTracked && app.Is(gitops.KindApplication) && owner != app.Name && owner != app.Namespace+"_"+app.Name
}

// holdsData has the kinds whose objects do not come back whole after a deletion.
var holdsData = []kube.Kind{
	kube.KindNamespace, kube.KindPersistentVolumeClaim, kube.KindPersistentVolume, kube.KindCustomResourceDefinition,
	gitops.KindHelmRelease, gitops.KindKustomization, gitops.KindApplication,
}

// hasMoved reports whether an object that one app would delete belongs to another in the new revision.
// The two apps race for it. The twin lets the new one win, and says so.
func (r *run) hasMoved(old *gitops.App, object *unstructured.Unstructured) bool {
	ref := r.api.refOf(object)
	keeper := r.keptBy[ref]
	if keeper == nil || old.Destination != r.Destination {
		return false
	}
	earlier := r.Base.Find(keeper.Ref)
	wasShared := earlier != nil && r.api.index(earlier.Objects)[ref] != nil
	if old.Definition != nil && !wasShared {
		isRemoved := r.Head.Find(old.Ref) == nil
		r.note(report.BlindSpot{
			Object:   ref,
			Decisive: ref.Is(holdsData...) || isRemoved && (isWorkload(ref) || ref.Is(kube.KindService)),
			Summary: fmt.Sprintf("It moves from %s to %s, and is deleted and created again if the first of those is "+
				"the faster. To be sure that it stays, switch off its pruning in an earlier pull request.",
				old.Ref, keeper.Ref),
		})
	}
	return true
}

func isWorkload(ref kube.Ref) bool {
	return ref.Is(kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet)
}

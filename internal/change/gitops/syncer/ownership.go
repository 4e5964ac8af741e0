package syncer

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubectlutil "k8s.io/kubectl/pkg/util"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
)

// recordBaseAsApplied has each object that the merge alters show that its base revision was applied to it.
//
// An apply removes a field only if the object records that an earlier apply has set it. A dump has no managed fields,
// and another tool than the plan's may have applied a path. The twin would then keep what the merge removes.
func (c *merge) recordBaseAsApplied(ctx context.Context, apps gitops.Apps) {
	for _, old := range apps {
		app := c.Head.Find(old.Ref)
		if old.Release != nil || !c.isPlayed(app) || !c.Alters(old.Ref) { // Helm has its own record
			continue
		}
		now := c.api.index(app.Objects)
		for ref, base := range c.api.index(old.Objects) {
			if now[ref] == nil || areEqual(now[ref], base) {
				continue
			}
			live := c.api.live(ctx, base)
			if live == nil {
				continue
			}
			patch := runtimeclient.MergeFrom(live.DeepCopy())
			switch {
			case old.Ref.Is(gitops.KindKustomization):
				c.addFieldManager(ctx, live, base, fluxManager)
			case appliesServerSide(old, base):
				c.addFieldManager(ctx, live, base, argoManager)
			default:
				addLastApplied(live, base)
			}
			_ = c.api.Patch(ctx, live, patch) // an annotation that is too large is refused, as it would have been then
		}
	}
}

// appliesServerSide reports whether Argo CD applies an object of an app on the server's side.
func appliesServerSide(app *gitops.App, object *unstructured.Unstructured) bool {
	s := &argoSync{definition: gitops.PruningApplication()}
	if app.Definition != nil {
		if definition, err := gitops.Decode[gitops.Application](app.Definition); err == nil {
			s.definition = definition
		}
	}
	return s.option(object, "ServerSideApply") == "true"
}

func addLastApplied(live, base *unstructured.Unstructured) {
	applied := base.DeepCopy()
	if live.GetAnnotations()[corev1.LastAppliedConfigAnnotation] == "" &&
		kubectlutil.CreateApplyAnnotation(applied, unstructured.UnstructuredJSONScheme) == nil {
		copyMetadata(applied, live, corev1.LastAppliedConfigAnnotation)
	}
}

// addFieldManager makes a manager own the fields that the base has, unless it has applied the object already.
func (c *merge) addFieldManager(ctx context.Context, live, base *unstructured.Unstructured, manager string) {
	isOwn := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply
	}
	if slices.ContainsFunc(live.GetManagedFields(), isOwn) {
		return
	}
	if applied, err := c.api.applyServerSide(ctx, base, manager, runtimeclient.DryRunAll); err == nil {
		live.SetManagedFields(append(live.GetManagedFields(), kube.Filter(applied.GetManagedFields(), isOwn)...))
	}
}

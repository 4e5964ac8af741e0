package syncer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/clusterreader"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/engine"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	"github.com/fluxcd/pkg/ssa/normalize"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file follows internal/controller/kustomization_controller.go in github.com/fluxcd/kustomize-controller.

const (
	fluxManager = "kustomize-controller"
	fluxPrefix  = "kustomize.toolkit.fluxcd.io/"
)

func (r *run) syncKustomization(ctx context.Context, app, old *gitops.App) error {
	definition, err := gitops.Decode[kustomizev1.Kustomization](app.Definition)
	if err != nil {
		return err
	}
	if r.isSuspended(app, definition.Spec.Suspend) {
		return nil
	}
	if err := r.awaitDependencies(ctx, app, old); err != nil || !r.Alters(app.Ref) {
		return err
	}
	objects := r.desired(ctx, app, old)
	checked := objects
	if !definition.Spec.Wait {
		checked = nil
		for _, check := range definition.Spec.HealthChecks {
			apiVersion := cmp.Or(check.APIVersion, "apps/v1")
			checked = append(checked, stub(apiVersion, check.Kind, check.Namespace, check.Name))
		}
	}
	waiter := r.newWaiter(ctx, checked)
	if err := r.retry(ctx, func() error { return r.applyAsFlux(ctx, definition, objects) }); err != nil {
		return err
	}
	r.turns.define(app.Objects)
	stale := r.prunable(ctx, old, r.leftOut(old, app), func(object *unstructured.Unstructured) string {
		if !definition.Spec.Prune {
			return fmt.Sprintf("%s has prune: false", app.Ref)
		}
		return fluxOptOut(object)
	})
	if err := r.prune(ctx, old, stale, metav1.DeletePropagationBackground); err != nil || !r.isPlayed(app) {
		return err
	}
	checked = kube.Filter(checked, func(object *unstructured.Unstructured) bool {
		// The built-in cluster lacks whatever is not below the paths, and Flux waits for nothing that it skips.
		isKnown := !r.isBuiltIn() || r.keptBy[r.api.refOf(object)] != nil || r.wasInBase(object)
		return isKnown && !ssautils.AnyInMetadata(object, skippedByFlux)
	})
	if err := waiter.await(ctx, checked, ready, 0); err != nil { // after its timeout Flux only checks again
		return err
	}
	return r.awaitApps(ctx, r.appsAmong(checked, app.Ref))
}

func (c *merge) wasInBase(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(c.objectsOf(c.Base), func(other *unstructured.Unstructured) bool {
		return other.GetName() == object.GetName() && c.api.refOf(other) == c.api.refOf(object)
	})
}

// isSuspended reports whether Flux leaves an app alone, and notes that if the merge alters it.
func (r *run) isSuspended(app *gitops.App, suspend bool) bool {
	if suspend && !r.isInstall && r.Alters(app.Ref) && r.isPlayed(app) {
		r.note(report.BlindSpot{Object: app.Ref, Summary: "It is suspended, so Flux applies nothing of it until " +
			"it is resumed. That was not rehearsed."})
	}
	return suspend && !r.isInstall
}

var skippedByFlux = map[string]string{
	fluxPrefix + "reconcile": kustomizev1.DisabledValue,
	fluxPrefix + "ssa":       kustomizev1.IgnoreValue,
}

func fluxOptOut(object *unstructured.Unstructured) string {
	if ssautils.AnyInMetadata(object, map[string]string{fluxPrefix + "prune": kustomizev1.DisabledValue}) {
		return "it has " + fluxPrefix + "prune: disabled"
	}
	if ssautils.AnyInMetadata(object, skippedByFlux) {
		return "it tells Flux to leave it alone"
	}
	return ""
}

// writerAs returns a client that acts as a ServiceAccount, as Flux does for a tenant. If there is no such account, or
// the twin lacks it, the client is the administrator's.
func (r *run) writerAs(ctx context.Context, namespace, account string) (*client, error) {
	named := stub("v1", kube.KindServiceAccount.Kind, namespace, account)
	if account == "" || r.isInstall || r.api.live(ctx, named) == nil {
		return r.writer, nil
	}
	config := rest.CopyConfig(r.writer.config)
	config.Impersonate.UserName = serviceaccount.MakeUsername(namespace, account)
	return newClient(config)
}

func (r *run) applyAsFlux(
	ctx context.Context, definition *kustomizev1.Kustomization, objects []*unstructured.Unstructured,
) error {
	writer, err := r.writerAs(ctx, definition.Namespace, definition.Spec.ServiceAccountName)
	if err != nil {
		return err
	}
	if err := normalize.UnstructuredList(objects); err != nil {
		return permanentError{err}
	}
	poller := polling.NewStatusPoller(r.api, r.api.RESTMapper(), polling.Options{
		ClusterReaderFactory: engine.ClusterReaderFactoryFunc(clusterreader.NewDirectClusterReader),
	})
	owner := ssa.Owner{Field: fluxManager, Group: kustomizev1.GroupVersion.Group}
	manager := ssa.NewResourceManager(writer, poller, owner)
	_, err = manager.ApplyAllStaged(ctx, objects, applyOptionsOf(definition))
	return err
}

func applyOptionsOf(definition *kustomizev1.Kustomization) ssa.ApplyOptions {
	options := ssa.DefaultApplyOptions()
	options.Force = definition.Spec.Force
	options.ExclusionSelector = skippedByFlux
	options.IfNotPresentSelector = map[string]string{fluxPrefix + "ssa": kustomizev1.IfNotPresentValue}
	options.ForceSelector = map[string]string{fluxPrefix + "force": kustomizev1.EnabledValue}
	// Flux takes over what was applied by hand, so that it can remove those fields too.
	options.Cleanup = ssa.ApplyCleanupOptions{
		Annotations: []string{corev1.LastAppliedConfigAnnotation},
		Exclusions:  map[string]string{fluxPrefix + "ssa": kustomizev1.MergeValue},
		FieldManagers: []ssa.FieldManager{
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: fluxManager, OperationType: metav1.ManagedFieldsOperationUpdate},
		},
	}
	for _, rule := range definition.Spec.Ignore {
		ignored := jsondiff.IgnoreRule{Paths: rule.Paths}
		if target := rule.Target; target != nil {
			ignored.Selector = &jsondiff.Selector{
				Group: target.Group, Version: target.Version, Kind: target.Kind,
				Namespace: target.Namespace, Name: target.Name,
				AnnotationSelector: target.AnnotationSelector, LabelSelector: target.LabelSelector,
			}
		}
		options.DriftIgnoreRules = append(options.DriftIgnoreRules, ignored)
	}
	return options
}

// removeKustomization deletes the objects of a Kustomization, if its deletion policy says so.
func (r *run) removeKustomization(ctx context.Context, old *gitops.App) error {
	definition, err := gitops.Decode[kustomizev1.Kustomization](old.Definition)
	if err != nil {
		return err
	}
	switch policy := definition.GetDeletionPolicy(); {
	case definition.Spec.Suspend:
		r.noteOrphans(old, "it is suspended")
	case policy == kustomizev1.DeletionPolicyOrphan:
		r.noteOrphans(old, "it has deletionPolicy: Orphan")
	case policy == kustomizev1.DeletionPolicyMirrorPrune && !definition.Spec.Prune:
		r.noteOrphans(old, "it has prune: false")
	default:
		return r.prune(ctx, old, r.prunable(ctx, old, old.Objects, fluxOptOut), metav1.DeletePropagationBackground)
	}
	return nil
}

// dependenciesOf returns what the dependsOn of a Kustomization or a HelmRelease names. The app may be nil.
func dependenciesOf(app *gitops.App) []kube.Ref {
	if app == nil {
		return nil
	}
	type withDependencies struct {
		Spec struct {
			DependsOn []struct{ Namespace, Name string }
		}
	}
	definition, err := gitops.Decode[withDependencies](app.Definition)
	if err != nil {
		return nil // such an app has not been rendered
	}
	var refs []kube.Ref
	for _, named := range definition.Spec.DependsOn {
		refs = append(refs, app.Ref.GroupKind().Named(cmp.Or(named.Namespace, app.Ref.Namespace), named.Name))
	}
	return refs
}

package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"helm.sh/helm/v4/pkg/action"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/chart"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file installs, upgrades and uninstalls releases with Helm's own actions. For a HelmRelease it sets those up as
// internal/action in github.com/fluxcd/helm-controller does. For a chart on the command line it does what
// helm upgrade --install --create-namespace does.

func (r *run) syncHelmRelease(ctx context.Context, app, old *gitops.App) error {
	definition, err := gitops.Decode[helmv2.HelmRelease](app.Definition)
	if err != nil {
		return err
	}
	if r.isSuspended(app, definition.Spec.Suspend) {
		return nil
	}
	if err := r.awaitDependencies(ctx, app, old); err != nil || !r.Upgrades(app) {
		return err
	}
	return r.syncRelease(ctx, app, old, definition)
}

// syncRelease installs or upgrades a release. The definition is nil unless Flux does that.
func (r *run) syncRelease(ctx context.Context, app, old *gitops.App, definition *helmv2.HelmRelease) error {
	if old != nil && old.Release != nil &&
		(old.Release.Name != app.Release.Name || old.Release.Namespace != app.Release.Namespace) {
		if err := r.removeRelease(ctx, old); err != nil { // Flux does not rename a release
			return err
		}
		old = nil
	}
	if r.isPlayed(app) {
		h, err := r.newHelm(ctx, app, old, definition)
		if err != nil {
			return err
		}
		if err := r.retry(ctx, func() error { return h.deploy(ctx) }); err != nil {
			return err
		}
	}
	r.turns.define(app.Objects)
	return r.removeAppsAmong(ctx, r.leftOut(old, app))
}

// removeAppsAmong removes the apps whose definitions Helm has deleted.
func (r *run) removeAppsAmong(ctx context.Context, objects []*unstructured.Unstructured) error {
	var failures []error
	for _, object := range objects {
		child := r.Base.Find(kube.RefOf(object))
		if child == nil || r.Head.Find(child.Ref) != nil || object.GetAnnotations()[helmkube.ResourcePolicyAnno] != "" {
			continue
		}
		live := r.api.live(ctx, object)
		if live != nil { // its finalizer holds it
			failures = append(failures, r.delete(ctx, live, "Background"))
		}
		failures = append(failures, r.remove(ctx, child, live))
	}
	return errors.Join(failures...)
}

// deploy makes one attempt. A failure is permanent once Helm has stored a release, and may have changed objects.
// Flux's remediation is not played: a rollback would hide the cause, and the merge has failed either way.
func (h *helm) deploy(ctx context.Context) error {
	loaded, err := h.app.Release.Chart.Load()
	if err != nil {
		return permanentError{err}
	}
	values, err := h.app.Release.MergedValues()
	if err == nil {
		err = chartutil.ProcessDependencies(loaded, values)
	}
	if err != nil {
		return permanentError{err}
	}
	stored := h.countRevisions()
	if err := h.applyCRDs(ctx, loaded, stored > 0); err != nil {
		return err
	}
	if loaded, err = h.app.Release.Chart.Load(); err != nil { // the first has lost its dependencies' aliases
		return permanentError{err}
	}
	h.rediscover()
	if stored == 0 {
		_, err = h.newInstall(ctx).Run(loaded, values)
	} else {
		_, err = h.newUpgrade(ctx).Run(h.app.Release.Name, loaded, values)
	}
	if err != nil && h.countRevisions() > stored {
		return permanentError{err}
	}
	return err
}

func (h *helm) newInstall(ctx context.Context) *action.Install {
	install := action.NewInstall(h.configuration)
	install.ReleaseName, install.Namespace = h.app.Release.Name, h.app.Release.Namespace
	install.PostRenderer, install.PostRenderStrategy = chart.PostRendererOf(h.definition, h.editor(ctx))
	install.SkipCRDs, install.DisableOpenAPIValidation, install.SkipSchemaValidation = true, true, true
	install.Timeout, install.WaitStrategy = defaultHelmTimeout, helmkube.HookOnlyStrategy
	install.CreateNamespace = h.api.live(ctx, stub("v1", "Namespace", "", install.Namespace)) == nil
	install.TakeOwnership, install.ForceConflicts = h.isInstall, h.isInstall
	if h.definition == nil {
		return install
	}
	options := h.definition.GetInstall()
	install.Timeout = options.GetTimeout(h.definition.GetTimeout()).Duration
	install.WaitStrategy, install.WaitForJobs = waitStrategy(options.DisableWait), !options.DisableWaitForJobs
	install.CreateNamespace = install.CreateNamespace && options.CreateNamespace
	install.DisableHooks, install.TakeOwnership = options.DisableHooks, !options.DisableTakeOwnership
	install.ServerSideApply = options.ServerSideApply == nil || *options.ServerSideApply
	install.ForceConflicts = install.ServerSideApply
	return install
}

func (h *helm) newUpgrade(ctx context.Context) *action.Upgrade {
	upgrade := action.NewUpgrade(h.configuration)
	upgrade.Namespace, upgrade.ResetValues = h.app.Release.Namespace, true
	upgrade.PostRenderer, upgrade.PostRenderStrategy = chart.PostRendererOf(h.definition, h.editor(ctx))
	upgrade.DisableOpenAPIValidation, upgrade.SkipSchemaValidation = true, true
	upgrade.Timeout, upgrade.WaitStrategy = defaultHelmTimeout, helmkube.HookOnlyStrategy
	if h.definition == nil {
		return upgrade
	}
	options := h.definition.GetUpgrade()
	upgrade.Timeout = options.GetTimeout(h.definition.GetTimeout()).Duration
	upgrade.WaitStrategy, upgrade.WaitForJobs = waitStrategy(options.DisableWait), !options.DisableWaitForJobs
	upgrade.DisableHooks, upgrade.TakeOwnership = options.DisableHooks, !options.DisableTakeOwnership
	upgrade.ResetValues, upgrade.ReuseValues = !options.PreserveValues, options.PreserveValues
	isServerSide := options.ServerSideApply == helmv2.ServerSideApplyEnabled ||
		options.ServerSideApply != helmv2.ServerSideApplyDisabled && h.wasServerSide()
	upgrade.ServerSideApply = fmt.Sprint(isServerSide)
	upgrade.ForceConflicts, upgrade.ForceReplace = isServerSide, options.Force && !isServerSide
	return upgrade
}

func waitStrategy(isDisabled bool) helmkube.WaitStrategy {
	if isDisabled {
		return helmkube.HookOnlyStrategy
	}
	return helmkube.StatusWatcherStrategy
}

// editor returns what is done to each object after the chart has been rendered for the twin.
func (h *helm) editor(ctx context.Context) func(*unstructured.Unstructured) {
	keep := h.keeperOfLiveValues(ctx, h.old)
	return func(object *unstructured.Unstructured) {
		namespace := object.GetNamespace()
		object.SetNamespace(cmp.Or(namespace, h.app.Release.Namespace))
		keep(object)
		object.SetNamespace(namespace)
	}
}

// applyCRDs applies a chart's crds directory. Helm creates what is missing at the first install. Flux has a policy.
func (h *helm) applyCRDs(ctx context.Context, loaded *chartv2.Chart, isUpgrade bool) error {
	policy := helmv2.Create
	switch {
	case h.definition != nil && isUpgrade:
		policy = cmp.Or(h.definition.GetUpgrade().CRDs, policy)
	case h.definition != nil:
		policy = cmp.Or(h.definition.GetInstall().CRDs, policy)
	case isUpgrade:
		policy = helmv2.Skip
	}
	var applied []*unstructured.Unstructured
	for _, crd := range loaded.CRDObjects() {
		file, err := manifest.Decode(crd.Name, crd.File.Data)
		if err != nil {
			return permanentError{err}
		}
		for _, object := range file.Objects {
			if policy == helmv2.Skip || policy == helmv2.Create && h.api.live(ctx, object) != nil {
				continue
			}
			if _, err := h.client.applyServerSide(ctx, object, h.manager()); err != nil {
				return err
			}
			applied = append(applied, object)
		}
	}
	return h.await(ctx, applied, ready, definitionTimeout)
}

// removeRelease uninstalls a release of the base.
func (r *run) removeRelease(ctx context.Context, old *gitops.App) error {
	var definition *helmv2.HelmRelease
	if old.Definition != nil {
		var err error
		if definition, err = gitops.Decode[helmv2.HelmRelease](old.Definition); err != nil {
			return err
		}
		if definition.Spec.Suspend {
			r.noteOrphans(old, "it is suspended")
			return nil
		}
	}
	if r.isPlayed(old) {
		h, err := r.newHelm(ctx, old, old, definition)
		if err == nil && h.countRevisions() > 0 {
			_, err = h.newUninstall().Run(old.Release.Name)
		}
		if err != nil {
			return err
		}
	}
	return r.removeAppsAmong(ctx, old.Objects)
}

func (h *helm) newUninstall() *action.Uninstall {
	uninstall := action.NewUninstall(h.configuration)
	uninstall.Timeout, uninstall.WaitStrategy = defaultHelmTimeout, helmkube.HookOnlyStrategy
	uninstall.DeletionPropagation = "background"
	if h.definition != nil {
		options := h.definition.GetUninstall()
		uninstall.Timeout = options.GetTimeout(h.definition.GetTimeout()).Duration
		uninstall.WaitStrategy = waitStrategy(options.DisableWait)
		uninstall.DisableHooks, uninstall.DeletionPropagation = options.DisableHooks, options.GetDeletionPropagation()
	}
	return uninstall
}

package syncer

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file decides what a sync of Argo CD is to do. It follows controller/appcontroller.go and controller/sync.go in
// github.com/argoproj/argo-cd.

const createNamespaceOption = "CreateNamespace=true"

// argoSync is one sync of an Application.
type argoSync struct {
	waiter
	app, old   *gitops.App
	definition *gitops.Application
}

func (r *run) syncApplication(ctx context.Context, app, old *gitops.App) error {
	definition, err := gitops.Decode[gitops.Application](app.Definition)
	if err != nil {
		return err
	}
	return r.syncAsArgoCD(ctx, app, old, definition)
}

func (r *run) syncAsArgoCD(ctx context.Context, app, old *gitops.App, definition *gitops.Application) error {
	objects := r.desired(ctx, app, old)
	s := &argoSync{waiter: r.newWaiter(ctx, objects), app: app, old: old, definition: definition}
	if !r.isPlayed(app) {
		r.turns.define(app.Objects)
	}
	automated := definition.Spec.SyncPolicy.Automated
	isAutomated := automated != nil && ptr.Deref(automated.Enabled, true)
	stale := kube.Filter(r.leftOut(old, app), func(object *unstructured.Unstructured) bool { return !isHook(object) })
	stale = append(stale, s.awaitingPruning(ctx)...)
	stale = r.prunable(ctx, old, stale, func(object *unstructured.Unstructured) string {
		switch {
		case !isAutomated || !automated.Prune:
			return fmt.Sprintf("%s does not prune by itself", app.Ref)
		case len(app.Objects) == 0 && !automated.AllowEmpty:
			return fmt.Sprintf("%s would be left with nothing, and lacks allowEmpty", app.Ref)
		case s.option(object, "Prune") == "false":
			return "it has the sync option Prune=false"
		}
		return ""
	})
	if !isAutomated && !r.isInstall && r.isPlayed(app) {
		r.assume("These sync only when someone asks, and are rehearsed as if someone did", app.Ref.String())
	}
	if old != nil && old.RendersAs(app) && len(stale) == 0 { // only the Application itself has changed
		objects = kube.Filter(objects, func(object *unstructured.Unstructured) bool { return !isHook(object) })
	}
	s.keepIgnoredFields(ctx, objects)
	if err := s.createNamespace(ctx); err != nil {
		return err
	}
	return s.runWaves(ctx, s.wavesOf(objects, stale))
}

// awaitingPruning returns what earlier revisions have left behind, as the Application's status in the twin lists it.
func (s *argoSync) awaitingPruning(ctx context.Context) []*unstructured.Unstructured {
	if s.app.Definition == nil || s.old == nil || !s.isPlayed(s.app) {
		return nil
	}
	live := s.api.live(ctx, s.app.Definition)
	if live == nil {
		return nil
	}
	inTwin, err := gitops.Decode[gitops.Application](live)
	if err != nil {
		return nil
	}
	inGit := s.api.index(slices.Concat(s.old.Objects, s.app.Objects))
	var objects []*unstructured.Unstructured
	for _, r := range inTwin.Status.Resources {
		object := stub(path.Join(r.Group, r.Version), r.Kind, r.Namespace, r.Name)
		if r.RequiresPruning && inGit[s.api.refOf(object)] == nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// option returns the value of a sync option: that of an object if it has one, and otherwise that of the Application.
func (s *argoSync) option(object *unstructured.Unstructured, name string) string {
	for _, option := range slices.Concat(listIn(object, "argocd.argoproj.io/sync-options"), s.options()) {
		if value, isIt := strings.CutPrefix(option, name+"="); isIt {
			return value
		}
	}
	return ""
}

func (s *argoSync) options() []string { return s.definition.Spec.SyncPolicy.SyncOptions }

// listIn returns the items of an annotation that are separated by commas.
func listIn(object *unstructured.Unstructured, annotation string) []string {
	return strings.FieldsFunc(object.GetAnnotations()[annotation], func(r rune) bool { return r == ',' || r == ' ' })
}

// createNamespace creates the Application's namespace if it asks for that, and gives it the metadata that it manages.
func (s *argoSync) createNamespace(ctx context.Context) error {
	namespace := stub("v1", kube.KindNamespace.Kind, "", s.definition.Spec.Destination.Namespace)
	managed := s.definition.Spec.SyncPolicy.ManagedNamespaceMetadata
	if !s.isPlayed(s.app) || namespace.GetName() == "" || !slices.Contains(s.options(), createNamespaceOption) ||
		managed == nil && s.api.live(ctx, namespace) != nil {
		return nil
	}
	if managed != nil {
		namespace.SetLabels(managed.Labels)
		namespace.SetAnnotations(managed.Annotations)
	}
	_, err := s.writer.applyServerSide(ctx, namespace, argoManager)
	return err
}

// keepIgnoredFields gives objects their live values in the fields that a sync is told to leave alone.
func (s *argoSync) keepIgnoredFields(ctx context.Context, objects []*unstructured.Unstructured) {
	if !slices.Contains(s.options(), "RespectIgnoreDifferences=true") {
		return
	}
	for _, object := range objects {
		ref := s.api.refOf(object)
		for _, rule := range s.definition.Spec.IgnoreDifferences {
			if !rule.Covers(ref) {
				continue
			}
			live := s.api.live(ctx, object)
			if live == nil {
				break
			}
			for _, field := range rule.Fields() {
				copyField(live, object, field)
			}
			paths := len(rule.JSONPointers) + len(rule.JQPathExpressions)
			if len(rule.ManagedFieldsManagers) > 0 || len(rule.Fields()) < paths {
				s.note(report.BlindSpot{Object: ref, Summary: "kubedry cannot tell all the fields that " +
					"ignoreDifferences names. It has applied those as Git has them."})
			}
		}
	}
}

// copyField gives one object the value that another has at a path of keys and indexes, if both have that field.
func copyField(from, to *unstructured.Unstructured, field []string) {
	source, sourceErr := yaml.FromMap(from.Object)
	target, targetErr := yaml.FromMap(to.Object)
	if cmp.Or(sourceErr, targetErr) != nil {
		return
	}
	value, _ := source.Pipe(yaml.Lookup(field...)) // a path that leads nowhere gives nil
	place, _ := target.Pipe(yaml.Lookup(field...))
	if value == nil || place == nil {
		return
	}
	place.SetYNode(value.YNode())
	if data, err := target.MarshalJSON(); err == nil {
		_ = to.UnmarshalJSON(data) // it has its kind still
	}
}

// removeApplication deletes the objects of an Application that has the finalizer for that.
func (r *run) removeApplication(ctx context.Context, old *gitops.App, live *unstructured.Unstructured) error {
	definition, err := gitops.Decode[gitops.Application](old.Definition)
	if err != nil {
		return err
	}
	finalizers := definition.Finalizers
	if live != nil {
		finalizers = append(finalizers, live.GetFinalizers()...)
	}
	cascades := slices.ContainsFunc(finalizers, func(finalizer string) bool {
		return strings.HasPrefix(finalizer, gitops.ResourcesFinalizer)
	})
	if !cascades {
		r.noteOrphans(old, "the Application lacks the finalizer "+gitops.ResourcesFinalizer)
		return nil
	}
	s := &argoSync{waiter: waiter{run: r}, app: old, old: old, definition: definition}
	objects := kube.Filter(old.Objects, func(object *unstructured.Unstructured) bool { return !isHook(object) })
	objects = r.prunable(ctx, old, objects, func(object *unstructured.Unstructured) string {
		switch {
		case kube.RefOf(object).Is(kube.KindCustomResourceDefinition):
			return "Argo CD deletes no CustomResourceDefinition together with its Application"
		case s.option(object, "Delete") == "false":
			return "it has the sync option Delete=false"
		case object.GetAnnotations()["helm.sh/resource-policy"] == "keep":
			return "it has the annotation helm.sh/resource-policy: keep"
		}
		return ""
	})
	return s.runWaves(ctx, s.wavesOfDeletion(r.desired(ctx, old, old), objects))
}

// noteOrphans says that the objects of an app stay when its definition is deleted.
func (r *run) noteOrphans(old *gitops.App, reason string) {
	if len(old.Objects) > 0 && old.Destination == r.Destination {
		r.note(report.BlindSpot{Object: old.Ref, Summary: fmt.Sprintf("It is deleted and its objects stay, since %s. "+
			"Their deletion was not rehearsed.", reason)})
	}
}

// syncApplicationSet starts and removes the Applications of a set, as far as its policy lets it.
func (r *run) syncApplicationSet(ctx context.Context, app, old *gitops.App) error {
	set, err := gitops.Decode[gitops.ApplicationSet](app.Definition)
	if err != nil {
		return err
	}
	policy := cmp.Or(set.Spec.SyncPolicy.ApplicationsSync, "sync")
	r.turns.define(app.Objects)
	stale := r.leftOut(old, app)
	if policy == "sync" || policy == "create-delete" {
		return r.prune(ctx, old, stale, metav1.DeletePropagationBackground)
	}
	for _, application := range stale {
		ref := kube.RefOf(application)
		r.note(report.BlindSpot{Object: ref, Summary: fmt.Sprintf("%s no longer makes it, but it "+
			"stays under the policy %s. Its deletion was not rehearsed.", app.Ref, policy)})
	}
	return nil
}

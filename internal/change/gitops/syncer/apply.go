package syncer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file applies objects with kubectl: those of a plain path, and those of Argo CD, which uses kubectl's code too.

// definitionTimeout is how long a new kind or namespace may take to be served.
const definitionTimeout = time.Minute

// syncPath does what kubectl apply --prune does. An object that is too large for that goes by server-side apply.
// A path with hooks or waves is evidently one of Argo CD, and is synced as that would.
func (r *run) syncPath(ctx context.Context, app, old *gitops.App) error {
	if slices.ContainsFunc(app.Objects, isForArgoCD) {
		return r.syncAsArgoCD(ctx, app, old, gitops.PruningApplication())
	}
	first, rest := splitDefinitions(r.desired(ctx, app, old))
	for _, objects := range [][]*unstructured.Unstructured{first, rest} {
		small := kube.Filter(objects, kubectl.FitsLastApplied)
		large := kube.Filter(objects, func(object *unstructured.Unstructured) bool {
			return !slices.Contains(small, object)
		})
		err := r.retry(ctx, func() error {
			failure := r.kubectl(ctx, app, "apply", large, kubectl.ServerSide...)
			return errors.Join(failure, r.kubectl(ctx, app, "apply", small))
		})
		if err != nil {
			return err
		}
	}
	r.turns.define(app.Objects)
	return r.prunePath(ctx, old, r.leftOut(old, app))
}

func isForArgoCD(object *unstructured.Unstructured) bool {
	has := func(name string) bool { return object.GetAnnotations()["argocd.argoproj.io/"+name] != "" }
	isNamelessHook := object.GetName() == "" && isHook(object) // kubectl cannot apply that
	return isNamelessHook || has("hook") || has("sync-wave") || has("sync-options")
}

// prunePath deletes objects of a path. Whichever tool applies that path, an object's opt-out is meant for it.
func (r *run) prunePath(ctx context.Context, old *gitops.App, objects []*unstructured.Unstructured) error {
	objects = r.prunable(ctx, old, objects, func(object *unstructured.Unstructured) string {
		if slices.Contains(listIn(object, "argocd.argoproj.io/sync-options"), "Prune=false") {
			return "it has the sync option Prune=false"
		}
		return fluxOptOut(object)
	})
	return r.prune(ctx, old, objects, metav1.DeletePropagationBackground)
}

// splitDefinitions separates the namespaces and CustomResourceDefinitions from the objects that may need them.
func splitDefinitions(objects []*unstructured.Unstructured) (first, rest []*unstructured.Unstructured) {
	for _, object := range objects {
		if kube.RefOf(object).Is(kube.KindNamespace, kube.KindCustomResourceDefinition) {
			first = append(first, object)
		} else {
			rest = append(rest, object)
		}
	}
	return first, rest
}

// installRank returns the place of an object's kind in Helm's order of installation, which Argo CD has adopted.
func installRank(object *unstructured.Unstructured) int {
	if rank := slices.Index(releaseutil.InstallOrder, object.GetKind()); rank >= 0 {
		return rank
	}
	return len(releaseutil.InstallOrder)
}

// kubectlTarget is a twin whose requests are recorded.
type kubectlTarget struct {
	Twin
	config *rest.Config
}

func (t kubectlTarget) Config() *rest.Config { return t.config }

// kubectl runs one command on some objects of an app. It returns when any new kinds among them are served.
func (r *run) kubectl(
	ctx context.Context, app *gitops.App, verb string, objects []*unstructured.Unstructured, flags ...kubectl.Flag,
) error {
	if len(objects) == 0 {
		return nil
	}
	files := []manifest.File{{Name: app.Ref.Name, Objects: objects}}
	command, err := kubectl.StartOnFiles(verb, files, flags, kubectlTarget{r.twin, r.writer.config})
	if err != nil {
		return err
	}
	if err := command.Wait(ctx); err != nil {
		return err
	}
	if record := command.Record(); record.Failure != "" {
		for _, q := range record.Requests() { // kubectl rewords the refusal of an invalid object
			if q.Refusal != nil && q.Verb != "get" {
				r.turns.update(func() { r.refused[app.Ref] = append(r.refused[app.Ref], q.Object) })
			}
		}
		return errors.New(upstream.WithoutErrorPrefix(strings.TrimSpace(record.Failure)))
	}
	definitions, _ := splitDefinitions(objects)
	return waiter{run: r}.await(ctx, definitions, ready, definitionTimeout)
}

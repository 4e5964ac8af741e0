package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// keepers warns of the changed objects that something else keeps as it wants them.
func (j *judge) keepers() {
	for _, change := range j.Change.Changes() {
		item, existed := j.item(func(item observe.Item) bool { return item.Ref == change.Object })
		if !existed || change.Action == report.Created || change.Object.Is(kube.KindPod) {
			continue
		}
		if warning := cmp.Or(j.operatorKeeps(item), j.argoKeeps(item), j.fluxKeeps(item)); warning != "" {
			j.blind(report.BlindSpot{Object: change.Object, Summary: warning})
		}
	}
}

func (j *judge) item(match func(observe.Item) bool) (observe.Item, bool) {
	if i := slices.IndexFunc(j.ItemsBefore, match); i >= 0 {
		return j.ItemsBefore[i], true
	}
	return observe.Item{}, false
}

// customField returns a field of the custom resource of that group, kind and name, and whether there is one.
func (j *judge) customField(group, kind, namespace, name string, path ...string) (value string, found bool) {
	item, found := j.item(func(item observe.Item) bool {
		return item.Resource.Group == group && item.Ref.Kind == kind && item.Ref.Name == name && item.Ref.Namespace == cmp.Or(namespace, item.Ref.Namespace)
	})
	if !found {
		return "", false
	}
	field, _, _ := unstructured.NestedFieldNoCopy(item.Custom.Object, path...)
	return fmt.Sprint(field), true
}

func (j *judge) operatorKeeps(item observe.Item) string {
	owner := metav1.GetControllerOfNoCopy(item)
	if owner == nil || !kube.IsCustomGroup(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group) {
		return ""
	}
	return fmt.Sprintf("It belongs to %s %s, whose operator will undo this change. Change that instead.", owner.Kind, owner.Name)
}

func (j *judge) argoKeeps(item observe.Item) string {
	app, _, _ := strings.Cut(cmp.Or(item.GetAnnotations()["argocd.argoproj.io/tracking-id"], item.GetLabels()["argocd.argoproj.io/instance"]), ":")
	marked := app != "" || slices.ContainsFunc(item.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(f.Manager, "argocd-") })
	// Helm charts set this label too, so alone it counts only if there is such an Application.
	app = cmp.Or(app, item.GetLabels()["app.kubernetes.io/instance"])
	selfHeals, found := j.customField("argoproj.io", "Application", "", app[strings.Index(app, "_")+1:], "spec", "syncPolicy", "automated", "selfHeal")
	switch {
	case !marked && !found:
		return ""
	case selfHeals == "true":
		return fmt.Sprintf("Argo CD manages it in the Application %s, and will undo this change within seconds. Make the change in Git.", app)
	}
	return "Argo CD manages it, and will undo this change at its next sync. Make the change in Git."
}

func (j *judge) fluxKeeps(item observe.Item) string {
	const kustomize, helm = "kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"
	field := func(group, kind string, path ...string) string {
		value, _ := j.customField(group, kind, item.GetLabels()[group+"/namespace"], item.GetLabels()[group+"/name"], path...)
		return value
	}
	var keeper, when string
	switch labelled := item.GetLabels(); {
	case labelled[kustomize+"/name"] != "" && cmp.Or(item.GetAnnotations()[kustomize+"/reconcile"], labelled[kustomize+"/reconcile"]) != "disabled":
		if keeper, when = "Kustomization "+labelled[kustomize+"/name"], "at its next reconciliation"; field(kustomize, "Kustomization", "spec", "suspend") == "true" {
			when = "when that is resumed"
		}
	case labelled[helm+"/name"] != "":
		if keeper, when = "HelmRelease "+labelled[helm+"/name"], "at its next upgrade"; field(helm, "HelmRelease", "spec", "driftDetection", "mode") == "enabled" {
			when = "at its next reconciliation"
		}
	default:
		return ""
	}
	return fmt.Sprintf("Flux manages it in the %s, and will undo this change %s. Make the change in Git.", keeper, when)
}

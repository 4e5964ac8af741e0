package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{Name: "willbereverted", Serves: onlyRehearsal, BlindSpots: revertedWrites})
}

// reconcilers each return a warning if they will put an object back as they want it, and otherwise "".
var reconcilers = []func(*evidence.Case, observe.Item) string{revertedByOperator, revertedByArgoCD, revertedByFlux}

var (
	kindApplication   = kube.Kind{Group: "argoproj.io", Kind: "Application"}
	kindKustomization = kube.Kind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	kindHelmRelease   = kube.Kind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
)

// revertedWrites notes the changed objects that an operator, Argo CD or Flux manages.
func revertedWrites(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	for _, write := range e.Changes() {
		if write.Action == report.Created || write.Object.Is(kube.KindPod) {
			continue
		}
		item, existed := e.ItemBefore(write.Object)
		if !existed {
			continue
		}
		for _, reconciler := range reconcilers {
			if warning := reconciler(e, item); warning != "" {
				spots = append(spots, BlindSpot{Object: write.Object, Summary: warning})
				break
			}
		}
	}
	return spots
}

// customResource returns the content of a custom resource from before the change, or nil.
// An empty namespace means any.
func customResource(e *evidence.Case, kind kube.Kind, namespace, name string) map[string]any {
	for _, item := range e.ItemsBefore {
		if item.Ref.Name == name && item.Ref.Is(kind) && (namespace == "" || item.Ref.Namespace == namespace) {
			return item.Custom.Object
		}
	}
	return nil
}

func revertedByOperator(_ *evidence.Case, item observe.Item) string {
	owner := kube.ControllerOf(item)
	if owner.IsZero() || !owner.GroupKind().IsCustom() {
		return ""
	}
	return fmt.Sprintf("It belongs to %s %s, whose operator will undo this change. Change that instead.",
		owner.Kind, owner.Name)
}

func revertedByArgoCD(e *evidence.Case, item observe.Item) string {
	annotations, labels := item.GetAnnotations(), item.GetLabels()
	trackingID := cmp.Or(annotations["argocd.argoproj.io/tracking-id"], labels["argocd.argoproj.io/instance"])
	name, _, _ := strings.Cut(trackingID, ":")
	marked := name != "" || slices.ContainsFunc(item.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "argocd-")
	})
	// Helm charts set this label too, so alone it counts only if there is such an Application.
	name = cmp.Or(name, labels["app.kubernetes.io/instance"])
	withoutNamespace := name[strings.Index(name, "_")+1:]
	application := customResource(e, kindApplication, "", withoutNamespace)
	if !marked && application == nil {
		return ""
	}
	selfHeals, _, _ := unstructured.NestedBool(application, "spec", "syncPolicy", "automated", "selfHeal")
	if selfHeals {
		return fmt.Sprintf("Argo CD manages it in the Application %s, and will undo this change within seconds. "+
			"Make the change in Git.", name)
	}
	return "Argo CD manages it, and will undo this change at its next sync. Make the change in Git."
}

func revertedByFlux(e *evidence.Case, item observe.Item) string {
	annotations, labels := item.GetAnnotations(), item.GetLabels()
	nameOf := func(kind kube.Kind) string { return labels[kind.Group+"/name"] }
	contentOf := func(kind kube.Kind) map[string]any {
		return customResource(e, kind, labels[kind.Group+"/namespace"], nameOf(kind))
	}
	reconcileKey := kindKustomization.Group + "/reconcile"
	disabled := cmp.Or(annotations[reconcileKey], labels[reconcileKey]) == "disabled"

	manager, when := kindKustomization, "at its next reconciliation"
	switch {
	case nameOf(kindKustomization) != "" && !disabled:
		if suspended, _, _ := unstructured.NestedBool(contentOf(manager), "spec", "suspend"); suspended {
			when = "when that is resumed"
		}
	case nameOf(kindHelmRelease) != "":
		manager = kindHelmRelease
		mode, _, _ := unstructured.NestedString(contentOf(manager), "spec", "driftDetection", "mode")
		if mode != "enabled" {
			when = "at its next upgrade"
		}
	default:
		return ""
	}
	return fmt.Sprintf("Flux manages it in the %s %s, and will undo this change %s. Make the change in Git.",
		manager.Kind, nameOf(manager), when)
}

package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/argocd"
	"github.com/kubedry/kubedry/internal/report"
)

// This file says when Argo CD undoes a write. The paths in its comments are in github.com/argoproj/argo-cd.

var kindApplication = kube.Kind{Group: "argoproj.io", Kind: "Application"}

const (
	argoTrackingID    = "argocd.argoproj.io/tracking-id"
	argoInstanceLabel = "argocd.argoproj.io/instance"
)

// argoApplication is a part of Application in pkg/apis/application/v1alpha1/types.go.
type argoApplication struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		IgnoreDifferences []argocd.IgnoreRule `json:"ignoreDifferences"`
		SyncPolicy        struct {
			Automated struct {
				Enabled  *bool `json:"enabled"`
				SelfHeal bool  `json:"selfHeal"`
			} `json:"automated"`
			SyncOptions []string `json:"syncOptions"`
		} `json:"syncPolicy"`
	} `json:"spec"`
	Status struct {
		Resources []argoResource `json:"resources"`
	} `json:"status"`
}

// argoResource is an object in the status of an Application.
type argoResource struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Status is empty for a hook, and for a copy that has only inherited the marks of the Application.
	Status string `json:"status"`
	// RequiresPruning is set for an object that Git no longer has.
	RequiresPruning bool `json:"requiresPruning"`
}

func revertedByArgoCD(e *evidence.Case, write report.Change, item observe.Item) string {
	trackedBy, _, _ := strings.Cut(item.GetAnnotations()[argoTrackingID], ":")
	name := cmp.Or(trackedBy, item.GetLabels()[argoInstanceLabel], item.GetLabels()["app.kubernetes.io/instance"])
	// An Application outside Argo CD's own namespace is called NAMESPACE_NAME.
	namespace, shortName, qualified := strings.Cut(name, "_")
	if !qualified {
		namespace, shortName = "", name
	}
	app := customResourceBefore[argoApplication](e, kindApplication, namespace, shortName)
	if !app.manages(item) {
		return ""
	}

	var pointers []string
	unless := ""
	for _, rule := range app.ignoreRulesFor(e.Before, item.Ref) {
		pointers = append(pointers, rule.JSONPointers...)
		if write.Action == report.Updated && len(rule.JQPathExpressions)+len(rule.ManagedFieldsManagers) > 0 {
			unless = ", unless ignoreDifferences covers it"
		}
	}
	policy, ignored := app.Spec.SyncPolicy, staysWithin(write, pointers)
	switch {
	// An ignored difference starts no sync. Without this option, a sync for any other reason still overwrites it.
	case ignored && slices.Contains(policy.SyncOptions, "RespectIgnoreDifferences=true"):
		return ""
	case !ignored && policy.Automated.SelfHeal && ptr.Deref(policy.Automated.Enabled, true):
		return fmt.Sprintf("Argo CD manages it in the Application %s, and will undo this change within seconds%s. "+
			"Make the change in Git.", name, unless)
	}
	return fmt.Sprintf("Argo CD manages it, and will undo this change at its next sync%s. Make the change in Git.",
		unless)
}

// manages reports whether the Application keeps an object as Git has it. app is zero if it is not in the cluster.
// Its status decides if it can, since the marks that count depend on Argo CD's version and settings.
func (app argoApplication) manages(item observe.Item) bool {
	for _, r := range app.Status.Resources {
		if (kube.Kind{Group: r.Group, Kind: r.Kind}).Named(r.Namespace, r.Name) == item.Ref {
			return r.Status != "" && !r.RequiresPruning
		}
	}
	if id := item.GetAnnotations()[argoTrackingID]; id != "" {
		return namesItsOwnObject(id, item.Ref)
	}
	if len(app.Status.Resources) > 0 {
		return false
	}
	// The label app.kubernetes.io/instance proves nothing, since Helm charts set it too.
	return item.GetLabels()[argoInstanceLabel] != "" ||
		slices.ContainsFunc(item.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return strings.HasPrefix(entry.Manager, "argocd-")
		})
}

// namesItsOwnObject reports whether a tracking ID, APPLICATION:GROUP/KIND:NAMESPACE/NAME, was not copied from another
// object. See isSelfReferencedObj in controller/state.go.
func namesItsOwnObject(trackingID string, object kube.Ref) bool {
	_, named, _ := strings.Cut(trackingID, ":")
	place, isOfKind := strings.CutPrefix(named, object.Group+"/"+object.Kind+":")
	namespace, name, _ := strings.Cut(place, "/")
	// The ID of a cluster-scoped object has the namespace of the Application's destination.
	return isOfKind && name == object.Name && (namespace == object.Namespace || object.Namespace == "")
}

// ignoreRulesFor returns the rules for an object that are in the Application, or in Argo CD's own settings.
// See docs/user-guide/diffing.md.
func (app argoApplication) ignoreRulesFor(s *observe.State, object kube.Ref) []argocd.IgnoreRule {
	rules := kube.Filter(app.Spec.IgnoreDifferences, func(rule argocd.IgnoreRule) bool {
		return rule.Covers(object)
	})
	settings := observe.Find(s.ConfigMaps, app.Metadata.Namespace, "argocd-cm")
	if settings == nil {
		return rules
	}
	for _, scope := range []string{"all", strings.TrimPrefix(object.Group+"_"+object.Kind, "_")} {
		var rule argocd.IgnoreRule
		if yaml.Unmarshal([]byte(settings.Data["resource.customizations.ignoreDifferences."+scope]), &rule) == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

package rules

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{Name: "willbereverted", Serves: onlyRehearsal, BlindSpots: revertedWrites})
}

// A reconciler returns a warning if it will undo a write, and otherwise "". The item is from before the write.
type reconciler func(*evidence.Case, report.Change, observe.Item) string

// revertedWrites notes the changed objects that an operator, Argo CD or Flux manages.
func revertedWrites(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	reconcilers := []reconciler{revertedByOperator}
	if !e.Change.Intent().FromGit {
		reconcilers = append(reconcilers, revertedByArgoCD, revertedByKustomization, revertedByHelmRelease)
	}
	for _, write := range e.Changes() {
		if write.Action == report.Created || write.Object.Is(kube.KindPod) || NewRealOperators(e).hasRun(write.By) {
			continue
		}
		item, existed := e.ItemBefore(write.Object)
		if !existed {
			continue
		}
		for _, warningOf := range reconcilers {
			if warning := warningOf(e, write, item); warning != "" {
				spots = append(spots, BlindSpot{Object: write.Object, Summary: warning})
				break
			}
		}
	}
	return spots
}

func revertedByOperator(_ *evidence.Case, _ report.Change, item observe.Item) string {
	owner := kube.ControllerOf(item)
	if owner.IsZero() || !owner.GroupKind().IsCustom() {
		return ""
	}
	return fmt.Sprintf("It belongs to %s %s, whose operator will undo this change. Change that instead.",
		owner.Kind, owner.Name)
}

// customResourceBefore decodes a custom resource from before the change. It is zero if there is none.
// An empty namespace means any.
func customResourceBefore[T any](e *evidence.Case, kind kube.Kind, namespace, name string) T {
	var none T
	for _, item := range e.ItemsBefore {
		if item.Ref.Name == name && item.Ref.Is(kind) && (namespace == "" || item.Ref.Namespace == namespace) {
			return ptr.Deref(decoded[T](item.Custom), none)
		}
	}
	return none
}

// staysWithin reports whether a write is an update that changes only what some JSON Pointers lead to.
func staysWithin(write report.Change, pointers []string) bool {
	return write.Action == report.Updated && len(pointers) > 0 &&
		!slices.ContainsFunc(write.Fields, func(field string) bool {
			return !slices.ContainsFunc(pointers, func(pointer string) bool { return leadsTo(pointer, field) })
		})
}

// Both of these write a path with a dot before each key and each index.
var (
	pointerWithDots = strings.NewReplacer("/", ".", "~1", "/", "~0", "~")
	fieldWithDots   = strings.NewReplacer("[", ".", "]", "")
)

// leadsTo reports whether a JSON Pointer leads to a changed field, or to something that holds it.
func leadsTo(pointer, field string) bool {
	outer, inner := pointerWithDots.Replace(pointer), "."+fieldWithDots.Replace(field)
	// A dot in one of these keys is a part of the key: the label app does not hold app.kubernetes.io/name.
	namesKey := slices.ContainsFunc([]string{"/labels/", "/annotations/", "/data/"}, func(parent string) bool {
		return strings.Contains(pointer, parent)
	})
	return inner == outer || !namesKey && strings.HasPrefix(inner, outer+".")
}

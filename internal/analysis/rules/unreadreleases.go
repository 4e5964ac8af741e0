package rules

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

func init() {
	register(Rule{Name: "unreadreleases", Serves: onlyRehearsal, BlindSpots: unreadReleases})
}

// unreadReleases notes that Helm looked for its releases, and that the twin does not have them.
func unreadReleases(e *evidence.Case) []BlindSpot {
	if reason := whyHelmFindsNoRelease(e); reason != "" {
		return []BlindSpot{{Summary: reason, Decisive: true}}
	}
	return nil
}

// whyHelmFindsNoRelease says why Helm, which lists Secrets or ConfigMaps by the label owner=helm,
// may not have found a release that the source has. It returns "" if there is no such reason.
func whyHelmFindsNoRelease(e *evidence.Case) string {
	for _, q := range e.Change.Requests() {
		if q.Selector == "" || !q.Object.Is(kube.KindSecret, kube.KindConfigMap) {
			continue
		}
		selector, err := labels.Parse(q.Selector)
		if err != nil {
			continue
		}
		if owner, _ := selector.RequiresExactMatch("owner"); owner != "helm" {
			continue
		}
		kind, namespace := q.Object.GroupKind(), q.Object.Namespace
		if gap, unread := e.Gaps.ForUnreadKind(kind, namespace); unread {
			return "Helm keeps its releases in " + kind.Kind + "s, so it found none. " + gap.String()
		}
		isRelease := func(item observe.Item) bool {
			inScope := item.Ref.Is(kind) && (namespace == "" || item.Ref.Namespace == namespace)
			return inScope && selector.Matches(labels.Set(item.GetLabels()))
		}
		if e.Twin.Copied && !e.Twin.HelmReleases && slices.ContainsFunc(e.ItemsBefore, isRelease) {
			return "The snapshot has only placeholders for Helm's releases. Take it with --helm-releases."
		}
	}
	return ""
}

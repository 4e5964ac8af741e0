package diagnose

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// unreadCause says how something that was not read may be all that is behind a failure.
func (j *judge) unreadCause(why cause) string {
	if gap, ok := j.Gaps.ForUnreadKind(why.missing.GroupKind(), why.missing.Namespace); ok && !j.Change.Wrote(why.missing) {
		return fmt.Sprintf("It waits for %s, which may well be there. %s", why.missing, gap)
	}
	if gap, ok := j.Gaps.ForUnreadKind(kube.KindNode, ""); ok && why.reason == corev1.PodReasonUnschedulable {
		return "Its pods find no node, but only the nodes that pods run on are known. " + gap.String()
	}
	for _, kind := range []kube.Kind{kube.KindPriorityClass, kube.KindRuntimeClass, kube.KindStorageClass} {
		if gap, ok := j.Gaps.ForUnreadKind(kind, ""); ok && strings.Contains(strings.ToLower(why.message), strings.ToLower(kind.Kind)) {
			return "It waits for a class that may well be there. " + gap.String()
		}
	}
	return ""
}

// unreadRefusal says how something that was not read may be all that is behind a refusal.
func (j *judge) unreadRefusal(q change.Request) string {
	gap, hidden := j.Gaps.ForResource(q.Resource, q.Object.Namespace)
	switch details := ptr.Deref(q.Refusal.Details, change.RefusalDetails{}); {
	case q.Refusal.Code == http.StatusNotFound && details.Kind == "namespaces":
		gap, hidden = j.Gaps.ForUnreadKind(kube.KindNamespace, "")
	case q.Refusal.Code == http.StatusForbidden && strings.Contains(q.Refusal.Message, " cannot "):
		gap, hidden = j.Gaps.ForUnreadKind(kube.KindClusterRoleBinding, "")
	case j.Copied && q.Object.Is(kube.KindSecret) && changesValues.MatchString(q.Refusal.Message):
		return "Its values may not be changed this way. The twin has only placeholders for them, so it cannot tell whether these are the same."
	case q.Refusal.Code != http.StatusNotFound:
		return ""
	}
	if !hidden || gap.Cause == snapshot.NoneInDump {
		return ""
	}
	return "The twin refuses it, but the source may not. " + gap.String()
}

var (
	changesValues = regexp.MustCompile(`data: Forbidden: field is immutable|(?s)Apply failed with .*conflict.* \.data\.`)
	unknownKind   = regexp.MustCompile(`no matches for kind "([^"]+)" in version "([^"/]+)/`)
	unknownType   = regexp.MustCompile(`doesn't have a resource type "([^"]+)"`)
)

// unreadType says why the source may serve a type that a client did not find in the twin.
func (j *judge) unreadType(failure string) string {
	kind, typed := unknownKind.FindStringSubmatch(failure), unknownType.FindStringSubmatch(failure)
	for _, gap := range j.Gaps {
		definitions := gap.Kind == "CustomResourceDefinition" && gap.Cause == snapshot.OmittedFromDump
		switch {
		case kind != nil && (gap.IsCustom() && gap.Group == kind[2] && cmp.Or(gap.Kind, kind[1]) == kind[1] || definitions && kube.IsCustomGroup(kind[2])):
		case typed != nil && (definitions || gap.IsCustom() && (typed[1] == gap.Resource || strings.EqualFold(typed[1], gap.Kind))):
		default:
			continue
		}
		return "The twin does not serve this type, but the source may. " + gap.String()
	}
	return ""
}

// unreadReleases says why Helm, which looks for its releases among Secrets or ConfigMaps, may not have found one.
func (j *judge) unreadReleases() string {
	for _, q := range j.Change.Requests() {
		selector, err := labels.Parse(q.Selector)
		kind := q.Object.GroupKind()
		if err != nil || !q.Object.Is(kube.KindSecret, kube.KindConfigMap) || !strings.Contains(q.Selector, "owner=helm") {
			continue
		}
		if gap, ok := j.Gaps.ForUnreadKind(kind, q.Object.Namespace); ok {
			return "Helm keeps its releases in " + kind.Kind + "s, so it found none. " + gap.String()
		}
		if j.Copied && !j.HelmReleases && slices.ContainsFunc(j.ItemsBefore, func(item observe.Item) bool {
			return item.Ref.Is(kind) && item.Ref.Namespace == cmp.Or(q.Object.Namespace, item.Ref.Namespace) && selector.Matches(labels.Set(item.GetLabels()))
		}) {
			return "The snapshot has only placeholders for Helm's releases. Take it with --helm-releases."
		}
	}
	return ""
}

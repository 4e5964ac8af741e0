package analysis

import (
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the checks of unknown.go that rest on what could not be read from the source cluster.

// unreadCause checks for a pod that waits for something of a kind that was not read.
func unreadCause(c *evidence.Case, failure cause.Cause) string {
	if missing := failure.Missing; !missing.IsZero() && !c.Change.Wrote(missing) {
		if gap, unread := c.Gaps.ForUnreadKind(missing.GroupKind(), missing.Namespace); unread {
			return fmt.Sprintf("It waits for %s, which may well be there. %s", missing, gap)
		}
	}
	gap, nodesUnread := c.Gaps.ForUnreadKind(kube.KindNode, "")
	if nodesUnread && failure.Reason == corev1.PodReasonUnschedulable {
		return "Its pods find no node, but only the nodes that pods run on are known. " + gap.String()
	}
	for _, class := range []kube.Kind{kube.KindPriorityClass, kube.KindRuntimeClass, kube.KindStorageClass} {
		if gap, unread := c.Gaps.ForUnreadKind(class, ""); unread && upstream.MentionsKind(failure.Message, class) {
			return "It waits for a class that may well be there. " + gap.String()
		}
	}
	return ""
}

// unreadRefusal checks for a request that the twin refused for the lack of something that was not read.
func unreadRefusal(c *evidence.Case, q change.Request) string {
	var gap snapshot.Gap
	var found bool
	refusal := q.Refusal
	notFound := refusal.Code == http.StatusNotFound
	switch {
	case notFound && refusal.Details != nil && refusal.Details.Kind == "namespaces":
		gap, found = c.Gaps.ForKind(kube.KindNamespace, "")
	case refusal.Code == http.StatusForbidden && upstream.NotPermitted.In(refusal.Message):
		gap, found = c.Gaps.ForKind(kube.KindClusterRoleBinding, "")
	case c.Twin.Copied && q.Object.Is(kube.KindSecret) && upstream.RefusesNewData(refusal.Message):
		return "Its values may not be changed this way. " +
			"The twin has only placeholders for them, so it cannot tell whether these are the same."
	case notFound:
		gap, found = c.Gaps.ForResource(q.Resource, q.Object.Namespace)
	}
	if !found || gap.Cause == snapshot.NoneInDump {
		return ""
	}
	return "The twin refuses it, but the source may not. " + gap.String()
}

// unreadType checks for a client that did not find a type which the source may serve.
func unreadType(c *evidence.Case, clientError string) string {
	group, kind := upstream.UnknownKind(clientError)
	typed := upstream.UnknownType(clientError)
	for _, gap := range c.Gaps {
		if kind != "" && mayHideKind(gap, group, kind) || typed != "" && mayHideType(gap, typed) {
			return "The twin does not serve this type, but the source may. " + gap.String()
		}
	}
	return ""
}

func mayHideKind(gap snapshot.Gap, group, kind string) bool {
	if hidesAllDefinitions(gap) {
		return kube.IsCustomGroup(group)
	}
	return gap.IsCustom() && gap.Group == group && (gap.Kind == "" || gap.Kind == kind)
}

func mayHideType(gap snapshot.Gap, typed string) bool {
	return hidesAllDefinitions(gap) || gap.IsCustom() && (typed == gap.Resource || strings.EqualFold(typed, gap.Kind))
}

func hidesAllDefinitions(gap snapshot.Gap) bool {
	return gap.GroupKind() == kube.KindCustomResourceDefinition && gap.Cause == snapshot.OmittedFromDump
}

package snapshot

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// GapCause is why a type is missing from a snapshot.
type GapCause string

// The causes of a gap. Their values are stored in snapshot files.
const (
	// Forbidden means that the user may not list the type.
	Forbidden GapCause = "forbidden"
	// Failed means that the server could not list the type.
	Failed GapCause = "failed"
	// Aggregated means that an aggregated API server stores the type, so a twin could not serve it.
	Aggregated GapCause = "aggregated"
	// OmittedFromDump means that the dump is known to leave the type out.
	OmittedFromDump GapCause = "undumped"
	// NoneInDump means that the dump has no object of the type, and the cluster may have none either.
	NoneInDump GapCause = "absent"
)

// Gap is a type that was not read, or only in some namespaces. If it has no
// Resource it is a whole API group, whose discovery failed.
type Gap struct {
	Type
	Cause GapCause `json:"cause"`
	// Message is the server's error, if the cause is Failed.
	Message string `json:"message,omitempty"`
	// ReadIn has the namespaces in which the type was read after all.
	ReadIn []string `json:"readIn,omitempty"`
}

// Name is what kubectl and RBAC call the gap's type.
func (g Gap) Name() string {
	if g.Resource == "" {
		return g.Group
	}
	return g.GroupResource().String()
}

// String says what is missing, and what would close the gap.
func (g Gap) String() string {
	where := ""
	if len(g.ReadIn) > 0 {
		where = " outside " + textfmt.Some(g.ReadIn, 3)
	}
	switch g.Cause {
	case Forbidden:
		return fmt.Sprintf("Reading %s%s needs the permission: list %s.", g.Name(), where, g.Name())
	case Aggregated:
		return fmt.Sprintf("An aggregated API keeps %s, and its server does not run in the twin.", g.Name())
	case OmittedFromDump, NoneInDump:
		return fmt.Sprintf("The dump has no %s%s; kubedry snapshot saves every kind.", g.Name(), where)
	}
	return fmt.Sprintf("The server failed to list %s%s: %s.", g.Name(), where, cmp.Or(g.Message, string(g.Cause)))
}

// Gaps lists every type that a snapshot is known to lack. In its methods an empty namespace means any namespace.
type Gaps []Gap

// ForResource returns the gap, if any, that may hide objects of a resource in a namespace.
func (gaps Gaps) ForResource(resource schema.GroupResource, namespace string) (Gap, bool) {
	return gaps.find(namespace, func(g Gap) bool {
		return g.Group == resource.Group && cmp.Or(g.Resource, resource.Resource) == resource.Resource
	})
}

// ForKind returns the gap, if any, that may hide objects of one of Kubernetes' own kinds in a namespace.
func (gaps Gaps) ForKind(kind kube.Kind, namespace string) (Gap, bool) {
	return gaps.find(namespace, func(g Gap) bool { return g.GroupKind() == kind && !g.IsCustom() })
}

func (gaps Gaps) find(namespace string, match func(Gap) bool) (Gap, bool) {
	for _, g := range gaps {
		if match(g) && !slices.Contains(g.ReadIn, namespace) {
			return g, true
		}
	}
	return Gap{}, false
}

// MayHide reports whether the cluster may have objects of a kind in a namespace that the snapshot lacks.
func (gaps Gaps) MayHide(kind kube.Kind, namespace string) bool {
	_, hidden := gaps.ForKind(kind, namespace)
	return hidden
}

// ForUnreadKind is like ForKind, but ignores a gap that is NoneInDump: the cluster is taken to have no such objects.
func (gaps Gaps) ForUnreadKind(kind kube.Kind, namespace string) (Gap, bool) {
	gap, ok := gaps.ForKind(kind, namespace)
	return gap, ok && gap.Cause != NoneInDump
}

// UnreadWebhookHost is the host of a webhook that stands in for one whose configuration or Service was not read.
const UnreadWebhookHost = "unread.invalid"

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

// The causes.
const (
	// Forbidden means that the user may not list it.
	Forbidden GapCause = "forbidden"
	// Failed means that the server could not list it.
	Failed GapCause = "failed"
	// Aggregated means that another server keeps it, so a twin could not serve it.
	Aggregated GapCause = "aggregated"
	// OmittedFromDump means that the dump is known to leave it out.
	OmittedFromDump GapCause = "undumped"
	// NoneInDump means that the dump has none, which may be the truth.
	NoneInDump GapCause = "absent"
)

// Gap is a type that was not read, or only in some namespaces. If it has no
// Resource it is a whole API group, whose discovery failed.
type Gap struct {
	Type
	Cause GapCause `json:"cause"`
	// Message is the server's, if it Failed.
	Message string `json:"message,omitempty"`
	// ReadIn has the namespaces in which it was read after all.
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

// Gaps is all that a snapshot is known to lack.
type Gaps []Gap

// ForResource returns the gap that hides a resource in a namespace. An empty namespace means any.
func (gaps Gaps) ForResource(resource schema.GroupResource, namespace string) (Gap, bool) {
	return gaps.find(namespace, func(g Gap) bool {
		return g.Group == resource.Group && cmp.Or(g.Resource, resource.Resource) == resource.Resource
	})
}

// ForKind returns the gap that hides one of Kubernetes' own kinds in a namespace. An empty namespace means any.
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

// MayHide reports whether a kind went unread in a namespace. An empty namespace means any.
func (gaps Gaps) MayHide(kind kube.Kind, namespace string) bool {
	_, hidden := gaps.ForKind(kind, namespace)
	return hidden
}

// ForUnreadKind is OfKind, less a kind that a dump has none of, and its cluster is taken to have none of either.
func (gaps Gaps) ForUnreadKind(kind kube.Kind, namespace string) (Gap, bool) {
	gap, ok := gaps.ForKind(kind, namespace)
	return gap, ok && gap.Cause != NoneInDump
}

// UnreadWebhookHost is the host of a webhook that stands in for one whose configuration or Service was not read.
const UnreadWebhookHost = "unread.invalid"

package cause

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

const arrow = " → "

// Link is one step in the chain of a cause: an object, a field of one, or a container.
type Link struct {
	// Object is zero if the link is a container of the pod before it.
	Object    kube.Ref
	Container string
	// Field narrows the link to one field of Object.
	Field string
	// Node, if set, is shown as the place where the pod Object ran.
	Node string
	// Short leaves out the namespace, which an earlier link has given.
	Short bool
	// Alongside is set if the link stands beside the one before it, and does not follow from it.
	Alongside bool
}

func (l Link) String() string {
	if l.Container != "" {
		return "container " + l.Container
	}
	text := l.Object.String()
	if l.Short {
		text = l.Object.GroupKind().String() + " " + l.Object.Name
	}
	if l.Field != "" {
		text = "the " + l.Field + " of " + text
	}
	if l.Node != "" {
		text += " on " + l.Node
	}
	return text
}

// Chain links objects in order. An object that follows itself is named once.
func Chain(objects ...kube.Ref) []Link {
	var chain []Link
	for _, object := range objects {
		chain = append(chain, Link{Object: object})
	}
	return slices.Compact(chain)
}

// PodLink links to a pod whose namespace an earlier link has given.
func PodLink(pod *corev1.Pod) Link { return Link{Object: kube.KindPod.Of(pod), Short: true} }

// NodeLink links to the node of that name.
func NodeLink(name string) Link { return Link{Object: kube.KindNode.Named("", name)} }

func chainText(chain []Link) string {
	var text strings.Builder
	for i, link := range chain {
		if link.Alongside {
			text.WriteString(" and ")
		} else if i > 0 {
			text.WriteString(arrow)
		}
		text.WriteString(link.String())
	}
	return text.String()
}

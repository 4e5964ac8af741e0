package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

// link is one step in the chain of a cause. Its text is for people; decisions go by its object.
type link struct {
	// object is zero if the step is only a part of an object, such as a container.
	object kube.Ref
	text   string
}

func (l link) String() string { return l.text }

func linkTo(object kube.Ref) link { return link{object, object.String()} }

// shortLink leaves out the namespace, which an earlier link has given.
func shortLink(object kube.Ref) link {
	return link{object, object.GroupKind().String() + " " + object.Name}
}

func podLink(pod *corev1.Pod) link { return shortLink(kube.KindPod.Of(pod)) }

func nodeLink(name string) link { return linkTo(kube.KindNode.Named("", name)) }

func volumeLink(name string) link { return linkTo(kube.KindPersistentVolume.Named("", name)) }

func containerLink(name string) link { return link{text: "container " + name} }

// chainOf links objects in order. One that follows itself is named once.
func chainOf(objects ...kube.Ref) []link {
	var chain []link
	for _, object := range objects {
		chain = append(chain, linkTo(object))
	}
	return slices.Compact(chain)
}

package behaviour

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// images tells the images that the cluster had from new ones. Only a new image is looked up in its registry.
type images struct {
	mu sync.Mutex
	// known has the qualified names of the source's images, and of those that were met before UseRegistry.
	known  sets.Set[string]
	lookUp func(registry.Query) registry.Image
}

// UseRegistry has lookUp called for every image that has not been met so far.
func (m *Model) UseRegistry(lookUp func(registry.Query) registry.Image) {
	m.images.mu.Lock()
	defer m.images.mu.Unlock()
	m.images.lookUp = lookUp
}

// describe returns what the registry says of a new image, and the zero Image for a known one.
func (i *images) describe(name, platform string) registry.Image {
	qualified := kube.QualifiedImage(name)
	i.mu.Lock()
	lookUp := i.lookUp
	if lookUp == nil {
		if i.known == nil {
			i.known = sets.New[string]()
		}
		i.known.Insert(qualified)
	}
	isKnown := i.known.Has(qualified)
	i.mu.Unlock()
	if isKnown {
		return registry.Image{}
	}
	return lookUp(registry.Query{Image: name, Platform: platform})
}

// Image describes an image, named as in a pod's spec, on a platform such as linux/amd64.
func (m *Model) Image(name, platform string) registry.Image {
	if rule, ok := m.rule(name); ok {
		if rule.Missing {
			m.assumed.Note("The assumptions file says that these images do not exist", name)
		}
		return registry.Image{Missing: rule.Missing, User: rule.User}
	}
	image := m.images.describe(name, platform)
	if image.Missing || image.NoSuchPlatform || image.WrongArchitecture {
		m.assumed.Note("Nodes get the same answer as kubedry did from the registry, "+
			"which does not have these for their platform", name+" ("+platform+")")
	}
	return image
}

// describeRun describes an image that no rule matches, and notes what is assumed when it is started.
func (m *Model) describeRun(name, platform string) registry.Image {
	const (
		idle       = "start, idle and pass their probes, and to end with 0 as Job or init containers"
		verified   = "These images are in their registry, and were not run. They are taken to " + idle
		unverified = "These images were not verified or run. They are taken to exist, " + idle
	)
	image := m.Image(name, platform)
	switch {
	case image.WrongArchitecture, m.seen.images.Has(name): // what these do is known
	case image.Verified:
		m.assumed.Note(verified, name)
	case image.Unverified != "":
		m.assumed.Note(unverified, name+" ("+image.Unverified+")")
	default:
		m.assumed.Note(unverified, name)
	}
	return image
}

package behaviour

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// images tells the source's own images from new ones, which are worth a question.
type images struct {
	mu     sync.Mutex
	old    sets.Set[string]
	lookUp func(registry.Query) registry.Image
}

// UseRegistry has every image that has not been met so far looked up with lookUp.
func (m *Model) UseRegistry(lookUp func(registry.Query) registry.Image) {
	m.images.mu.Lock()
	defer m.images.mu.Unlock()
	m.images.lookUp = lookUp
}

func (i *images) describe(name, platform string) registry.Image {
	i.mu.Lock()
	qualified, lookUp := kube.QualifiedImage(name), i.lookUp
	if lookUp == nil {
		if i.old == nil {
			i.old = sets.New[string]()
		}
		i.old.Insert(qualified)
	}
	isOld := i.old.Has(qualified)
	i.mu.Unlock()
	if isOld {
		return registry.Image{}
	}
	return lookUp(registry.Query{Image: name, Platform: platform})
}

// Image describes an image, named as in a pod's spec.
func (m *Model) Image(name, platform string) registry.Image {
	if rule, ok := m.rule(name); ok {
		if rule.Missing {
			m.assumed.Note("The assumptions file says that these images do not exist", name)
		}
		return registry.Image{Missing: rule.Missing, User: rule.User}
	}
	image := m.images.describe(name, platform)
	if image.Missing || image.NoSuchPlatform || image.WrongArchitecture {
		m.assumed.Note("Nodes get the same answer as kubedry did from the registry, which does not have these for their platform", name+" ("+platform+")")
	}
	return image
}

// describeRun describes an image that no rule matches, and notes what starting it rests on.
func (m *Model) describeRun(name, platform string) registry.Image {
	const idle = "start, idle and pass their probes, and to end with 0 as Job or init containers"
	image := m.Image(name, platform)
	switch {
	case image.WrongArchitecture, m.seen.images.Has(name):
	case image.Verified:
		m.assumed.Note("These images are in their registry, and were not run. They are taken to "+idle, name)
	case image.Unverified != "":
		m.assumed.Note("These images were not verified or run. They are taken to exist, "+idle, name+" ("+image.Unverified+")")
	default:
		m.assumed.Note("These images were not verified or run. They are taken to exist, "+idle, name)
	}
	return image
}

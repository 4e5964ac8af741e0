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
func (o *Model) UseRegistry(lookUp func(registry.Query) registry.Image) {
	o.images.mu.Lock()
	defer o.images.mu.Unlock()
	o.images.lookUp = lookUp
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
func (o *Model) Image(name, platform string) registry.Image {
	if rule, ok := o.rule(name); ok {
		if rule.Missing {
			o.ledger.Note("The assumptions file says that these images do not exist", name)
		}
		return registry.Image{Missing: rule.Missing, User: rule.User}
	}
	image := o.images.describe(name, platform)
	if image.Missing || image.NoSuchPlatform || image.WrongArchitecture {
		o.ledger.Note("Nodes get the same answer as kubedry did from the registry, which does not have these for their platform", name+" ("+platform+")")
	}
	return image
}

// describeRun describes an image that no rule matches, and notes what starting it rests on.
func (o *Model) describeRun(name, platform string) registry.Image {
	const idle = "start, idle and pass their probes, and to end with 0 as Job or init containers"
	image := o.Image(name, platform)
	switch {
	case image.WrongArchitecture, o.seen.images.Has(name):
	case image.Verified:
		o.ledger.Note("These images are in their registry, and were not run. They are taken to "+idle, name)
	case image.Unverified != "":
		o.ledger.Note("These images were not verified or run. They are taken to exist, "+idle, name+" ("+image.Unverified+")")
	default:
		o.ledger.Note("These images were not verified or run. They are taken to exist, "+idle, name)
	}
	return image
}

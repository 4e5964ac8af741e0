package assume

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
)

// Question is what a registry is asked. Platform is as in linux/amd64.
type Question struct{ Image, Platform string }

// Image is what is known of an image on one platform.
type Image struct {
	// Verified is set if a registry answered. Doubt is why one that was asked did not.
	Verified bool
	Doubt    string
	Missing  bool
	// Unbuilt is set if it is an index without this platform, and cannot be pulled.
	Unbuilt bool
	// Foreign is set if it is for another processor, which shows only when it is started.
	Foreign bool
	// User is the name or number that it runs as; empty if not known.
	User string
}

// images tells the source's own images from new ones, which are worth a question.
type images struct {
	mu     sync.Mutex
	old    sets.Set[string]
	lookUp func(Question) Image
}

// AskAbout has every image that has not been met so far looked up with lookUp.
func (o *Oracle) AskAbout(lookUp func(Question) Image) {
	o.images.mu.Lock()
	defer o.images.mu.Unlock()
	o.images.lookUp = lookUp
}

func (i *images) describe(name, platform string) Image {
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
		return Image{}
	}
	return lookUp(Question{name, platform})
}

// Image describes an image, named as in a pod's spec.
func (o *Oracle) Image(name, platform string) Image {
	if rule, ok := o.rule(name); ok {
		if rule.Missing {
			o.ledger.Note("The assumptions file says that these images do not exist", name)
		}
		return Image{Missing: rule.Missing, User: rule.User}
	}
	image := o.images.describe(name, platform)
	if image.Missing || image.Unbuilt || image.Foreign {
		o.ledger.Note("Nodes get the same answer as kubedry did from the registry, which does not have these for their platform", name+" ("+platform+")")
	}
	return image
}

// describeRun describes an image that no rule matches, and notes what starting it rests on.
func (o *Oracle) describeRun(name, platform string) Image {
	const idle = "start, idle and pass their probes, and to end with 0 as Job or init containers"
	image := o.Image(name, platform)
	switch {
	case image.Foreign, o.seen.images.Has(name):
	case image.Verified:
		o.ledger.Note("These images are in their registry, and were not run. They are taken to "+idle, name)
	case image.Doubt != "":
		o.ledger.Note("These images were not verified or run. They are taken to exist, "+idle, name+" ("+image.Doubt+")")
	default:
		o.ledger.Note("These images were not verified or run. They are taken to exist, "+idle, name)
	}
	return image
}

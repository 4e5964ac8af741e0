package behaviour

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/imageprofile"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// UseImageProfiles has well-known images, and those that the assumptions file describes, behave as their profiles say.
// It is for a lab, and must be called before any question is asked.
func (m *Model) UseImageProfiles() { m.imageProfiles = imageprofile.NewCatalogue(m.file.Profiles) }

// addImageProfile gives a prediction the profile of the container's image, unless something more trustworthy says how
// the container fares: a rule with its startup, its exit or what it creates, or a container of its workload that
// worked in the source with the same command.
func (m *Model) addImageProfile(p *Prediction, c *corev1.Container) {
	profile := m.imageProfiles.Of(c.Image)
	if profile == nil || !p.ScriptDecides {
		return
	}
	rule, _ := m.rule(c.Image)
	hasWorked := p.Precedent != nil && kube.RepositoryOf(p.Precedent.Image) == kube.RepositoryOf(c.Image)
	if hasWorked || rule.Startup != nil || len(rule.Creates) > 0 {
		return
	}
	p.ImageProfile = profile
	p.ProgramDecidesMemory = rule.Memory == nil && p.Memory == IdleMemory
}

// missingByProfile reports whether the profiles show that an image does not exist, and if so describes it. They count
// only where neither the registry's answer nor the source has the image.
func (m *Model) missingByProfile(name string, answer registry.Image) (registry.Image, bool) {
	if m.imageProfiles == nil || answer.Verified || m.images.platforms[kube.QualifiedImage(name)] != nil {
		return registry.Image{}, false
	}
	isMisspelt := m.imageProfiles.IsMisspelt(name) && !m.images.repositories.Has(kube.RepositoryOf(name))
	isMissing := isMisspelt || m.imageProfiles.LacksTag(name)
	return registry.Image{Missing: isMissing, NoSuchRepository: isMisspelt}, isMissing
}

// userByProfile returns the user that an image's profile gives, or "" if there is none.
func (m *Model) userByProfile(image string) string {
	if profile := m.imageProfiles.Of(image); profile != nil {
		return profile.User
	}
	return ""
}

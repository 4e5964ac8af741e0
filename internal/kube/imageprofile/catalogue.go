package imageprofile

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"github.com/distribution/reference"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/kube"
)

//go:embed builtin.yaml
var builtinYAML []byte

// builtinProfiles panics on a malformed file, which the package's test does not let pass.
var builtinProfiles = sync.OnceValue(func() (profiles []Profile) {
	if err := yaml.UnmarshalStrict(builtinYAML, &profiles); err != nil {
		panic(err)
	}
	return profiles
})

// Catalogue has profiles by the qualified names of their repositories. A nil Catalogue knows no image.
type Catalogue map[string]*Profile

// NewCatalogue returns the user's profiles, which must be valid, and the built-in ones. The first with a name counts.
func NewCatalogue(own []Profile) Catalogue {
	catalogue := Catalogue{}
	for _, profile := range slices.Backward(slices.Concat(own, builtinProfiles())) {
		for _, name := range profile.Names {
			catalogue[kube.RepositoryOf(name)] = profile.completedFor(name)
		}
	}
	return catalogue
}

// builtin returns the built-in profile of a repository, or nil.
func builtin(repository string) *Profile {
	isIt := func(name string) bool { return kube.RepositoryOf(name) == kube.RepositoryOf(repository) }
	for i, profile := range builtinProfiles() {
		if slices.ContainsFunc(profile.Names, isIt) {
			return &builtinProfiles()[i]
		}
	}
	return nil
}

// completedFor returns the profile of one of its names, with what it takes from the profile that it is like. Another
// repository has tags of its own, and may have more programs, so it takes neither.
func (p Profile) completedFor(name string) *Profile {
	if p.Like == "" {
		return &p
	}
	base := builtin(p.Like).completedFor(p.Like)
	if kube.RepositoryOf(name) == kube.RepositoryOf(p.Like) {
		p.Tags, p.Variants = extend(base.Tags, p.Tags), slices.Concat(base.Variants, p.Variants)
		p.Executables = extend(base.Executables, p.Executables)
	}
	p.User, p.WorkingDir = cmp.Or(p.User, base.User), cmp.Or(p.WorkingDir, base.WorkingDir)
	p.Dash = cmp.Or(p.Dash, base.Dash)
	if len(p.Entrypoint) == 0 { // in a Dockerfile too, a new ENTRYPOINT drops the base image's CMD
		p.Entrypoint = base.Entrypoint
		if len(p.Command) == 0 {
			p.Command = base.Command
		}
	}
	p.Env, p.Files = overlay(base.Env, p.Env), overlay(base.Files, p.Files)
	p.Programs = slices.Concat(p.Programs, base.Programs)
	return &p
}

// extend adds to a list of what is allowed. An empty list allows anything, and so stays empty.
func extend[T any](allowed, more []T) []T {
	if len(allowed) == 0 {
		return nil
	}
	return slices.Concat(allowed, more)
}

func overlay(below, above map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, below)
	maps.Copy(both, above)
	return both
}

// Of returns the profile of an image, named as in a pod's spec, or nil if it has none. It must not be changed.
func (c Catalogue) Of(image string) *Profile {
	if c == nil {
		return nil
	}
	return c[kube.RepositoryOf(image)]
}

// LacksTag reports whether an image has a profile, and a tag of a shape that its repository does not use.
// An image with a digest is pulled by that, whatever its tag.
func (c Catalogue) LacksTag(image string) bool {
	profile := c.Of(image)
	if profile == nil {
		return false
	}
	tag := TagOf(image)
	return tag != "" && !profile.hasTag(tag)
}

// TagOf returns the tag by which an image is pulled, or "" if it is pulled by its digest.
func TagOf(image string) string {
	named, _ := reference.ParseDockerRef(image) // a name that does not parse has no tag
	if tagged, ok := named.(reference.Tagged); ok {
		return tagged.Tag()
	}
	return ""
}

// officialImages is where Docker Hub keeps the images whose names have no slash. Nobody else can add one there.
const officialImages = "docker.io/library/"

// IsMisspelt reports whether an image has no profile, and would be an Official Image with a built-in one but for a
// slip of the keyboard. No other Official Image has a name that close to one of those.
func (c Catalogue) IsMisspelt(image string) bool {
	if c == nil || c.Of(image) != nil {
		return false
	}
	written, isOfficial := strings.CutPrefix(kube.RepositoryOf(image), officialImages)
	isMeant := func(name string) bool { return !strings.Contains(name, "/") && isSlip(written, name) }
	return isOfficial && slices.ContainsFunc(builtinProfiles(), func(p Profile) bool {
		return slices.ContainsFunc(p.Names, isMeant)
	})
}

// longName is the length from which a name is still recognised with two letters wrong.
const longName = 7

// isSlip reports whether a word has one letter wrong, or two letters swapped, or in a long name two letters wrong.
func isSlip(written, meant string) bool {
	distance := levenshtein.ComputeDistance(written, meant)
	hasSameLetters := slices.Equal(slices.Sorted(slices.Values([]byte(written))),
		slices.Sorted(slices.Values([]byte(meant))))
	return distance == 1 || distance == 2 && (hasSameLetters || len(meant) >= longName)
}

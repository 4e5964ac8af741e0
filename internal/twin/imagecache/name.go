package imagecache

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

// imageName is the name of an image, with its repository in full. The tag and the digest may each be empty.
type imageName struct{ repository, tag, digest string }

// parseName reads a name as the kubelet does.
func parseName(text string) (imageName, error) {
	parsed, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		// What stands before an @ that starts no digest may be a password.
		if at := strings.LastIndex(text, "@"); at >= 0 && !strings.HasPrefix(text[at:], "@sha") {
			text = "..." + text[at:]
		}
		return imageName{}, fmt.Errorf("%q is not the name of an image, such as registry.example/operator:v1", text)
	}
	name := imageName{repository: parsed.Name()}
	if tagged, ok := parsed.(reference.Tagged); ok {
		name.tag = tagged.Tag()
	}
	if digested, ok := parsed.(reference.Digested); ok {
		name.digest = digested.Digest().String()
	}
	return name, nil
}

// String returns the name by which the image is pulled: a digest overrides a tag, and the default tag is latest.
func (n imageName) String() string {
	if n.digest != "" {
		return n.repository + "@" + n.digest
	}
	return n.repository + ":" + n.effectiveTag()
}

// effectiveTag is empty only for a name that has just a digest.
func (n imageName) effectiveTag() string {
	if n.digest != "" {
		return n.tag
	}
	return cmp.Or(n.tag, "latest")
}

// hasLabel reports whether a file means this image by a label, which is a whole name or just a tag.
func (n imageName) hasLabel(label string) bool {
	if label != "" && label == n.effectiveTag() {
		return true
	}
	other, err := parseName(label)
	if err != nil || other.repository != n.repository {
		return false
	}
	return other.String() == n.String() || other.tag != "" && other.tag == n.effectiveTag()
}

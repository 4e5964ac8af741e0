// Package assume says what the API cannot: whether an image exists, what a
// container does once started, and how a kubelet is configured. It also keeps
// the list of what a rehearsal came to rely on.
package assume

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/kubelet/sysctl"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// File is an assumptions file.
type File struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Rules
}

// Rules is what is assumed. In each list the first match wins.
type Rules struct {
	Images []ImageRule `json:"images,omitempty"`
	Nodes  []NodeRule  `json:"nodes,omitempty"`
}

// ImageRule describes the images that Match, a glob on the name as written.
type ImageRule struct {
	Match    string             `json:"match"`
	Missing  bool               `json:"missing,omitempty"`
	User     string             `json:"user,omitempty"`
	Startup  *metav1.Duration   `json:"startup,omitempty"`
	Shutdown *metav1.Duration   `json:"shutdown,omitempty"`
	CPU      *resource.Quantity `json:"cpu,omitempty"`
	Memory   *resource.Quantity `json:"memory,omitempty"`
	Exit     *Exit              `json:"exit,omitempty"`
}

// Exit says that a container ends by itself, After this long from its start.
type Exit struct {
	Code  int32           `json:"code,omitempty"`
	After metav1.Duration `json:"after,omitzero"`
}

// NodeRule describes the kubelets of the nodes whose names Match, a glob.
type NodeRule struct {
	Match                string   `json:"match"`
	AllowedUnsafeSysctls []string `json:"allowedUnsafeSysctls,omitempty"`
}

// Parse reads an assumptions file.
func Parse(data []byte) (File, error) {
	f, err := manifest.DecodeKubedryFile[File](data, "Assumptions")
	if err != nil {
		return File{}, err
	}
	return f, f.Validate()
}

// Validate names every rule that is wrong.
func (f Rules) Validate() error {
	var errs []error
	for i, rule := range f.Images {
		if err := rule.validate(); err != nil {
			errs = append(errs, fmt.Errorf("images[%d]: %w", i, err))
		}
	}
	for i, rule := range f.Nodes {
		if err := rule.validate(); err != nil {
			errs = append(errs, fmt.Errorf("nodes[%d]: %w", i, err))
		}
	}
	return errors.Join(errs...)
}

func (r ImageRule) validate() error {
	switch {
	case r.Startup != nil && r.Startup.Duration < 0, r.Shutdown != nil && r.Shutdown.Duration < 0, r.Exit != nil && r.Exit.After.Duration < 0:
		return errors.New("a duration is negative")
	case r.CPU != nil && r.CPU.Sign() < 0, r.Memory != nil && r.Memory.Sign() < 0:
		return errors.New("cpu and memory cannot be negative")
	case r.Exit != nil && (r.Exit.Code < 0 || r.Exit.Code > 255):
		return fmt.Errorf("exit code %d is not between 0 and 255", r.Exit.Code)
	}
	return validateGlob(r.Match)
}

func (r NodeRule) validate() error {
	if _, err := sysctl.NewAllowlist(r.AllowedUnsafeSysctls); err != nil {
		return fmt.Errorf("no kubelet would start with these allowedUnsafeSysctls: %w", err)
	}
	return validateGlob(r.Match)
}

func validateGlob(pattern string) error {
	if pattern == "" {
		return errors.New("match is required")
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("match %q: %w", pattern, err)
	}
	return nil
}

// matches is path.Match in which * also spans slashes, so that "*:v2" finds an
// image in any registry.
func matches(pattern, name string) bool {
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	ok, _ := path.Match(flat(pattern), flat(name))
	return ok
}

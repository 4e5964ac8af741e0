// Package assumptions reads and validates an assumptions file, in which users say what the Kubernetes API cannot
// show: whether an image exists, what its containers do, how a kubelet is configured, who calls whom,
// and how much each workload matters.
package assumptions

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilsysctl "k8s.io/component-helpers/node/util/sysctl"
	policyvalidation "k8s.io/kubernetes/pkg/apis/policy/validation"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube/imageprofile"
)

// File is an assumptions file.
type File struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Rules
}

// Rules holds what is assumed. In each list the first rule that matches wins.
type Rules struct {
	Images []ImageRule `json:"images,omitempty"`
	Nodes  []NodeRule  `json:"nodes,omitempty"`
	// Profiles describes images for labs, and comes before the built-in profiles. A rehearsal does not read it.
	Profiles []imageprofile.Profile `json:"profiles,omitempty"`
	Dependencies
}

// Then returns the rules followed by others, which therefore count only where these do not match.
func (f Rules) Then(others Rules) Rules {
	f.Images = slices.Concat(f.Images, others.Images)
	f.Nodes = slices.Concat(f.Nodes, others.Nodes)
	f.Profiles = slices.Concat(f.Profiles, others.Profiles)
	f.Calls = slices.Concat(f.Calls, others.Calls)
	f.Workloads = slices.Concat(f.Workloads, others.Workloads)
	return f
}

// ImageRule describes the images whose names, as a pod has them, match a glob.
type ImageRule struct {
	Match    string             `json:"match"`
	Missing  bool               `json:"missing,omitempty"`
	User     string             `json:"user,omitempty"`
	Startup  *metav1.Duration   `json:"startup,omitempty"`
	Shutdown *metav1.Duration   `json:"shutdown,omitempty"`
	CPU      *resource.Quantity `json:"cpu,omitempty"`
	Memory   *resource.Quantity `json:"memory,omitempty"`
	Exit     *Exit              `json:"exit,omitempty"`
	Creates  []CreatedObject    `json:"creates,omitempty"`
}

// Exit says with which code a container ends by itself, and how long after its start.
type Exit struct {
	Code  int32           `json:"code,omitempty"`
	After metav1.Duration `json:"after,omitzero"`
}

// NodeRule describes the kubelets of the nodes whose names match a glob.
type NodeRule struct {
	Match                string   `json:"match"`
	AllowedUnsafeSysctls []string `json:"allowedUnsafeSysctls,omitempty"`
	// RuntimeHandlers has the handlers of the node's runtime, besides those that the Node lists.
	RuntimeHandlers []string `json:"runtimeHandlers,omitempty"`
}

// Parse reads an assumptions file.
func Parse(data []byte) (File, error) {
	f, err := manifest.DecodeKubedryFile[File](data, "Assumptions")
	if err != nil {
		return File{}, err
	}
	return f, f.Validate()
}

// Validate returns an error that names every rule that is wrong.
func (f Rules) Validate() error {
	errs := []error{
		validateEach("images", f.Images), validateEach("nodes", f.Nodes),
		validateEach("calls", f.Calls), validateEach("workloads", f.Workloads),
	}
	for i, profile := range f.Profiles {
		errs = append(errs, profile.Validate(fmt.Sprintf("profiles[%d]", i)))
	}
	return errors.Join(errs...)
}

func validateEach[R interface{ validate() error }](list string, rules []R) error {
	var errs []error
	for i, rule := range rules {
		if err := rule.validate(); err != nil {
			errs = append(errs, fmt.Errorf("%s[%d]: %w", list, i, err))
		}
	}
	return errors.Join(errs...)
}

func (r ImageRule) validate() error {
	switch {
	case isNegative(r.Startup), isNegative(r.Shutdown), r.Exit != nil && isNegative(&r.Exit.After):
		return errors.New("a duration is negative")
	case r.CPU != nil && r.CPU.Sign() < 0, r.Memory != nil && r.Memory.Sign() < 0:
		return errors.New("cpu and memory cannot be negative")
	case r.Exit != nil && (r.Exit.Code < 0 || r.Exit.Code > 255):
		return fmt.Errorf("exit code %d is not between 0 and 255", r.Exit.Code)
	}
	return errors.Join(validateGlob("match", r.Match), validateEach("creates", r.Creates))
}

func isNegative(d *metav1.Duration) bool { return d != nil && d.Duration < 0 }

func (r NodeRule) validate() error {
	for _, pattern := range r.AllowedUnsafeSysctls {
		if err := ValidateSysctl(pattern); err != nil {
			return fmt.Errorf("no kubelet would start with these allowedUnsafeSysctls: %w", err)
		}
	}
	return validateGlob("match", r.Match)
}

// ValidateSysctl returns an error if a kubelet would refuse pattern as one of its allowedUnsafeSysctls.
//
// It calls the two checks of NewAllowlist in k8s.io/kubernetes/pkg/kubelet/sysctl/allowlist.go. Importing that package
// would bring much of the kubelet into every program that reads an assumptions file.
func ValidateSysctl(pattern string) error {
	if !policyvalidation.IsValidSysctlPattern(pattern) {
		return fmt.Errorf("%q is neither the name of a sysctl nor a prefix that ends in *", pattern)
	}
	if namespace, name, _ := utilsysctl.GetNamespace(pattern); namespace == utilsysctl.UnknownNamespace {
		return fmt.Errorf("the sysctls %q are not known to be namespaced", name)
	}
	return nil
}

func validateGlob(field, pattern string) error {
	if pattern == "" {
		return fmt.Errorf("%s is required", field)
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("%s %q: %w", field, pattern, err)
	}
	return nil
}

// Matches reports whether name matches the glob of a rule. It is path.Match, except that * also spans slashes, so
// that "*:v2" finds an image in any registry.
func Matches(pattern, name string) bool {
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	ok, _ := path.Match(flat(pattern), flat(name))
	return ok
}

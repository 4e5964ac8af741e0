package operators

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// DefaultWait is how long an operator is waited for on the wall clock, unless the user chooses another time.
const DefaultWait = 10 * time.Second

// Settings says which operators are to run. With the zero value none does.
type Settings struct {
	Requests []Request `json:",omitempty"`
	// Auto has a rehearsal add the operators that its change needs, and a lab run all that it recognises.
	Auto bool `json:",omitempty"`
	// Wait is how long an operator whose resource lags is waited for, on the wall clock.
	Wait time.Duration `json:",omitempty"`
	// ImageFiles has, by image, the absolute path of an OCI layout or a docker save file.
	ImageFiles map[string]string `json:",omitempty"`
	// Offline is set if no registry may be asked for an image.
	Offline bool `json:",omitempty"`
}

// Request asks for the real program of one workload.
type Request struct {
	Namespace, Name string
	// Program, if set, is the absolute path of a program on this machine, which takes the place of the image.
	Program string `json:",omitempty"`
	// Picked is set if Auto has chosen the workload, and the user has not named it.
	Picked bool `json:",omitempty"`
}

// ParseRequest reads NAMESPACE/NAME or NAMESPACE/NAME=PROGRAM. It leaves the program's path as it is.
func ParseRequest(text string) (Request, error) {
	workload, program, hasProgram := strings.Cut(text, "=")
	namespace, name, _ := strings.Cut(workload, "/")
	isValid := len(validation.IsDNS1123Label(namespace)) == 0 && len(validation.IsDNS1123Subdomain(name)) == 0
	if !isValid || hasProgram && program == "" {
		return Request{}, fmt.Errorf("%q is not auto, NAMESPACE/NAME or NAMESPACE/NAME=PROGRAM", text)
	}
	return Request{Namespace: namespace, Name: name, Program: program}, nil
}

func (r Request) String() string { return r.Namespace + "/" + r.Name }

// IsFor reports whether the request names a workload, of whatever kind.
func (r Request) IsFor(workload kube.Ref) bool {
	return r.Namespace == workload.Namespace && r.Name == workload.Name
}

// RequestFor returns the request that names a workload, if there is one.
func (s Settings) RequestFor(workload kube.Ref) (Request, bool) {
	i := slices.IndexFunc(s.Requests, func(r Request) bool { return r.IsFor(workload) })
	if i < 0 {
		return Request{}, false
	}
	return s.Requests[i], true
}

// Namespaces returns the namespace of each request.
func (s Settings) Namespaces() []string {
	return textfmt.Each(s.Requests, func(r Request) string { return r.Namespace })
}

// HasLocalProgram reports whether some request is for a program of this machine.
func (s Settings) HasLocalProgram() bool {
	return slices.ContainsFunc(s.Requests, func(r Request) bool { return r.Program != "" })
}

// WithPicked returns the settings with a request for each of the workloads that has none.
func (s Settings) WithPicked(workloads []kube.Ref) Settings {
	s.Requests = slices.Clone(s.Requests)
	for _, workload := range workloads {
		if _, requested := s.RequestFor(workload); !requested {
			s.Requests = append(s.Requests, Request{Namespace: workload.Namespace, Name: workload.Name, Picked: true})
		}
	}
	return s
}

// Flag returns the flag that runs a workload's program.
func Flag(workload kube.Ref) string { return "--operator " + workload.Path() }

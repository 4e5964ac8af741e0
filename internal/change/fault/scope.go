package fault

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Scope has the values of a fault's placeholders.
type Scope struct {
	Roles  map[string][]Match `json:"roles"`
	Image  string             `json:"image"`
	CNIDir string             `json:"cniDir"`

	// node is the name of the node that the current step or text is about, if it is about one.
	node string
	// freeCPU is the CPU of that node that its pods have not requested.
	freeCPU string
}

const (
	// These two placeholders name no role.
	imagePlaceholder  = "image"
	cniDirPlaceholder = "cniDir"
	// freeCPUPath is the one path that names no field of an object.
	freeCPUPath = ".freeCPU"
)

// placeholder matches {{role.path}}. Its groups are the role, and a JSONPath into the role's object.
var placeholder = regexp.MustCompile(`\{\{(\w+)([^{}]*)\}\}`)

// shortPaths has the paths that are short for a field of the metadata.
var shortPaths = map[string]string{"": ".metadata.name", ".namespace": ".metadata.namespace"}

// with returns a copy of the scope in which a role has just one of its objects.
func (s Scope) with(role string, m Match) Scope {
	s.Roles = maps.Clone(s.Roles)
	s.Roles[role] = []Match{m}
	if m.Is(kube.KindNode) {
		s.node = m.Object.Name
	}
	return s
}

// fillIn returns a copy of a value with the placeholders in all its strings replaced.
func fillIn[T any](s Scope, value T) (T, error) {
	var result T
	text, err := json.Marshal(value)
	if err != nil {
		return result, err
	}
	filled, err := s.fill(string(text))
	if err != nil {
		return result, err
	}
	err = json.Unmarshal([]byte(filled), &result)
	return result, err
}

// fill replaces the placeholders in text. A role with several objects gives a list with commas.
// A role with no object gives an error that wraps errNoMatch.
func (s Scope) fill(text string) (string, error) {
	var firstErr error
	filled := placeholder.ReplaceAllStringFunc(text, func(whole string) string {
		parts := placeholder.FindStringSubmatch(whole)
		values, err := s.plainValues(parts[1], parts[2])
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", whole, err)
		}
		return strings.Join(slices.Compact(values), ", ")
	})
	return filled, firstErr
}

// plainValues refuses a value that is not one plain word. So a value stays text, in a script and in JSON alike.
func (s Scope) plainValues(name, path string) ([]string, error) {
	values, err := s.values(name, path)
	if err != nil {
		return nil, err
	}
	for _, value := range values {
		if value == "" {
			return nil, errors.New("the object has no such value")
		}
		if textfmt.ShellWord(value) != value {
			return nil, errors.New("its value is not one plain word")
		}
	}
	return values, nil
}

// values returns what a placeholder stands for: one value for each object of its role.
func (s Scope) values(name, path string) ([]string, error) {
	switch {
	case name == imagePlaceholder:
		return []string{s.Image}, nil
	case name == cniDirPlaceholder:
		return []string{strings.ReplaceAll(s.CNIDir, "{node}", cmp.Or(s.node, "NODE"))}, nil
	case path == freeCPUPath:
		return []string{s.freeCPU}, nil
	case len(s.Roles[name]) == 0:
		return nil, fmt.Errorf("%w %s", errNoMatch, name)
	}
	longPath, isShort := shortPaths[path]
	if isShort {
		path = longPath
	}
	query := jsonpath.New(name)
	if err := query.Parse("{" + path + "}"); err != nil {
		return nil, err
	}
	var values []string
	for _, m := range s.Roles[name] {
		if m.Is(kube.KindSecret) && !isShort {
			return nil, errors.New("of a Secret only the name and the namespace can be used")
		}
		var value strings.Builder
		if err := query.Execute(&value, m.Original.Object); err != nil {
			return nil, fmt.Errorf("in %s, %w", m.Object, err)
		}
		values = append(values, value.String())
	}
	return values, nil
}

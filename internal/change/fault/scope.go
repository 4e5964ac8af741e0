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

// Scope is what a fault's placeholders stand for.
type Scope struct {
	Roles  map[string][]Match `json:"roles"`
	Image  string             `json:"image"`
	CNIDir string             `json:"cniDir"`

	// node is the one that a step is for, and freeCPU what its pods have not requested.
	node, freeCPU string
}

// The placeholders that are no role, and the one path that is no field.
const (
	imageValue  = "image"
	cniDirValue = "cniDir"
	freeCPUPath = ".freeCPU"
)

// placeholder is a role, and a JSONPath into its object.
var placeholder = regexp.MustCompile(`\{\{(\w+)([^{}]*)\}\}`)

// with returns the scope in which a role has just one of its objects.
func (s Scope) with(role string, o Match) Scope {
	s.Roles = maps.Clone(s.Roles)
	if s.Roles[role] = []Match{o}; o.Is(kube.KindNode) {
		s.node = o.Object.Name
	}
	return s
}

// fill replaces the placeholders in text. Each value is one plain word, so that it stays text in a script and
// in JSON alike. A role of several objects gives a list of them. For one with none the error is errNone.
func (s Scope) fill(text string) (filled string, err error) {
	filled = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		parts := placeholder.FindStringSubmatch(match)
		values, problem := s.values(parts[1], parts[2])
		if problem == nil && slices.ContainsFunc(values, func(value string) bool { return textfmt.ShellWord(value) != value }) {
			problem = errors.New("its value is not one plain word")
		}
		if problem != nil && err == nil {
			err = fmt.Errorf("%s: %w", match, problem)
		}
		return strings.Join(slices.Compact(values), ", ")
	})
	return filled, err
}

func (s Scope) values(role, field string) (values []string, err error) {
	switch {
	case role == imageValue:
		return []string{s.Image}, nil
	case role == cniDirValue:
		return []string{strings.ReplaceAll(s.CNIDir, "{node}", cmp.Or(s.node, "NODE"))}, nil
	case field == freeCPUPath:
		return []string{s.freeCPU}, nil
	case len(s.Roles[role]) == 0:
		return nil, fmt.Errorf("%w %s", errNone, role)
	}
	query := jsonpath.New(role)
	if err := query.Parse("{" + cmp.Or(map[string]string{"": ".metadata.name", ".namespace": ".metadata.namespace"}[field], field) + "}"); err != nil {
		return nil, err
	}
	for _, o := range s.Roles[role] {
		if o.Is(kube.KindSecret) && field != "" && field != ".namespace" {
			return nil, errors.New("of a Secret only the name and the namespace can be used")
		}
		var value strings.Builder
		if err := query.Execute(&value, o.Original.Object); err != nil {
			return nil, fmt.Errorf("in %s, %w", o.Object, err)
		}
		values = append(values, value.String())
	}
	return values, nil
}

// render fills in every text of a value.
func render[T any](s Scope, value T) (rendered T, err error) {
	text, err := json.Marshal(value)
	if err != nil {
		return rendered, err
	}
	filled, err := s.fill(string(text))
	if err != nil {
		return rendered, err
	}
	err = json.Unmarshal([]byte(filled), &rendered)
	return rendered, err
}

// Texts is what a fault tells a learner, about the objects that it has found.
type Texts struct {
	Symptom string
	Hints   []Hint
	Cause   string
	Fix     []string
}

// Texts leaves out the hints and commands about a role that has no object. A command about one with several is given for each.
func (in *Injection) Texts() (story Texts, err error) {
	f, s := in.Fault, in.Scope
	if story, err = render(s, Texts{Symptom: f.Symptom, Cause: f.Cause}); err != nil {
		return story, err
	}
	for _, hint := range f.Hints {
		if hint, err := render(s.firsts(), hint); err == nil {
			story.Hints = append(story.Hints, hint)
		} else if !errors.Is(err, errNone) {
			return story, err
		}
	}
	for _, command := range f.Fix {
		for _, one := range s.spread(command) {
			if command, err := one.fill(command); err == nil {
				story.Fix = append(story.Fix, command)
			} else if !errors.Is(err, errNone) {
				return story, err
			}
		}
	}
	return story, nil
}

// firsts returns the scope in which each role has only its first object.
func (s Scope) firsts() Scope {
	for role, objects := range s.Roles {
		if len(objects) > 0 {
			s = s.with(role, objects[0])
		}
	}
	return s
}

// spread returns a scope for each object of the first role in text.
func (s Scope) spread(text string) (scopes []Scope) {
	if match := placeholder.FindStringSubmatch(text); match != nil {
		for _, o := range s.Roles[match[1]] {
			scopes = append(scopes, s.with(match[1], o))
		}
	}
	if scopes == nil {
		return []Scope{s}
	}
	return scopes
}

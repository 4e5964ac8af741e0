package fault

import (
	"errors"
	"maps"
	"slices"
)

// Texts is what a drill tells a learner about a fault, with the placeholders filled in.
type Texts struct {
	Symptom string
	Hints   []Hint
	Cause   string
	Fix     []string
}

// Texts fills in the fault's texts. It leaves out the hints and commands about a role that has no object.
// If a role has several objects, a hint names the first, and a command is repeated for each.
func (in *Injection) Texts() (Texts, error) {
	f, scope := in.Fault, in.Scope
	texts, err := fillIn(scope, Texts{Symptom: f.Symptom, Cause: f.Cause})
	if err != nil {
		return texts, err
	}
	for _, hint := range f.Hints {
		filled, err := fillIn(scope.withFirstObjects(), hint)
		if errors.Is(err, errNoMatch) {
			continue
		}
		if err != nil {
			return texts, err
		}
		texts.Hints = append(texts.Hints, filled)
	}
	for _, command := range f.Fix {
		for _, single := range scope.forEachObjectIn(command) {
			filled, err := single.fill(command)
			if errors.Is(err, errNoMatch) {
				continue
			}
			if err != nil {
				return texts, err
			}
			texts.Fix = append(texts.Fix, filled)
		}
	}
	return texts, nil
}

// withFirstObjects returns a copy of the scope in which each role has only its first object.
// It goes through the roles in a fixed order, so that a hint reads the same every time.
func (s Scope) withFirstObjects() Scope {
	for _, role := range slices.Sorted(maps.Keys(s.Roles)) {
		if matches := s.Roles[role]; len(matches) > 0 {
			s = s.with(role, matches[0])
		}
	}
	return s
}

// forEachObjectIn returns one scope for each object of the first role that a text names.
// If the text names no role with objects, it returns the scope itself.
func (s Scope) forEachObjectIn(text string) []Scope {
	parts := placeholder.FindStringSubmatch(text)
	if parts == nil || len(s.Roles[parts[1]]) == 0 {
		return []Scope{s}
	}
	role := parts[1]
	var scopes []Scope
	for _, m := range s.Roles[role] {
		scopes = append(scopes, s.with(role, m))
	}
	return scopes
}

package fault

import (
	"errors"
	"maps"
	"slices"
)

// Texts is what a drill tells a learner about a fault, with the placeholders filled in.
type Texts struct {
	Symptom   string
	Hints     []Hint
	Diagnosis []Observation
	Cause     string
	Fix       []string
}

// Texts fills in the fault's texts. It leaves out the hints and commands about a role that has no object.
// If a role has several objects, a hint names the first, and a command is repeated for each.
func (in *Injection) Texts() (Texts, error) {
	f, scope := in.Fault, in.Scope
	texts, err := fillIn(scope, Texts{Symptom: f.Symptom, Cause: f.Cause})
	if err != nil {
		return texts, err
	}
	texts.Hints, err = fillInEach(scope.withFirstObjects(), f.Hints)
	if err != nil {
		return texts, err
	}
	texts.Diagnosis, err = fillInEach(scope.withFirstObjects(), f.diagnosis())
	if err != nil {
		return texts, err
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

// diagnosis returns the way to a fault's cause. Unless the fault has a shorter one, that is the way of its hints.
func (f Fault) diagnosis() []Observation {
	if len(f.Diagnosis) > 0 {
		return f.Diagnosis
	}
	var steps []Observation
	for _, hint := range f.Hints {
		steps = append(steps, Observation{Look: hint.Look, Shows: hint.If})
	}
	return steps
}

// fillInEach fills in the items of a list, and leaves out those about a role that has no object.
func fillInEach[T any](scope Scope, items []T) ([]T, error) {
	var all []T
	for _, item := range items {
		filled, err := fillIn(scope, item)
		if errors.Is(err, errNoMatch) {
			continue
		}
		if err != nil {
			return nil, err
		}
		all = append(all, filled)
	}
	return all, nil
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

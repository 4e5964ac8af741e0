package pullrequest

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// match scores lines for one changed object and one finding.
type match struct {
	changedObject
	text string
	// definitions has the objects that define its app, and the apps above that.
	definitions []kube.Ref
	// ownFiles has the files that its app reads itself, and homes those of them that have its manifest.
	ownFiles sets.Set[string]
	homes    []string
	// keys, added and removed describe the fields that differ.
	keys, added, removed sets.Set[string]
}

func (l *locator) newMatch(object changedObject, text string) *match {
	m := &match{changedObject: object, text: text, ownFiles: sets.New[string]()}
	for _, app := range l.ancestry(object.app) {
		m.definitions = append(m.definitions, app.Ref)
		if app.Ref == object.app {
			m.ownFiles.Insert(app.Files...)
		}
	}
	if object.before == nil || object.after == nil {
		m.homes = l.homesOf(m)
	}
	if object.before == nil { // the lines of a new file say more than its entry in a kustomization
		m.homes = kube.Filter(m.homes, l.base.Has)
	}
	before, after := fieldsOf(object.before), fieldsOf(object.after)
	m.keys, m.added, m.removed = sets.New[string](), sets.New[string](), sets.New[string]()
	for field := range after.SymmetricDifference(before) {
		m.keys.Insert(field.key)
		if after.Has(field) {
			m.added.Insert(field.value)
		} else {
			m.removed.Insert(field.value)
		}
	}
	return m
}

// homesOf returns the files that have the manifest of an object, or of a definition that it comes or goes with.
func (l *locator) homesOf(m *match) []string {
	files := l.head
	if m.after == nil {
		files = l.base
	}
	var homes []string
	for _, app := range l.ancestry(m.app) {
		for _, name := range app.Files {
			isHome := func(line changedLine) bool { return m.isOwn(line) || m.isOfDefinition(line) }
			if content := contentOf(files, name); slices.ContainsFunc(parseLines(name, content).lines, isHome) {
				homes = append(homes, name)
			}
		}
	}
	return homes
}

// field is one value of an object, with its path and its own key.
type field struct{ path, key, value string }

func fieldsOf(object *unstructured.Unstructured) sets.Set[field] {
	fields := sets.New[field]()
	var add func(path, key string, value any)
	add = func(path, key string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for key, item := range v {
				add(path+"."+key, key, item)
			}
		case []any:
			for _, item := range v { // without an index, so that an item that only moves is the same
				add(path, key, item)
			}
		default:
			fields.Insert(field{path, key, fmt.Sprint(v)})
		}
	}
	if object != nil {
		add("", "", object.Object)
	}
	return fields
}

// isOwn reports whether a line is in the object's manifest, or in a patch of it. An overlay may lengthen the name.
func (m *match) isOwn(line changedLine) bool {
	return line.kind == m.ref.Kind && line.name != "" && strings.Contains(m.ref.Name, line.name)
}

func (m *match) isOfDefinition(line changedLine) bool {
	isIt := func(ref kube.Ref) bool { return line.kind == ref.Kind && line.name == ref.Name }
	return slices.ContainsFunc(m.definitions, isIt)
}

// These are what each tie between a line and a changed object is worth.
const (
	forListing       = 12 // the line is the entry of a kustomization by which the object comes or goes
	forOwnDocument   = 5
	forCause         = 4
	forValue         = 3
	forPartOfValue   = 2
	forDefinition    = 2
	forOwnFile       = 1
	forKey           = 1
	forOtherDocument = -4
	forRemovedLine   = -0.5 // the line that replaces it says more
	forDeletedFile   = -2   // no annotation can be shown there
	forEachCauseByte = 0.01 // a longer word in common is less likely to be there by chance
	shortestWord     = 3
)

// score returns how well a line explains the change. It is not above zero for a line that has no tie to it.
func (m *match) score(line changedLine) float64 {
	score := 0.0
	addIf := func(condition bool, points float64) {
		if condition {
			score += points
		}
	}
	isObject := line.name != "" && line.kind != kube.KindConfigMap.Kind && line.kind != kube.KindSecret.Kind
	addIf(m.isOwn(line), forOwnDocument)
	addIf(m.isOfDefinition(line), forDefinition)
	addIf(isObject && !m.isOwn(line) && !m.isOfDefinition(line), forOtherDocument)
	addIf(m.ownFiles.Has(line.file), forOwnFile)
	addIf(line.removed, forRemovedLine)
	addIf(line.inDeleted, forDeletedFile)
	addIf(m.keys.HasAny(line.keys...), forKey)
	addIf(line.removed == (m.after == nil) && m.lists(line), forListing)

	values := m.added
	if line.removed {
		values = m.removed
	}
	if values.HasAny(line.values...) {
		score += forValue
	} else {
		isPart := func(value string) bool { return isPartOfAny(value, values) }
		addIf(slices.ContainsFunc(line.values, isPart), forPartOfValue)
	}
	if word := m.longestInCause(line); word != "" {
		score += forCause + forEachCauseByte*float64(len(word))
	}
	return score
}

// lists reports whether a line of a kustomization names one of the object's homes, or a directory above that.
func (m *match) lists(line changedLine) bool {
	if !manifest.IsKustomization(line.file) || line.inDeleted {
		return false
	}
	return slices.ContainsFunc(line.values, func(value string) bool {
		entry := filepath.Join(filepath.Dir(line.file), value)
		return slices.ContainsFunc(m.homes, func(home string) bool { return isBelow(home, entry) })
	})
}

func isPartOfAny(value string, values sets.Set[string]) bool {
	for whole := range values {
		if len(value) >= shortestWord && strings.Contains(whole, value) {
			return true
		}
	}
	return false
}

// longestInCause returns the longest word of a line that the finding has too. What only names the object is none.
func (m *match) longestInCause(line changedLine) (longest string) {
	for _, word := range slices.Concat(line.keys, line.values) {
		namesObject := word == m.ref.Name || word == m.ref.Kind || word == m.ref.Namespace || word == "name"
		if len(word) >= max(shortestWord, len(longest)) && !namesObject && hasWord(m.text, word) {
			longest = word
		}
	}
	return longest
}

func hasWord(text, word string) bool {
	return regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(word) + `($|\W)`).MatchString(text)
}

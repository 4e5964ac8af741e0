package plan

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change"
)

// Section is a field of an object's metadata or spec, such as spec.template, or another field at its top, such as data.
// The zero Section stands for the whole object.
type Section struct{ Parent, Name string }

// The sections that have a meaning of their own.
var (
	Replicas    = Section{"spec", "replicas"}
	Template    = Section{"spec", "template"}
	JobTemplate = Section{"spec", "jobTemplate"}
)

func (s Section) String() string {
	if s.Parent == "" {
		return s.Name
	}
	return s.Parent + "." + s.Name
}

func (s Section) fields() []string {
	if s.Parent == "" {
		return []string{s.Name}
	}
	return []string{s.Parent, s.Name}
}

// Has reports whether a path lies in the section.
func (s Section) Has(path string) bool { return within(path, s.String()) }

func (s Section) in(content map[string]any) any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, s.fields()...)
	return value
}

// Copy makes the section in one content what it is in another.
func (s Section) Copy(to, from map[string]any) error {
	value := s.in(from)
	if value == nil {
		unstructured.RemoveNestedField(to, s.fields()...)
		return nil
	}
	return unstructured.SetNestedField(to, value, s.fields()...)
}

// ChangedSections returns the sections in which two contents differ, in order.
func ChangedSections(a, b map[string]any) []Section {
	var sections []Section
	for _, key := range keysOf(a, b) {
		if key != "metadata" && key != "spec" {
			sections = append(sections, Section{Name: key})
			continue
		}
		for _, name := range keysOf(change.ValuesAt(a, key), change.ValuesAt(b, key)) {
			sections = append(sections, Section{key, name})
		}
	}
	return slices.DeleteFunc(sections, func(s Section) bool { return reflect.DeepEqual(s.in(a), s.in(b)) })
}

func keysOf(a, b map[string]any) []string {
	return sets.List(sets.KeySet(a).Insert(slices.Collect(maps.Keys(b))...))
}

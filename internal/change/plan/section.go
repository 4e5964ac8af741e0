package plan

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change"
)

// Section is a piece of an object that can be reverted by itself. It is a field of the metadata or the spec,
// such as spec.template, or another top-level field, such as data. The zero Section stands for the whole object.
type Section struct{ Parent, Name string }

// The sections that a rollback treats specially.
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

// valueIn returns the section's value in an object's content, or nil.
func (s Section) valueIn(content map[string]any) any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, s.fields()...)
	return value
}

// Copy gives one content the section that another has. If the other lacks the section, Copy removes it.
func (s Section) Copy(to, from map[string]any) error {
	value := s.valueIn(from)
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
	return slices.DeleteFunc(sections, func(s Section) bool { return reflect.DeepEqual(s.valueIn(a), s.valueIn(b)) })
}

func keysOf(a, b map[string]any) []string {
	return sets.List(sets.KeySet(a).Union(sets.KeySet(b)))
}

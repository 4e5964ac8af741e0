package plan

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/change"
)

// Diff returns the edit as a unified diff of YAML, in which a Secret has no values.
func (e Edit) Diff() string {
	before, after := e.Content(e.Before), e.Content(e.After)
	for _, content := range []map[string]any{before, after} {
		unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		if len(valuesAt(content, "metadata", "annotations")) == 0 {
			unstructured.RemoveNestedField(content, "metadata", "annotations")
		}
	}
	if e.Is("Secret") {
		// Many tools keep a copy of the values in an annotation.
		for _, field := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
			mask(valuesAt(before, field...), valuesAt(after, field...))
		}
	}
	text, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: lines(before), B: lines(after), Context: 3}) // it writes to memory
	return text
}

// Clean makes a message about the edit fit to show.
func (e Edit) Clean(message string) string {
	if !e.Is("Secret") {
		return message
	}
	return change.MaskerOf(e.Content(e.Before), e.Content(e.After))(message)
}

func valuesAt(content map[string]any, field ...string) map[string]any {
	found, _, _ := unstructured.NestedFieldNoCopy(content, field...)
	values, _ := found.(map[string]any)
	return values
}

// mask replaces all values, and leaves it to be seen which have changed.
func mask(before, after map[string]any) {
	for key, value := range after {
		if old, had := before[key]; had && !reflect.DeepEqual(old, value) {
			after[key] = change.Mask + " (changed)"
		} else {
			after[key] = change.Mask
		}
	}
	for key := range before {
		before[key] = change.Mask
	}
}

func lines(content map[string]any) []string {
	if content == nil {
		return nil
	}
	text, _ := yaml.Marshal(content) // it was decoded from JSON
	return slices.Collect(strings.Lines(string(text)))
}

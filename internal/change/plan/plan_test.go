package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// parse returns the object of a YAML text, or nil for an empty text.
func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	if text == "" {
		return nil
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return Step{Body: data}.bodyObject()
}

func target(kind kube.Kind, name string) Target {
	return Target{Group: kind.Group, Object: kind.Named("shop", name)}
}

func TestEditsAreWhatTheUserIsShown(t *testing.T) {
	step := func(name, before, after string) Step {
		configMap := target(kube.KindConfigMap, name)
		return Step{Edit: Edit{Target: configMap, Before: parse(t, before), After: parse(t, after)}}
	}
	p := Plan{Steps: []Step{
		step("twice", "data: {a: x}", "data: {a: z}"),
		step("twice", "data: {a: z}", "data: {b: z}"),
		step("bookkeeping", "metadata: {resourceVersion: a}", "metadata: {resourceVersion: b}"),
		step("replaced", "data: {a: x}", ""),
		step("replaced", "", "data: {a: z}"),
	}}
	got := textfmt.Each(p.Edits(), func(e Edit) string {
		return fmt.Sprint(e.Action(), " ", e.Object.Name, e.Fields())
	})
	wantEqual(t, got, "updated twice[data.a]", "deleted replaced[]", "created replaced[]")
	wantEqual(t, textfmt.Each(p.UpdatedTwice(), kube.Ref.String), "ConfigMap shop/twice")
}

func wantEqual(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// wantError checks that err has a text, or that it is nil if the text is empty.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

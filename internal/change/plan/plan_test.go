package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/kube"
)

// parse returns the object of a YAML text, or nil for an empty one.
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

func target(group, kind, name string) Target {
	return Target{Group: group, Object: kube.Ref{Group: group, Kind: kind, Namespace: "shop", Name: name}}
}

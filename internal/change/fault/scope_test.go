package fault

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

func TestFillKeepsValuesTextAndSecretsHidden(t *testing.T) {
	found := func(kind string) []Match {
		var o unstructured.Unstructured
		o.SetName("web")
		o.SetNamespace("shop")
		o.SetLabels(map[string]string{"plain": "word", "spaced": `a"; b`})
		return []Match{{plan.Target{Object: kube.Kind{Kind: kind}.Of(&o)}, &o}}
	}
	s := Scope{Roles: map[string][]Match{"map": found("ConfigMap"), "secret": found("Secret")}}
	for text, want := range map[string]string{
		"{{map.namespace}}/{{map}} {{map.metadata.labels.plain}}": "shop/web word",
		"{{secret}}":                       "web",
		"{{map.metadata.labels.spaced}}":   "",
		"{{map.absent}}":                   "",
		"{{secret.metadata.labels.plain}}": "",
	} {
		if got, err := s.fill(text); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s: got %q and %v, want %q", text, got, err, want)
		}
	}
}

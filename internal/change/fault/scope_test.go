package fault

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

func TestFillKeepsValuesTextAndSecretsHidden(t *testing.T) {
	matchOf := func(kind string) []Match {
		var o unstructured.Unstructured
		o.SetName("web")
		o.SetNamespace("shop")
		o.SetLabels(map[string]string{"plain": "word", "spaced": `a"; b`})
		return []Match{{plan.Target{Object: kube.Kind{Kind: kind}.Of(&o)}, &o}}
	}
	s := Scope{Roles: map[string][]Match{"map": matchOf("ConfigMap"), "secret": matchOf("Secret")}}
	for text, want := range map[string]string{
		"{{map.namespace}}/{{map}} {{map.metadata.labels.plain}}": "shop/web word",
		"{{secret}}":                       "web",
		"{{map.metadata.labels.spaced}}":   "",
		"{{map.absent}}":                   "",
		"{{secret.metadata.labels.plain}}": "",
	} {
		got, err := s.fill(text)
		wantError := want == ""
		if (err != nil) != wantError || err == nil && got != want {
			t.Errorf("%s: got %q and %v, want %q", text, got, err, want)
		}
	}
}

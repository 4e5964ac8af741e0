package rules

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func TestUnlistedKindDecidesOnlyWhenItsDefinitionIsDeleted(t *testing.T) {
	definition := observe.Item{
		Ref:      kube.KindCustomResourceDefinition.Named("", "caches.acme.test"),
		Object:   &metav1.ObjectMeta{},
		Unlisted: "the conversion webhook failed",
	}
	spotsAfter := func(action report.Action, object kube.Ref) []BlindSpot {
		e := rehearsalOf(change.Request{Action: action, Object: object})
		e.ItemsBefore = []observe.Item{definition}
		return unlistedKinds(evidence.NewCase(e))
	}
	if got := spotsAfter(report.Deleted, definition.Ref); len(got) != 1 || !got[0].Decisive {
		t.Errorf("deleting the definition: got %+v, want a decisive blind spot", got)
	}
	if got := spotsAfter(report.Deleted, kube.KindNamespace.Named("", "shop")); len(got) != 1 || got[0].Decisive {
		t.Errorf("deleting a namespace: got %+v, want a blind spot that decides nothing", got)
	}
	if got := spotsAfter(report.Updated, definition.Ref); len(got) != 0 {
		t.Errorf("deleting nothing: got %+v", got)
	}
}

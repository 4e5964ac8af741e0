package diagnose

import (
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func TestEachObjectKeepsItsBlindSpot(t *testing.T) {
	var j judge
	for _, name := range []string{"web", "api", "web"} {
		j.blind(report.BlindSpot{Object: kube.KindDeployment.Named("", name), Summary: "Its budgets are not known.", Decisive: true})
	}
	if len(j.BlindSpots) != 2 {
		t.Errorf("got %+v, want one each for web and api", j.BlindSpots)
	}
}

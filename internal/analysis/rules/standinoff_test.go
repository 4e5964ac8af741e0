package rules

import (
	"slices"
	"testing"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

func TestSwitchedOffStandInIsNotedOnlyIfWorkWaitsForIt(t *testing.T) {
	e := rehearsalOf()
	e.Twin.StandIns.Off = []standins.SwitchedOff{
		{Name: standins.CertManager.Name, Undone: []string{"Certificate shop/web"}},
		{Name: standins.CSIDrivers.Name},
	}
	want := []BlindSpot{{
		Summary: "The stand-in cert-manager is switched off, so its work was not done for Certificate shop/web.",
	}}
	if got := workOfSwitchedOffStandIns(evidence.NewCase(e)); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

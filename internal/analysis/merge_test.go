package analysis

import (
	"fmt"
	"testing"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

var surelyUnknown = &rules.Preventable{UnknownBecause: "Its controller does not run in the twin."}

func TestGroupIsMergedWithoutItsBlindSpots(t *testing.T) {
	counting := rules.Rule{Merge: func(group []rules.Finding) rules.Finding {
		merged := group[0]
		merged.Summary = fmt.Sprint(len(group))
		return merged
	}}
	db, cache := kube.KindStatefulSet.Named("shop", "db"), kube.KindStatefulSet.Named("shop", "cache")
	result := judgeWith(evidenceOf(evidence.Rehearsal), counting,
		rules.Finding{Code: report.Latent, Object: cache, Preventable: surelyUnknown},
		rules.Finding{Code: report.Latent, Object: web},
		rules.Finding{Code: report.Latent, Object: db, Group: rules.Group{Round: 1}},
		rules.Finding{Code: report.Latent, Object: api},
	)
	wantFindings(t, result.Findings, "error Latent StatefulSet shop/db", "error Latent Deployment shop/web")
	if ofDB, ofWeb := result.Findings[0].Summary, result.Findings[1].Summary; ofDB != "1" || ofWeb != "2" {
		t.Errorf("the groups have %s and %s findings, want 1 and 2", ofDB, ofWeb)
	}
	if len(result.BlindSpots) != 1 || result.BlindSpots[0].Object != cache {
		t.Errorf("got %+v, want a blind spot for %s", result.BlindSpots, cache)
	}
}

func TestRepeatedFindingIsReportedOnce(t *testing.T) {
	result := judgeWith(evidenceOf(evidence.Rehearsal), rules.Rule{},
		rules.Finding{Code: report.Outage, Object: web, Warning: true},
		rules.Finding{Code: report.Outage, Object: web, Summary: "first"},
		rules.Finding{Code: report.Outage, Object: web, Summary: "second"},
	)
	wantFindings(t, result.Findings, "error Outage Deployment shop/web", "warning Outage Deployment shop/web")
	if summary := result.Findings[0].Summary; summary != "first" {
		t.Errorf("the %s finding was kept", summary)
	}
}

func TestFindingIsRedundantOnlyWithAnError(t *testing.T) {
	const kept = "error AutoscalerBroken HorizontalPodAutoscaler shop/web"
	redundant := rules.Finding{
		Code:          report.AutoscalerBroken,
		Object:        kube.KindHorizontalPodAutoscaler.Named("shop", "web"),
		RedundantWith: []rules.Key{{Code: report.Outage, Object: web}},
	}
	for name, test := range map[string]struct {
		other rules.Finding
		want  []string
	}{
		"an error": {
			rules.Finding{Code: report.Outage, Object: web},
			[]string{"error Outage Deployment shop/web"},
		},
		"an error that becomes a blind spot": {
			rules.Finding{Code: report.Outage, Object: web, Preventable: surelyUnknown},
			nil,
		},
		"a warning": {
			rules.Finding{Code: report.Outage, Object: web, Warning: true},
			[]string{kept, "warning Outage Deployment shop/web"},
		},
		"an error of another object": {
			rules.Finding{Code: report.Outage, Object: api},
			[]string{"error Outage Deployment shop/api", kept},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := judgeWith(evidenceOf(evidence.Rehearsal), rules.Rule{}, redundant, test.other)
			wantFindings(t, result.Findings, test.want...)
		})
	}
}

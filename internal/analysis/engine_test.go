package analysis

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

var (
	start = time.Unix(1000, 0)
	web   = kube.KindDeployment.Named("shop", "web")
	api   = kube.KindDeployment.Named("shop", "api")
	login = kube.KindSecret.Named("shop", "login")
)

func stateOf(objects ...metav1.Object) *observe.State {
	return observe.NewState(start, slices.Values(objects))
}

// evidenceOf returns the evidence of requests that were made in an empty cluster.
func evidenceOf(purpose evidence.Purpose, requests ...change.Request) *evidence.Evidence {
	return &evidence.Evidence{
		Purpose:     purpose,
		Change:      change.NewRecord(change.Intent{}, requests...),
		Observation: evidence.Observation{Before: stateOf(), After: stateOf(), History: &observe.History{Start: start}},
	}
}

// judgeWith judges e with one rule, which finds the findings and is otherwise as given.
func judgeWith(e *evidence.Evidence, rule rules.Rule, findings ...rules.Finding) Result {
	rule.Serves = []evidence.Purpose{e.Purpose}
	rule.Findings = func(*evidence.Case) []rules.Finding { return findings }
	return engine{[]rules.Rule{rule}}.judge(e)
}

// wantFindings compares findings with lines such as "error Outage Deployment shop/web".
func wantFindings(t *testing.T, findings []report.Finding, want ...string) {
	t.Helper()
	got := textfmt.Each(findings, func(f report.Finding) string {
		return fmt.Sprintf("%s %s %s", f.Severity, f.Code, f.Object)
	})
	if !slices.Equal(got, want) {
		t.Fatalf("got the findings %q, want %q", got, want)
	}
}

func TestEmptyClusterHasNoFindings(t *testing.T) {
	for _, e := range []*evidence.Evidence{
		evidenceOf(evidence.Rehearsal),
		evidenceOf(evidence.Experiment),
		evidenceOf(evidence.Ship),
		evidence.OfHealth(stateOf(), nil),
		{Purpose: evidence.Why, Observation: evidence.Observation{After: stateOf()}},
	} {
		r := Judge(e)
		if len(r.Findings)+len(r.BlindSpots)+len(r.Preexisting)+len(r.Unrelated) > 0 {
			t.Errorf("%s: got %+v", e.Purpose, r)
		}
	}
}

func TestEachObjectKeepsItsBlindSpot(t *testing.T) {
	rule := rules.Rule{BlindSpots: func(*evidence.Case) []rules.BlindSpot {
		const summary = "Its PodDisruptionBudgets are not known."
		return []rules.BlindSpot{
			{Object: web, Summary: summary, Decisive: true},
			{Object: api, Summary: summary, Decisive: true},
			{Object: web, Summary: summary, Decisive: true},
		}
	}}
	spots := judgeWith(evidenceOf(evidence.Rehearsal), rule).BlindSpots
	if len(spots) != 2 || spots[0].Object != web || spots[1].Object != api {
		t.Errorf("got %+v, want one each for web and api", spots)
	}
}

func TestFallbackBlindSpotGivesWayToAnyOther(t *testing.T) {
	spots := blindSpotsAsText([]rules.BlindSpot{
		{Object: web, Summary: "fallback", Fallback: true},
		{Object: api, Summary: "fallback", Fallback: true},
		{Object: web, Summary: "other"},
	})
	want := []report.BlindSpot{{Object: api, Summary: "fallback"}, {Object: web, Summary: "other"}}
	if !slices.Equal(spots, want) {
		t.Errorf("got %+v, want %+v", spots, want)
	}
}

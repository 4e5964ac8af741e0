package rules

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
)

var start = time.Unix(1000, 0)

func stateOf(at time.Time, objects ...metav1.Object) *observe.State {
	return observe.NewState(at, slices.Values(objects))
}

// rehearsalOf returns the evidence of requests that were made in an empty cluster.
func rehearsalOf(requests ...change.Request) *evidence.Evidence {
	return &evidence.Evidence{
		Purpose: evidence.Rehearsal,
		Change:  change.NewRecord(change.Intent{}, requests...),
		Observation: evidence.Observation{
			Before:  stateOf(start),
			After:   stateOf(start.Add(time.Minute)),
			History: &observe.History{Start: start},
		},
	}
}

func TestEachRuleIsNamedAfterItsFile(t *testing.T) {
	seen := map[string]bool{}
	for _, rule := range All() {
		if seen[rule.Name] {
			t.Errorf("two rules are called %s", rule.Name)
		}
		seen[rule.Name] = true
		code, err := os.ReadFile(rule.Name + ".go")
		if err != nil {
			t.Errorf("the rule %s has no file: %v", rule.Name, err)
			continue
		}
		registers := regexp.MustCompile(`register\(Rule\{\s*Name:\s+"` + regexp.QuoteMeta(rule.Name) + `"`)
		if !registers.Match(code) {
			t.Errorf("%s.go does not register the rule %s", rule.Name, rule.Name)
		}
	}
}

func TestEachRuleIsComplete(t *testing.T) {
	for _, rule := range All() {
		if len(rule.Serves) == 0 {
			t.Errorf("%s serves no purpose", rule.Name)
		}
		if rule.Findings == nil && rule.BlindSpots == nil && rule.Leads == nil {
			t.Errorf("%s has no function", rule.Name)
		}
		if (rule.Findings == nil) != (len(rule.Codes) == 0) {
			t.Errorf("%s must have both Findings and Codes, or neither", rule.Name)
		}
	}
}

func TestEachCodeIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range Codes() {
		if !strings.Contains(string(page), "\n| "+string(code)+" |") {
			t.Errorf("docs/findings.md has no row for %s", code)
		}
	}
}

package report

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
)

var web = kube.KindDeployment.Named("shop", "web")

func TestDecide(t *testing.T) {
	failure := []Finding{{Code: Outage, Severity: Error, Object: web}}
	warning := []Finding{{Code: Outage, Severity: Warning, Object: web}}
	decisive := []BlindSpot{{}, {Decisive: true}}
	for _, c := range []struct {
		report Report
		failOn Severity
		allow  string
		want   Verdict
	}{
		{Report{BlindSpots: []BlindSpot{{}}, Preexisting: failure}, Error, "Latent", Safe},
		{Report{Findings: warning}, Error, "Latent", Safe},
		{Report{Findings: warning}, Warning, "Latent", Unsafe},
		{Report{BlindSpots: decisive}, Error, "Latent", Unknown},
		{Report{Findings: failure, BlindSpots: decisive}, Error, "Latent", Unsafe},
		{Report{Findings: failure, BlindSpots: decisive}, Error, "Outage", Unknown},
		{Report{Findings: failure}, Error, "Outage:shop/web", Safe},
		{Report{Findings: failure}, Error, "Outage:other/web", Unsafe},
	} {
		allowance, err := ParseAllowance(c.allow, causesFirst)
		if err != nil {
			t.Fatal(err)
		}
		policy := Policy{FailOn: c.failOn, Allow: []Allowance{allowance}}
		policy.Decide(&c.report)
		if c.report.Verdict != c.want {
			t.Errorf("%+v: want %s", c, c.want)
		}
	}
}

func TestJSONKeepsTheContract(t *testing.T) {
	got, err := json.Marshal(Report{
		Verdict: Unsafe, Command: "c", Played: Duration(250 * time.Second),
		Source: Source{Name: "prod", Version: "v1.36.2", Nodes: 40, Pods: 912},
		Findings: []Finding{{
			Code: PodStorm, Severity: Error, At: Duration(2100 * time.Millisecond), Object: web,
			Summary: "s", Cause: "c", Fix: "f",
		}},
	}.Complete())
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"apiVersion":"kubedry/v1","kind":"Report","verdict":"unsafe","command":"c",` +
		`"source":{"name":"prod","version":"v1.36.2","nodes":40,"pods":912},"played":"4m10s",` +
		`"findings":[{"code":"PodStorm","severity":"error","at":"2s",` +
		`"object":{"group":"apps","kind":"Deployment","namespace":"shop","name":"web"},` +
		`"summary":"s","cause":"c","evidence":[],"fix":"f"}],` +
		`"preexisting":[],"blindSpots":[],"assumptions":[],"changes":[],"workloads":[],"timeline":[]}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}

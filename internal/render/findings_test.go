package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// outageWithVictims has a public host as the last of its victims, after that many callers.
func outageWithVictims(count int) report.Finding {
	f := report.Finding{
		Code: report.Outage, Severity: report.Error, Object: kube.KindService.Named("shop", "db"),
		Summary: "It has no endpoints.", Cause: "the one cause", Evidence: []string{"the one event"},
		Fix: "the one fix",
	}
	for i := range count {
		caller := kube.KindDeployment.Named("shop", fmt.Sprint("caller-", i))
		f.Victims = append(f.Victims, report.Victim{Object: caller, Summary: "It calls db."})
	}
	route := kube.Ref{Kind: "Ingress", Namespace: "shop", Name: "front"}
	f.Victims = append(f.Victims, report.Victim{Object: route, Host: "shop.example", Indirect: true, Summary: "Down."})
	return f
}

func TestEveryFormatNamesTheVictims(t *testing.T) {
	r := report.Report{Verdict: report.Unsafe, Findings: []report.Finding{outageWithVictims(300)}}
	r.Findings[0].Location = report.Location{File: "web.yaml", Line: 1} // GitLab takes no finding without one
	for name, result := range map[string]Result{
		"rehearsal": Rehearsal(r),
		"why":       Diagnosis(r),
		"sweep":     Sweep(report.Sweep{Trials: []report.Trial{{Target: "node-1", Report: &r}}}.Complete()),
		"ship":      Shipment(report.Shipment{Outcome: &report.Outcome{Findings: r.Findings}}),
	} {
		for _, format := range Formats {
			got := written(t, result, format)
			if !strings.Contains(got, "shop.example") || !strings.Contains(got, "caller-0") {
				t.Errorf("%s as %s lacks the public host or the first caller:\n%s", name, format, got)
			}
			isCut := !strings.Contains(got, "caller-299") && strings.Contains(got, " more")
			if isCut == (format == JSON) {
				t.Errorf("%s as %s: the victims are cut: %t", name, format, isCut)
			}
		}
	}
}

func TestVictimsInText(t *testing.T) {
	f := outageWithVictims(5)
	f.Victims = slices.Insert(f.Victims, 1, report.Victim{Object: f.Victims[0].Object, Summary: "It calls db again."})
	got := written(t, Diagnosis(report.Report{Findings: []report.Finding{f}}), Text)
	const want = `
  It has no endpoints.
  public shop.example
  hits   Deployment shop/caller-0: It calls db.
         Deployment shop/caller-1: It calls db.
         Deployment shop/caller-2: It calls db.
         Deployment shop/caller-3: It calls db.
         and 2 more in --report json
  then   Ingress shop/front: Down.
  cause  the one cause
`
	if !strings.Contains(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestOneCauseIsShownOnce(t *testing.T) {
	first, second := outageWithVictims(1), outageWithVictims(2)
	second.Summary = "the second summary"
	between := report.Finding{Code: report.Latent, Cause: "another cause"}
	result := Rehearsal(report.Report{Findings: []report.Finding{first, between, second}})
	for _, format := range []Format{Text, Markdown, HTML} {
		got := written(t, result, format)
		for _, text := range []string{
			"the one cause", "the one event", "the one fix", "caller-0", "caller-1", "the second summary",
			"another cause",
		} {
			if count := strings.Count(got, text); count != 1 {
				t.Errorf("%s has %q %d times", format, text, count)
			}
		}
	}
}

func TestBlindSpotsSayHowToAcceptThemOrWhyTheyWere(t *testing.T) {
	r := report.Report{BlindSpots: []report.BlindSpot{
		{Object: kube.KindDeployment.Named("shop", "web"), Summary: "One.", Decisive: true},
		{Object: kube.KindRole.Named("shop", "a b"), Summary: "Two.", Decisive: true},
		{Summary: "Three.", Decisive: true},
		{Summary: "Four: give --allow Unknown.", Decisive: true},
		{Summary: "Five.", Decisive: true, Allowed: true, Because: "Tried in staging"},
	}}
	const want = `
  - Deployment shop/web: One.
    To accept this: --allow Unknown:shop/web
  - Role shop/a b: Two.
    To accept this: --allow 'Unknown:shop/a b'
  - Three.
    To accept this: --allow Unknown
  - Four: give --allow Unknown.
  - allowed Five.
    Reason: Tried in staging
`
	if got := written(t, Rehearsal(r), Text); !strings.HasSuffix(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

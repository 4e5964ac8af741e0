package render

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func annotatedReport(t *testing.T, format Format) string {
	t.Helper()
	web := kube.KindDeployment.Named("shop", "web")
	result := Rehearsal(report.Report{Verdict: report.Unsafe, Findings: []report.Finding{
		{
			Code: report.RolloutStuck, Severity: report.Error, Object: web,
			Summary: "100% stuck.\n::add-mask::text", Cause: "https://user:hunter2secret@example.com",
			Location: report.Location{File: "a,b:c.yaml", Line: 7},
		},
		{Code: report.Outage, Severity: report.Warning, Object: web, Summary: "Brief."},
		{Code: report.Latent, Severity: report.Error, Object: web, Summary: "Accepted.", Allowed: true},
	}})
	var text strings.Builder
	if err := result.Write(&text, format, Terminal{}); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(text.String(), "hunter2secret") {
		t.Errorf("a password is shown in:\n%s", &text)
	}
	return text.String()
}

func TestGitHubAnnotations(t *testing.T) {
	lines := strings.Split(strings.TrimSuffix(annotatedReport(t, GitHub), "\n"), "\n")
	starts := []string{
		"::error file=a%2Cb%3Ac.yaml,line=7,title=RolloutStuck Deployment shop/web::100%25 " +
			"stuck.%0A::add-mask::text%0Acause",
		"::warning title=Outage Deployment shop/web::Brief.",
		"::notice title=Latent Deployment shop/web::Accepted.",
	}
	if len(lines) != len(starts) {
		t.Fatalf("got the lines %q", lines)
	}
	for i, start := range starts {
		if !strings.HasPrefix(lines[i], start) {
			t.Errorf("%q does not start with %q", lines[i], start)
		}
	}
}

func TestGitLabCodeQuality(t *testing.T) {
	var issues []codeQualityIssue
	if err := json.Unmarshal([]byte(annotatedReport(t, GitLab)), &issues); err != nil || len(issues) != 1 {
		t.Fatalf("got %+v and %v, want the one finding that has a line", issues, err)
	}
	got := issues[0]
	if got.Severity != "critical" || got.Location.Path != "a,b:c.yaml" || got.Location.Lines.Begin != 7 ||
		got.CheckName != "RolloutStuck" || got.Fingerprint == "" {
		t.Errorf("got %+v", got)
	}
}

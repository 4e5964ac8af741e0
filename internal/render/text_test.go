package render

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"charm.land/lipgloss/v2"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func TestTextIsBoundedAndStaysText(t *testing.T) {
	r := report.Report{Verdict: report.Unsafe, Command: "apply"}
	for i := range 500 {
		r.Findings = append(r.Findings, report.Finding{
			Code: report.Outage, Severity: report.Error, Object: kube.KindDeployment.Named("shop", "web"),
			Cause: fmt.Sprint(i, " \x1b[2J\r\u202e ", strings.Repeat("word ", 20)),
		})
		r.Workloads = append(r.Workloads, report.Workload{Object: kube.KindRole.Named("", "\x1b[2J")})
		r.Assumptions = append(r.Assumptions, report.Assumption{Summary: "s", Subjects: make([]string, 100)})
	}
	var plain, coloured strings.Builder
	err := errors.Join(writeText(&plain, r, Terminal{Width: 80}), writeText(&coloured, r, Terminal{Colour: true}))
	if err != nil {
		t.Fatal(err)
	}
	leaks := strings.ContainsAny(plain.String(), "\x1b\r\u202e") || strings.Contains(coloured.String(), "\x1b[2J")
	if leaks || !strings.Contains(coloured.String(), "\x1b[") {
		t.Errorf("control characters are wrong in:\n%q\n%q", &plain, &coloured)
	}
	if width, height := lipgloss.Size(plain.String()); width > 80 || height > 75 {
		t.Errorf("the report is %d by %d:\n%s", width, height, &plain)
	}
}

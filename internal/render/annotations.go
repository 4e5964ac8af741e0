package render

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// annotation is a finding as it is shown beside a line of a pull request.
type annotation struct {
	report.Finding
	title, message string
	// fails is set if the finding makes the verdict unsafe.
	fails bool
}

func annotationsOf(d document) []annotation {
	var all []annotation
	for _, s := range d.Sections {
		for _, f := range s.Findings {
			lines := []string{f.Summary}
			unlocated := f
			unlocated.Location = report.Location{}
			for _, detail := range details(unlocated, roomForAll) {
				lines = append(lines, detail.prefix()+detail.Text)
			}
			all = append(all, annotation{
				Finding: f,
				title:   textfmt.OneLine(string(f.Code) + " " + f.Object.String()),
				message: textfmt.Printable(strings.Join(lines, "\n")),
				fails:   d.Verdict != report.Safe && s.fails(f),
			})
		}
	}
	return all
}

// These follow escapeData and escapeProperty in packages/core/src/command.ts of github.com/actions/toolkit.
var (
	escapeCommandData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A").Replace
	escapeCommandProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C").Replace
)

// writeGitHubAnnotations writes one workflow command for each finding. Nothing in a finding can end its line.
func writeGitHubAnnotations(w io.Writer, d document) error {
	var text strings.Builder
	for _, a := range annotationsOf(d) {
		level := "warning"
		if a.fails {
			level = "error"
		} else if a.Allowed {
			level = "notice"
		}
		place := ""
		if at := a.Location; at.File != "" {
			place = fmt.Sprintf("file=%s,line=%d,", escapeCommandProperty(textfmt.Printable(at.File)), at.Line)
		}
		fmt.Fprintf(&text, "::%s %stitle=%s::%s\n",
			level, place, escapeCommandProperty(a.title), escapeCommandData(a.message))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// codeQualityIssue is an entry of GitLab's Code Quality report.
type codeQualityIssue struct {
	Description string `json:"description"`
	CheckName   string `json:"check_name"`
	Fingerprint string `json:"fingerprint"`
	Severity    string `json:"severity"`
	Location    struct {
		Path  string `json:"path"`
		Lines struct {
			Begin int `json:"begin"`
		} `json:"lines"`
	} `json:"location"`
}

// writeGitLabCodeQuality writes the findings that have a line, since GitLab takes no others.
func writeGitLabCodeQuality(w io.Writer, d document) error {
	issues := []codeQualityIssue{}
	for _, a := range annotationsOf(d) {
		if a.Location.File == "" {
			continue
		}
		issue := codeQualityIssue{
			Description: a.title + ": " + a.message,
			CheckName:   string(a.Code),
			Fingerprint: fmt.Sprintf("%x", sha256.Sum256([]byte(a.title+"\n"+a.Location.String()))),
			Severity:    "minor",
		}
		if a.fails {
			issue.Severity = "critical"
		} else if a.Allowed {
			issue.Severity = "info"
		}
		issue.Location.Path, issue.Location.Lines.Begin = a.Location.File, a.Location.Line
		issues = append(issues, issue)
	}
	return WriteJSON(w, issues)
}

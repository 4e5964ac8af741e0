package render

import (
	"bytes"
	"encoding/xml"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldmarkhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// reportWith returns a report that has text in every field that a cluster or a user can fill.
func reportWith(text string) report.Report {
	object := kube.Ref{Kind: text, Namespace: text, Name: text}
	change := report.Change{Object: object, Action: report.Updated, Fields: []string{text}}
	diff := report.Difference{Change: change, Text: text, GoesWith: []kube.Ref{object}, TakesOver: []string{text}}
	finding := report.Finding{
		Code: report.Outage, Severity: report.Error, At: report.Duration(3 * time.Second), Object: object,
		Summary: text, Cause: text, Evidence: []string{text}, Fix: text, Because: text,
		Location: report.Location{File: text, Line: 7},
		Victims: []report.Victim{
			{Object: object, Needs: object, Summary: text}, {Object: object, Host: text, Indirect: true, Summary: text},
		},
	}
	curve := report.Curve{Object: object, Ready: []report.Step{{Pods: 1}, {From: 3}}, Desired: []report.Step{{Pods: 1}}}
	spans := []report.Span{{Stage: report.Ready}, {From: 3, Stage: report.Failing, Reason: text}}
	lane := report.Lane{Pod: text, Workload: object, Node: text, Spans: spans}
	return report.Report{
		Verdict:     report.Unsafe,
		Command:     text,
		Source:      report.Source{Name: text, Version: text},
		Played:      report.Duration(time.Minute),
		Findings:    []report.Finding{finding},
		Preexisting: []report.Finding{finding},
		BlindSpots: []report.BlindSpot{
			{Object: object, Summary: text, Cause: text, Decisive: true},
			{Object: object, Summary: text, Decisive: true, Allowed: true, Because: text},
		},
		Assumptions: []report.Assumption{{Summary: text, Subjects: []string{text}}},
		Changes:     []report.Change{change},
		Diff:        []report.Difference{diff},
		Workloads:   []report.Workload{{Object: object}},
		Timeline:    []report.Moment{{At: finding.At, Object: object, Reason: text, Message: text}, {Object: object}},
		Chart:       report.Chart{Curves: []report.Curve{curve}, Lanes: []report.Lane{lane}},
		ProvenFix: &report.Fix{
			Summary: text, Patch: text, Directory: text, Commands: []string{text}, Findings: []report.Finding{finding},
		},
		FixSearch: &report.FixSearch{Summary: text, Tried: []report.FixAttempt{{Summary: text, Result: text}}},
		Dependencies: []report.Dependency{
			{Kind: report.Route, From: object, To: object, Address: text, State: report.Broken, Failure: text},
			{Kind: report.Call, From: object, Address: text, State: report.Works},
		},
	}
}

// resultsWith returns a result of each kind, with text in every field that a cluster or a user can fill.
func resultsWith(text string) []Result {
	r := reportWith(text)
	sweep := report.Sweep{
		Sweep: text, Source: r.Source, Targets: []string{text, "b" + text, "c" + text},
		Trials: []report.Trial{{Target: text, Report: &r}, {Target: "b" + text, Error: text}},
	}
	upgrade := report.Sweep{
		Sweep: "upgrade", Targets: []string{text},
		Trials: []report.Trial{{Report: &r}}, Turns: []report.Turn{{Nodes: []string{text}}},
	}
	shipment := report.Shipment{
		ID: text, State: report.RolledBack, Reason: text, Command: text,
		Who: report.Who{User: text}, Where: report.Where{Context: text, Server: text},
		Diff: r.Diff, Notes: []string{text}, Losses: []string{text}, Surprises: []string{text},
		RolledBack: r.Changes, Prediction: &r,
		Outcome: &report.Outcome{
			Findings: r.Findings, Unrelated: r.Findings, Workloads: r.Workloads, Timeline: r.Timeline, Chart: r.Chart,
			Dependencies: r.Dependencies,
		},
	}
	return []Result{Rehearsal(r), Diagnosis(r), Sweep(sweep.Complete()), Sweep(upgrade.Complete()), Shipment(shipment)}
}

func written(t rapid.TB, r Result, format Format) string {
	var out strings.Builder
	if err := r.Write(&out, format, Terminal{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// rendered returns the HTML that GitHub-flavoured Markdown gives. Raw HTML is let through.
func rendered(t rapid.TB, markdown string) string {
	var out bytes.Buffer
	allowHTML := goldmark.WithRendererOptions(goldmarkhtml.WithUnsafe())
	converter := goldmark.New(goldmark.WithExtensions(extension.GFM), allowHTML)
	if err := converter.Convert([]byte(markdown), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// skeleton returns the elements of a page with their attributes' names, and the text that is outside its code.
func skeleton(t rapid.TB, page string) (elements []string, prose string) {
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	for node := range root.Descendants() {
		if node.Type == html.ElementNode && node.Data != "span" { // a diff has a span for each of its lines
			attributes := textfmt.Each(node.Attr, func(a html.Attribute) string { return a.Key })
			elements = append(elements, node.Data+fmt.Sprint(attributes))
		} else if node.Type == html.TextNode && node.Parent.Data != "code" {
			prose += node.Data
		}
	}
	return elements, prose
}

func decodedJUnit(t rapid.TB, r Result) (all junitReport) {
	if err := xml.Unmarshal([]byte(written(t, r, JUnit)), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

// hostile generates text that would be markup or a control sequence in one of the formats.
var hostile = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
	"<script>alert(1)</script>", "</script>", "<!--", "-->", "]]>", "</details>", "<img src=x onerror=alert(1)>",
	`"`, "'", "&amp;", "`", "```", "~~~", "|", `\`, `\|`,
	"\n", "\r", "\n\n# ", " ", "[a](b)", "![a](b)", "*", "_", "@team", "www.example.com",
	"\x00", "\x1b[2J", "\u202e", "\u2028", "\xff", "\ufffe", "{{.}}",
}), 1, 6), func(parts []string) string { return strings.Join(parts, "") + "x" })

// seeded makes the property tests repeatable.
func seeded(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
}

func TestTextStaysText(t *testing.T) {
	seeded(t)
	harmless := resultsWith("x")
	rapid.Check(t, func(t *rapid.T) {
		for i, r := range resultsWith(hostile.Draw(t, "text")) {
			got, _ := skeleton(t, written(t, r, HTML))
			if want, _ := skeleton(t, written(t, harmless[i], HTML)); !slices.Equal(got, want) {
				t.Fatalf("HTML has the elements %v, want %v", got, want)
			}
			got, prose := skeleton(t, rendered(t, written(t, r, Markdown)))
			want, wantProse := skeleton(t, rendered(t, written(t, harmless[i], Markdown)))
			if !slices.Equal(got, want) || prose != wantProse {
				t.Fatalf("Markdown gives %v and %q, want %v and %q", got, prose, want, wantProse)
			}
			if got, want := decodedJUnit(t, r).junitCounts, decodedJUnit(t, harmless[i]).junitCounts; got != want {
				t.Fatalf("JUnit has %+v, want %+v", got, want)
			}
			for _, format := range []Format{Text, Markdown, JUnit} {
				if strings.ContainsAny(written(t, r, format), "\x00\x1b\r\u202e") {
					t.Fatalf("%s has a control character", format)
				}
			}
		}
	})
}

func TestMarkdownFitsAComment(t *testing.T) {
	r := reportWith(strings.Repeat("`é|", 3000))
	r.Findings = slices.Repeat(r.Findings, 50)
	for _, r := range []report.Report{r, {Command: r.Command, Diff: slices.Repeat(r.Diff, 50)}} {
		got := written(t, Rehearsal(r), Markdown)
		saysSo := strings.Contains(rendered(t, got), "<em>The rest does not fit")
		if len(got) > 65000 || !strings.HasPrefix(got, "### ") || !saysSo {
			t.Errorf("%d bytes, which end in %q", len(got), got[max(0, len(got)-100):])
		}
	}
}

func TestJUnitFailsAsTheVerdictDoes(t *testing.T) {
	finding := func(severity report.Severity, code report.Code) report.Finding {
		return report.Finding{Code: code, Severity: severity}
	}
	mixed := []report.Finding{finding(report.Error, report.Outage), finding(report.Warning, report.Latent)}
	allowing := []report.Allowance{{Code: report.Outage}}
	strict := report.Policy{Allow: allowing, FailOn: report.Warning}
	allowingBlindSpots := report.Policy{Allow: []report.Allowance{{Code: report.BlindSpotCode}}}
	blindSpots := []report.BlindSpot{{Decisive: true}, {}}
	for _, c := range []struct {
		report report.Report
		policy report.Policy
		want   junitCounts
	}{
		{report.Report{}, report.Policy{}, junitCounts{Tests: 2}},
		{report.Report{Findings: mixed}, report.Policy{}, junitCounts{Tests: 4, Failures: 2, Skipped: 1}},
		{report.Report{Findings: mixed}, report.Policy{Allow: allowing}, junitCounts{Tests: 4, Skipped: 2}},
		{report.Report{Findings: mixed}, strict, junitCounts{Tests: 4, Failures: 2, Skipped: 1}},
		{report.Report{BlindSpots: blindSpots}, report.Policy{}, junitCounts{Tests: 3, Errors: 2}},
		{report.Report{BlindSpots: blindSpots}, allowingBlindSpots, junitCounts{Tests: 3, Skipped: 1}},
	} {
		c.policy.Decide(&c.report)
		if got := decodedJUnit(t, Rehearsal(c.report)).junitCounts; got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
	overridden := report.Shipment{State: report.Shipped, Prediction: new(reportWith("x"))}
	if got := decodedJUnit(t, Shipment(overridden)); got.Failures+got.Errors > 0 {
		t.Errorf("a change that shipped has %+v", got.junitCounts)
	}
	got := decodedJUnit(t, Rehearsal(reportWith("app.yaml"))).Suites[1].Cases[0]
	if got.File != "app.yaml" || got.Line != 7 {
		t.Errorf("got %+v", got)
	}
}

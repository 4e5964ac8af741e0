package render

import (
	"cmp"
	"encoding/xml"
	"io"
	"strings"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	File    string       `xml:"file,attr,omitempty"`
	Line    int          `xml:"line,attr,omitempty"`
	Failure *junitResult `xml:"failure"`
	Error   *junitResult `xml:"error"`
	Skipped *junitResult `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type junitResult struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (c *junitCounts) count(test junitCase) {
	switch c.Tests++; {
	case test.Failure != nil:
		c.Failures++
	case test.Error != nil:
		c.Errors++
	case test.Skipped != nil:
		c.Skipped++
	}
}

// writeJUnit has a test for the verdict, one for each finding, and one for each blind spot that decides. Unsafe is a failure, unknown is an error,
// and a finding that does not count is skipped. So the tests pass just when the exit status is 0.
func writeJUnit(w io.Writer, d document) error {
	all := junitReport{Name: textfmt.Printable("kubedry " + d.Title)}
	add := func(name string, cases []junitCase) {
		suite := junitSuite{Name: textfmt.Printable(name), Cases: cases}
		for i := range cases {
			cases[i].Name, cases[i].Class = textfmt.Printable(cases[i].Name), suite.Name
			suite.count(cases[i])
			all.count(cases[i])
		}
		all.Suites = append(all.Suites, suite)
	}
	add(d.Title, []junitCase{verdictCase(d.Verdict, strings.ToUpper(d.Label)+": "+d.Summary, d.Lists)})
	for _, s := range d.Sections {
		add(cmp.Or(s.Title, "findings"), sectionCases(s, d.Verdict != report.Safe))
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}

func verdictCase(verdict report.Verdict, message string, lists []list) junitCase {
	c, result := junitCase{Name: "verdict", Output: listsAsText(lists)}, &junitResult{Message: textfmt.Printable(message)}
	switch verdict {
	case report.Safe:
	case report.Unsafe:
		c.Failure = result
	default:
		c.Error = result
	}
	return c
}

// sectionCases lets nothing fail unless the whole has. A change may be shipped in spite of its rehearsal.
func sectionCases(s section, counts bool) (cases []junitCase) {
	for _, f := range s.Findings {
		c := junitCase{Name: string(f.Code) + " " + f.Object.String(), File: textfmt.Printable(f.Location.File), Line: f.Location.Line}
		result := &junitResult{Message: textfmt.Printable(severityLabel(f) + ": " + f.Summary)}
		for _, row := range details(f) {
			result.Text += textfmt.Printable(row[0] + ": " + row[1] + "\n")
		}
		if counts && s.fails(f) {
			c.Failure = result
		} else {
			c.Skipped = result
		}
		cases = append(cases, c)
	}
	for _, b := range s.BlindSpots {
		if b.Decisive && counts {
			cases = append(cases, junitCase{Name: strings.TrimSpace("not seen " + b.Object.String()), Error: &junitResult{Message: textfmt.Printable(blindSpotLine(b))}})
		}
	}
	return append(cases, junitCase{Name: "notes", Output: listsAsText(s.Lists)})
}

func listsAsText(lists []list) string {
	var text strings.Builder
	for _, l := range lists {
		text.WriteString(l.Title + "\n- " + strings.Join(l.Items, "\n- ") + "\n")
	}
	return textfmt.Printable(text.String())
}

package render

import (
	"cmp"
	"encoding/xml"
	"fmt"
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

// resultOf returns a result whose content begins with its message, since GitLab shows only the content.
func resultOf(message string, lines ...string) *junitResult {
	text := strings.Join(append([]string{message}, lines...), "\n") + "\n"
	return &junitResult{Message: textfmt.Printable(message), Text: textfmt.Printable(text)}
}

func (c *junitCounts) count(test junitCase) {
	c.Tests++
	switch {
	case test.Failure != nil:
		c.Failures++
	case test.Error != nil:
		c.Errors++
	case test.Skipped != nil:
		c.Skipped++
	}
}

// addSuite adds a suite of test cases to the report, and counts them.
// A name that is repeated gets a number, since GitLab keeps only one test case of each name.
func (r *junitReport) addSuite(name string, cases ...junitCase) {
	suite := junitSuite{Name: textfmt.Printable(name)}
	uses := map[string]int{}
	for _, test := range cases {
		test.Name = textfmt.Printable(test.Name)
		uses[test.Name]++
		if n := uses[test.Name]; n > 1 {
			test.Name = fmt.Sprintf("%s (%d)", test.Name, n)
		}
		test.Class = suite.Name
		suite.Cases = append(suite.Cases, test)
		suite.count(test)
		r.count(test)
	}
	r.Suites = append(r.Suites, suite)
}

// writeJUnit writes a test case for the verdict, one for each finding, and one for each decisive blind spot.
// Unsafe is a failure, unknown is an error, and what does not decide the verdict is skipped.
// So the tests pass exactly when the exit status is 0.
func writeJUnit(w io.Writer, d document) error {
	all := junitReport{Name: textfmt.Printable("kubedry " + d.Title)}
	all.addSuite(d.Title, verdictCase(d))
	// A change may be shipped in spite of its rehearsal, so a section fails only if the whole document does.
	mayFail := d.Verdict != report.Safe
	for _, s := range d.Sections {
		all.addSuite(cmp.Or(s.Title, "findings"), sectionCases(s, mayFail)...)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	return err
}

func verdictCase(d document) junitCase {
	test := junitCase{Name: "verdict", Output: listsAsText(d.Lists)}
	result := resultOf(strings.ToUpper(d.Label) + ": " + d.Summary)
	for _, s := range d.Sections {
		result.Text += textfmt.Printable(s.Fix.asText())
	}
	if d.Verdict == report.Unsafe {
		test.Failure = result
	} else if d.Verdict != report.Safe {
		test.Error = result
	}
	return test
}

// sectionCases returns the test cases of a section. Unless mayFail is set, none of them fails.
func sectionCases(s section, mayFail bool) []junitCase {
	var cases []junitCase
	for _, f := range s.Findings {
		cases = append(cases, findingCase(f, mayFail && s.fails(f)))
	}
	for _, b := range s.BlindSpots {
		test := junitCase{Name: strings.TrimSpace("not seen " + b.Object.String())}
		result := resultOf(blindSpotItem(b))
		switch {
		case b.Allowed:
			test.Skipped = result
		case b.Decisive && mayFail:
			test.Error = result
		default:
			continue
		}
		cases = append(cases, test)
	}
	return append(cases, junitCase{Name: "notes", Output: listsAsText(s.Lists)})
}

// findingCase returns a test case that has failed, or else one that was skipped.
func findingCase(f report.Finding, failed bool) junitCase {
	test := junitCase{
		Name: string(f.Code) + " " + f.Object.String(),
		File: textfmt.Printable(f.Location.File),
		Line: f.Location.Line,
	}
	var lines []string
	for _, d := range details(f, roomForAll) {
		lines = append(lines, d.prefix()+d.Text)
	}
	result := resultOf(severityLabel(f)+": "+f.Summary, lines...)
	if failed {
		test.Failure = result
	} else {
		test.Skipped = result
	}
	return test
}

func listsAsText(lists []list) string {
	var text strings.Builder
	for _, l := range lists {
		text.WriteString(l.Title + "\n- " + strings.Join(l.Items, "\n- ") + "\n")
	}
	return textfmt.Printable(text.String())
}

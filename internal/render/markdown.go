package render

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// maxCommentBytes is below GitHub's limit of 65,536 characters. That leaves room for a pipeline's own marker, and
// for the line that says that the comment was cut off.
const maxCommentBytes = 64000

// These limits keep one text, diff, list or table from filling the whole comment.
const (
	maxTextBytes  = 2000
	maxDiffBytes  = 8000
	maxLabelBytes = 40
	maxListItems  = 20
	maxTableRows  = 40
)

var roomInAComment = detailLimits{evidence: 5, victims: 8, hosts: 10}

// comment is Markdown for a pull request. It is cut off between blocks when it gets too long.
type comment struct {
	strings.Builder
	cutOff bool
}

// block adds a paragraph, a list or a table. Once one block has not fitted, no more are added.
func (c *comment) block(format string, args ...any) {
	text := fmt.Sprintf(format, args...) + "\n\n"
	if c.Len()+len(text) > maxCommentBytes {
		c.cutOff = true
	}
	if !c.cutOff {
		c.WriteString(text)
	}
}

// writeMarkdown puts what matters most first, since the end may be cut off.
func writeMarkdown(w io.Writer, d document) error {
	var c comment
	c.block("### %s: %s", lettersOnly(strings.ToUpper(d.Label)), codeSpan(d.Title))
	c.block("%s", codeSpan(d.Summary))
	c.table(d.Table)
	var harmless []string
	manySections := len(d.Sections) > 2 // a shipment has at most two, and a sweep one for each target
	for _, s := range d.Sections {
		if manySections && s.Title != "" && s.Verdict == report.Safe && len(s.Findings) == 0 {
			harmless = append(harmless, s.Title)
		} else {
			c.section(s)
		}
	}
	c.lists(append(nonEmpty(list{"No harm", harmless}), d.Lists...))
	if len(d.Diff) > 0 {
		c.block("**Changes**")
	}
	for _, change := range d.Diff {
		c.difference(change)
	}
	if c.cutOff {
		c.WriteString("*The rest does not fit a comment. The HTML and JSON reports have it.*\n")
	}
	_, err := io.WriteString(w, c.String())
	return err
}

func (c *comment) section(s section) {
	if s.Title != "" {
		c.block("#### %s: %s", codeSpan(s.Title), lettersOnly(string(s.Verdict)))
	}
	for _, group := range byCause(s.Findings) {
		c.finding(group[0].Finding, s.when(group[0].Finding), "")
		for _, f := range group[1:] {
			c.finding(f.Finding, s.when(f.Finding), "With the same cause: ")
		}
	}
	c.fix(s.Fix)
	if len(s.Workloads) > 0 {
		c.table(workloadRows(s.Workloads))
	}
	c.lists(s.Lists)
}

func (c *comment) finding(f report.Finding, when, preface string) {
	kind := lettersOnly(severityLabel(f)) + " " + lettersOnly(string(f.Code))
	text := fmt.Sprintf("%s**%s** %s %s\n\n- %s", preface, kind, codeSpan(f.Object.String()), when, codeSpan(f.Summary))
	for _, d := range details(f, roomInAComment) {
		text += "\n- " + d.prefix() + codeSpan(d.Text)
	}
	c.block("%s", text)
}

// table adds a table whose first row is its header.
func (c *comment) table(rows [][]string) {
	if len(rows) == 0 {
		return
	}
	header, body := rows[0], rows[1:]
	text := "| " + strings.Join(header, " | ") + " |\n|" + strings.Repeat("---|", len(header))
	for _, row := range firstN(body, maxTableRows) {
		text += "\n| " + strings.Join(textfmt.Each(row, tableCell), " | ") + " |"
	}
	c.block("%s", text)
	c.more(len(body), maxTableRows)
}

// tableCell escapes pipes even in a code span, because GitHub splits a row into cells before it looks for spans.
func tableCell(text string) string { return strings.ReplaceAll(codeSpan(text), "|", `\|`) }

func (c *comment) lists(lists []list) {
	for _, l := range lists {
		items := textfmt.Each(firstN(l.Items, maxListItems), codeSpan)
		c.block("**%s**\n\n- %s", l.Title, strings.Join(items, "\n- "))
		c.more(len(l.Items), maxListItems)
	}
}

// more says how many items were left out, if any were.
func (c *comment) more(total, shown int) {
	if total > shown {
		c.block("*and %d more*", total-shown)
	}
}

func (c *comment) difference(d report.Difference) {
	text := lettersOnly(string(d.Action)) + " " + codeSpan(changeLine(d.Change))
	for _, note := range sideEffects(d) {
		text += " " + codeSpan(note)
	}
	if d.Text != "" {
		diff := strings.TrimSuffix(shortened(textfmt.Printable(d.Text), maxDiffBytes), "\n")
		fence := "``" + backticksAround(diff)
		text += fmt.Sprintf("\n\n<details><summary>diff</summary>\n\n%sdiff\n%s\n%s\n\n</details>", fence, diff, fence)
	}
	c.block("%s", text)
}

var (
	backticks  = regexp.MustCompile("`+")
	notALetter = regexp.MustCompile(`[^A-Za-z ]`)
)

// codeSpan returns Markdown that shows any text as it is.
// Only in a code span does GitHub also leave @mentions, #references, :emoji: and addresses alone.
func codeSpan(text string) string {
	text = shortened(textfmt.OneLine(text), maxTextBytes)
	if text == "" {
		return ""
	}
	fence := backticksAround(text)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// backticksAround returns a longer run of backticks than text has.
func backticksAround(text string) string {
	longest := ""
	for _, run := range backticks.FindAllString(text, -1) {
		longest = max(longest, run)
	}
	return longest + "`"
}

// lettersOnly makes a label such as a verdict safe outside a code span.
// Labels are kubedry's own words, but someone may have edited a saved report.
func lettersOnly(label string) string {
	return notALetter.ReplaceAllString(shortened(label, maxLabelBytes), "")
}

// shortened cuts text to a number of bytes, and marks the cut.
func shortened(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}

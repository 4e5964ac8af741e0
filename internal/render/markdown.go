package render

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

const (
	// commentLimit is under GitHub's 65,536 characters by enough for a pipeline's own marker and the last line.
	commentLimit = 64000
	// So much of one text, one diff, one list and one table is shown.
	maxTextBytes, maxDiffBytes, maxListItems, maxTableRows = 2000, 8000, 20, 40
)

// comment is Markdown that is cut off between blocks when it gets too long.
type comment struct {
	strings.Builder
	full bool
}

func (c *comment) block(format string, args ...any) {
	text := fmt.Sprintf(format, args...) + "\n\n"
	if c.full = c.full || c.Len()+len(text) > commentLimit; !c.full {
		c.WriteString(text)
	}
}

// writeMarkdown goes from what matters most to what matters least, since the end may be cut.
func writeMarkdown(w io.Writer, d document) error {
	var c comment
	c.block("### %s: %s", lettersOnly(strings.ToUpper(d.Label)), codeSpan(d.Title))
	c.block("%s", codeSpan(d.Summary))
	c.table(d.Table)
	var harmless []string
	for _, s := range d.Sections {
		if s.Title != "" && s.Verdict == report.Safe && len(s.Findings) == 0 && len(d.Sections) > 2 {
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
	if c.full {
		c.WriteString("*The rest does not fit a comment. The HTML and JSON reports have it.*\n")
	}
	_, err := io.WriteString(w, c.String())
	return err
}

func (c *comment) section(s section) {
	if s.Title != "" {
		c.block("#### %s: %s", codeSpan(s.Title), lettersOnly(string(s.Verdict)))
	}
	for _, f := range s.Findings {
		text := fmt.Sprintf("**%s %s** %s %s\n\n- %s", lettersOnly(severityLabel(f)), lettersOnly(string(f.Code)), codeSpan(f.Object.String()), s.when(f), codeSpan(f.Summary))
		f.Evidence = firstN(f.Evidence, 5)
		for _, row := range details(f) {
			text += fmt.Sprintf("\n- %s: %s", row[0], codeSpan(row[1]))
		}
		c.block("%s", text)
	}
	if len(s.Workloads) > 0 {
		c.table(workloadRows(s.Workloads))
	}
	c.lists(s.Lists)
}

func (c *comment) table(rows [][]string) {
	if len(rows) == 0 {
		return
	}
	text := "| " + strings.Join(rows[0], " | ") + " |\n|" + strings.Repeat("---|", len(rows[0]))
	for _, row := range firstN(rows[1:], maxTableRows) {
		// A table is split into cells before code spans are looked for, and the escape is taken out again.
		text += "\n| " + strings.Join(textfmt.Each(row, func(cell string) string { return strings.ReplaceAll(codeSpan(cell), "|", `\|`) }), " | ") + " |"
	}
	c.block("%s", text)
	c.more(len(rows)-1, maxTableRows)
}

func (c *comment) lists(lists []list) {
	for _, l := range lists {
		c.block("**%s**\n\n- %s", l.Title, strings.Join(textfmt.Each(firstN(l.Items, maxListItems), codeSpan), "\n- "))
		c.more(len(l.Items), maxListItems)
	}
}

func (c *comment) more(total, shown int) {
	if total > shown {
		c.block("*and %d more*", total-shown)
	}
}

func (c *comment) difference(d report.Difference) {
	text := strings.Join(append([]string{lettersOnly(string(d.Action)) + " " + codeSpan(changeLine(d.Change))}, textfmt.Each(sideEffects(d), codeSpan)...), " ")
	if d.Text != "" {
		diff := strings.TrimSuffix(shortened(textfmt.Printable(d.Text), maxDiffBytes), "\n")
		fence := "``" + backticksAround(diff)
		text += fmt.Sprintf("\n\n<details><summary>diff</summary>\n\n%sdiff\n%s\n%s\n\n</details>", fence, diff, fence)
	}
	c.block("%s", text)
}

var (
	ticks    = regexp.MustCompile("`+")
	notAWord = regexp.MustCompile(`[^A-Za-z ]`)
)

// code shows any text as it is. Only in a code span does GitHub also leave @mentions, #references, :emoji: and addresses alone.
func codeSpan(text string) string {
	if text = shortened(textfmt.OneLine(text), maxTextBytes); text == "" {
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
	for _, run := range ticks.FindAllString(text, -1) {
		longest = max(longest, run)
	}
	return longest + "`"
}

// plain is for one of kubedry's own words, which a saved report may have had altered.
func lettersOnly(word string) string { return notAWord.ReplaceAllString(shortened(word, 40), "") }

func shortened(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}

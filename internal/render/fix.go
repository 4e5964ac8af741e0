package render

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// fixView is the result of --find-fix, in the one shape that every format starts from.
type fixView struct {
	Title   string
	Summary string
	Steps   []fixStep
	Lists   []list
}

// fixStep is text to be copied, after a sentence that says what to do with it.
type fixStep struct {
	Lead string
	// Language is "sh" or "diff".
	Language string
	Text     string
}

// fixViewOf returns nil if no fix was searched for.
func fixViewOf(r report.Report) *fixView {
	if r.FixSearch == nil {
		return nil
	}
	fix := r.ProvenFix
	if fix == nil {
		tried := textfmt.Each(r.FixSearch.Tried, func(a report.FixAttempt) string {
			return a.Summary + "\n" + a.Result
		})
		return &fixView{Title: "No fix was proven", Summary: r.FixSearch.Summary, Lists: nonEmpty(list{"Tried", tried})}
	}
	steps := []fixStep{
		{"Run this before the change:", "sh", strings.Join(fix.Commands, "\n")},
		{patchLead(fix), "diff", strings.TrimSuffix(strings.ReplaceAll(fix.Patch, "\r\n", "\n"), "\n")},
	}
	return &fixView{
		Title:   "Proven fix",
		Summary: fix.Summary,
		Steps:   kube.Filter(steps, func(step fixStep) bool { return step.Text != "" }),
		Lists:   nonEmpty(list{"What remains with the fix", textfmt.Each(fix.Findings, findingLine)}),
	}
}

func patchLead(fix *report.Fix) string {
	command := "git apply"
	if fix.Directory != "" {
		command = "git -C " + textfmt.ShellWord(fix.Directory) + " apply"
	}
	if strings.Contains(fix.Patch, "\r\n") { // the carriage returns are not shown
		command += " --ignore-whitespace"
	}
	return "Give this patch to " + command + ":"
}

// fix writes the steps with no indentation and no wrapping, so that they can be copied.
func (p *screen) fix(v *fixView) {
	if v == nil {
		return
	}
	p.heading(v.Title)
	p.item("  ", v.Summary)
	for _, step := range v.Steps {
		p.item("  ", step.Lead)
		fmt.Fprintln(p)
		for line := range strings.Lines(textfmt.Printable(step.Text)) {
			style := diffStyles[line[:1]].Bold(false).TabWidth(lipgloss.NoTabConversion)
			fmt.Fprintln(p, p.styled(style, strings.TrimSuffix(line, "\n")))
		}
	}
	for _, l := range v.Lists {
		p.shortList(l.Title, l.Items)
	}
}

// fix leaves out a step that is too long, since a part of a patch would not be what was proven.
func (c *comment) fix(v *fixView) {
	if v == nil {
		return
	}
	c.block("**%s**\n\n%s", v.Title, codeSpan(v.Summary))
	for _, step := range v.Steps {
		text := textfmt.Printable(step.Text)
		if len(text) > maxDiffBytes {
			c.block("*A part of the fix is too long for a comment. The HTML and JSON reports have it.*")
			continue
		}
		fence := "``" + backticksAround(text)
		c.block("%s\n\n%s%s\n%s\n%s", codeSpan(step.Lead), fence, step.Language, text, fence)
	}
	c.lists(v.Lists)
}

// asText is for JUnit. v may be nil.
func (v *fixView) asText() string {
	if v == nil {
		return ""
	}
	text := v.Title + "\n" + v.Summary + "\n"
	for _, step := range v.Steps {
		text += step.Lead + "\n" + step.Text + "\n"
	}
	return text + listsAsText(v.Lists)
}

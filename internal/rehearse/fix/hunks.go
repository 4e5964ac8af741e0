package fix

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/kubedry/kubedry/internal/textfmt"
)

// contextLines is how many unchanged lines a hunk has on each side, unless a credential comes sooner.
const contextLines = 3

var errShowsCredential = errors.New("its patch would show a credential, which is on a changed line or right after one")

// line is a line of a file, with its line break if it has one.
type line struct {
	text string
	// isSecret reports whether the line has a credential. It is asked only of the few lines near a change.
	isSecret func() bool
}

// row is a line of a diff that has all the lines of both files.
type row struct {
	line
	// mark is a space, a minus or a plus.
	mark byte
	// old and edited are the numbers that the next line of each file has.
	old, edited int
}

func (r row) isChange() bool { return r.mark != ' ' }

// unifiedDiff returns the hunks between two files, and how many lines they add and remove.
// The library's own hunks would not do: their context cannot stop short of a credential.
func unifiedDiff(old, edited []line) (hunks string, changed int, err error) {
	rows := diffRows(old, edited)
	shown := make([]bool, len(rows))
	for i, r := range rows {
		if !r.isChange() {
			continue
		}
		// git takes a hunk with no context after it to be at the end of its file.
		if r.isSecret() || i+1 < len(rows) && rows[i+1].isSecret() {
			return "", 0, errShowsCredential
		}
		changed++
		for j := i; j >= max(0, i-contextLines) && !rows[j].isSecret(); j-- {
			shown[j] = true
		}
		for j := i; j < min(len(rows), i+1+contextLines) && !rows[j].isSecret(); j++ {
			shown[j] = true
		}
	}
	for start := 0; start < len(rows); start++ {
		if shown[start] {
			length := slices.Index(append(shown[start:], false), false)
			hunks += hunk(rows[start : start+length])
			start += length
		}
	}
	return hunks, changed, nil
}

func diffRows(old, edited []line) []row {
	textOf := func(l line) string { return l.text }
	var rows []row
	at := row{old: 1, edited: 1}
	add := func(mark byte, lines []line, oldStep, editedStep int) {
		for _, l := range lines {
			at.line, at.mark = l, mark
			rows = append(rows, at)
			at.old, at.edited = at.old+oldStep, at.edited+editedStep
		}
	}
	for _, op := range difflib.NewMatcher(textfmt.Each(old, textOf), textfmt.Each(edited, textOf)).GetOpCodes() {
		if op.Tag == 'e' {
			add(' ', old[op.I1:op.I2], 1, 1)
		} else {
			add('-', old[op.I1:op.I2], 1, 0)
			add('+', edited[op.J1:op.J2], 0, 1)
		}
	}
	return rows
}

func hunk(rows []row) string {
	var body strings.Builder
	count := map[byte]int{}
	for _, r := range rows {
		count[r.mark]++
		body.WriteString(string(r.mark) + r.text)
		if !strings.HasSuffix(r.text, "\n") {
			body.WriteString("\n\\ No newline at end of file\n")
		}
	}
	old, edited := count[' ']+count['-'], count[' ']+count['+']
	return fmt.Sprintf("@@ -%d,%d +%d,%d @@\n%s", rows[0].old, old, rows[0].edited, edited, &body)
}

package report

import (
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Count returns a number with its noun: "1 pod", "2 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Some joins up to limit items, and says how many more there are.
func Some(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// Printable makes text from a cluster or a manifest safe for a terminal, by
// spelling out the control characters other than newline and tab.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text if a POSIX shell would not take it as one plain word.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Columns lays rows out. Their cells may be any text from the cluster.
func Columns(indent string, rows [][]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = OneLine(cell)
		}
		fmt.Fprintln(table, indent+strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder never fails
	return text.String()
}

// OneLine is Printable, with every run of white space as one space.
func OneLine(text string) string { return strings.Join(strings.Fields(Printable(text)), " ") }

// First returns up to n items.
func First[T any](list []T, n int) []T { return list[:min(n, len(list))] }

// Mapped describes each item.
func Mapped[T any](list []T, describe func(T) string) []string {
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = describe(item)
	}
	return out
}

// Package textfmt formats the pieces of a message: counts, lists, tables, times and text that is not to be trusted.
// It imports only the standard library, so every package may use it.
package textfmt

import (
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Count returns a number with its noun: "1 pod", "2 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Some joins up to limit items, and says how many more there are: "a, b and 3 more".
func Some(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// Each returns the description of each item, in order.
func Each[T any](items []T, describe func(T) string) []string {
	descriptions := make([]string, len(items))
	for i, item := range items {
		descriptions[i] = describe(item)
	}
	return descriptions
}

// Distinct returns each of the texts once, in their order.
func Distinct(texts []string) []string {
	var distinct []string
	seen := map[string]bool{}
	for _, text := range texts {
		if !seen[text] {
			seen[text] = true
			distinct = append(distinct, text)
		}
	}
	return distinct
}

// Minute writes a time in UTC, to the minute.
func Minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

// Place names a cluster by its kubeconfig context, if it has one, and its server.
func Place(context, server string) string {
	if context == "" {
		return server
	}
	return fmt.Sprintf("context %s at %s", context, server)
}

// Printable makes text from a cluster or a manifest safe for a terminal.
// It spells out the control characters other than newline and tab.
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

// OneLine makes text printable, and turns every run of white space into one space.
func OneLine(text string) string { return strings.Join(strings.Fields(Printable(text)), " ") }

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text if a POSIX shell would not take it as one plain word.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Columns lays out rows as a table, with indent before each line. The cells may hold any text from a cluster.
func Columns(indent string, rows [][]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, indent+strings.Join(Each(row, OneLine), "\t"))
	}
	_ = table.Flush() // a Builder never fails
	return text.String()
}

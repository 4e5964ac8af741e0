package proposal

import (
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// maxSlips is how many letters of a name may be wrong, missing or too many. Two swapped letters count as two.
const maxSlips = 2

// mayStandFor reports whether a name may have been written in place of another: by a slip, or because one of them has
// a prefix or a suffix. Names with different digits are taken to be those of different versions.
func mayStandFor(written, meant string) bool {
	isSlip := levenshtein.ComputeDistance(written, meant) <= maxSlips && max(len(written), len(meant)) > maxSlips
	isLonger := hasAffix(written, meant) || hasAffix(meant, written)
	return (isSlip || isLonger) && digitsOf(written) == digitsOf(meant)
}

// hasAffix reports whether long is short with more words before it or after it.
func hasAffix(long, short string) bool { return strings.Contains("-"+long+"-", "-"+short+"-") }

func digitsOf(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsDigit(r) }), " ")
}

// theOne returns the item that passes the first test which exactly one item passes.
func theOne[T any](items []T, tests ...func(T) bool) (one T, found bool) {
	for _, test := range tests {
		var passed []T
		for _, item := range items {
			if test(item) {
				passed = append(passed, item)
			}
		}
		if len(passed) == 1 {
			return passed[0], true
		}
	}
	return one, false
}

// anyOne is the test of theOne that finds an item if there is no other.
func anyOne[T any](T) bool { return true }

package credential

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAStreamIsMaskedHoweverItIsCut(t *testing.T) {
	var known Known
	known.Add("known value\nof two lines", "known-42")
	withKnownValues := []string{"a «known value\nof two lines» b", "«known-42»«known-42»."}
	examples := slices.Concat(textsWithCredentials, withKnownValues)
	rapid.Check(t, func(t *rapid.T) {
		for _, example := range rapid.SliceOfN(rapid.SampledFrom(examples), 10, 10).Draw(t, "examples") {
			var out strings.Builder
			w := NewWriter(&out, &known)
			given, want := unmarked(example)
			for given != "" {
				n := rapid.IntRange(1, min(8, len(given))).Draw(t, "length")
				_, _ = io.WriteString(w, given[:n])
				given = given[n:]
			}
			if err := w.Flush(); err != nil {
				t.Fatal(err)
			}
			if strings.Contains(example, "PRIVATE KEY") { // its first line is out before there is a key
				if strings.Contains(out.String(), "FAKE") || strings.Contains(out.String(), "AA==") {
					t.Fatalf("got %q", &out)
				}
			} else if joinMasks(out.String()) != joinMasks(want) && !cannotBeStreamed(example) {
				t.Fatalf("got  %q\nwant %q", &out, want)
			}
		}
	})
}

var masks = regexp.MustCompile(Mask + `(\s*` + Mask + `)*`)

// joinMasks turns each run of masks into one, since each line of a value that has several may get its own.
func joinMasks(text string) string { return masks.ReplaceAllString(text, Mask) }

// cannotBeStreamed reports whether it takes later words to tell that there was a credential, or where it ended.
func cannotBeStreamed(example string) bool {
	return strings.HasPrefix(example, "- value:") || strings.Contains(example, ";User Id=")
}

func TestAStreamIsNotHeldBack(t *testing.T) {
	var known Known
	known.Add("known-42")
	for _, text := range []string{"a line\n", "Enter a value: ", "Go on? [y/N]", "Password:", "waiting..."} {
		var out strings.Builder
		if _, err := io.WriteString(NewWriter(&out, &known), text); err != nil || out.String() != text {
			t.Errorf("of %q only %q has been passed on (%v)", text, &out, err)
		}
	}
}

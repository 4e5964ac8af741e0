package credential

import (
	"cmp"
	"slices"
	"strings"
)

// Mask stands where a credential would, and ChangedMask where a diff would show its new value.
const (
	Mask        = "MASKED"
	ChangedMask = Mask + " (changed)"
)

// span is the place of a credential in a text, in bytes.
type span struct{ start, end int }

// MaskText returns text with Mask in place of each credential. Masking it again changes nothing.
func MaskText(text string) string {
	return replaceSpans(text, findInText(text), toMask)
}

func toMask(string) string { return Mask }

// findInText returns the credentials of a text, in order.
func findInText(text string) []span {
	var spans []span
	// Most strings of an object are a single word, which only its shape can show to be a credential.
	if strings.ContainsAny(text, " \t:=>$") {
		spans = slices.Concat(
			findAssigned(text),
			findInURLs(text),
			findLiterals(text),
			findInSecretManifests(text),
			findPatterns(text, contextPatterns),
		)
	}
	spans = slices.DeleteFunc(spans, func(s span) bool { return isReferenceOrMask(text[s.start:s.end]) })
	if len(text) >= minTokenLength {
		spans = append(spans, findPatterns(text, tokenPatterns)...)
	}
	return merge(spans)
}

// merge sorts spans and joins those that overlap.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var merged []span
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// replaceSpans returns text with the result of replace in each span. The spans must be in order and must not overlap.
func replaceSpans(text string, spans []span, replace func(value string) string) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for _, s := range spans {
		out.WriteString(text[done:s.start])
		out.WriteString(replace(text[s.start:s.end]))
		done = s.end
	}
	return out.String() + text[done:]
}

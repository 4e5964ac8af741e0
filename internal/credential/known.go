package credential

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// minValueLength is the length below which a known value is masked only where it is
// quoted whole. Masking each "1" or "db" would wreck a message, and give the value away.
const minValueLength = 6

// minLineLength is the length from which one line of a value is masked by itself. Once a value has been indented,
// only its lines can still be found.
const minLineLength = 24

// Known is a set of values to mask wherever they turn up. The zero value is empty. It is safe for concurrent use.
type Known struct {
	mu sync.RWMutex
	// byStart has each form of each value under its first bytes, so that more values do not slow a search.
	byStart map[string][]string
	// firstPairs has a bit for the first two bytes of each form. It spares most places in a text the look-up.
	firstPairs *[256][256 / 8]byte
	longest    int
}

// startLength is the length of the shortest form, which is one letter in quotes.
const startLength = 3

// Add adds values to the set. Each is masked as it is, as Go and JSON quote it, and in base64.
func (k *Known) Add(values ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byStart == nil {
		k.byStart = map[string][]string{}
		k.firstPairs = new([256][256 / 8]byte)
	}
	for _, value := range values {
		for _, form := range formsOf(value) {
			start := form[:startLength]
			if !slices.Contains(k.byStart[start], form) {
				k.byStart[start] = append(k.byStart[start], form)
				k.firstPairs[form[0]][form[1]/8] |= 1 << (form[1] % 8)
				k.longest = max(k.longest, len(form))
			}
		}
	}
}

// formsOf returns the texts in which a value may be printed.
func formsOf(value string) []string {
	trimmed := strings.TrimSpace(value)
	if trimmed == "" || masked.MatchString(trimmed) {
		return nil
	}
	inGo := strconv.Quote(trimmed)
	inJSON, _ := json.Marshal(trimmed) // a string can always be encoded
	forms := []string{base64.StdEncoding.EncodeToString([]byte(value))}
	if len(trimmed) < minValueLength {
		return append(slices.DeleteFunc(forms, func(form string) bool { return len(form) < minValueLength }), inGo)
	}
	forms = append(forms, trimmed, inGo[1:len(inGo)-1], string(inJSON[1:len(inJSON)-1]))
	for line := range strings.Lines(trimmed) {
		line = strings.TrimSpace(line)
		if len(line) >= minLineLength {
			forms = append(forms, line)
		}
	}
	return forms
}

// Mask masks the known values in a text, and all that MaskText does.
func (k *Known) Mask(text string) string {
	return replaceSpans(text, k.find(text), toMask)
}

// MaskValues masks the known values and nothing else.
func (k *Known) MaskValues(text string) string {
	return replaceSpans(text, merge(k.findValues(text)), toMask)
}

func (k *Known) find(text string) []span {
	return merge(append(findInText(text), k.findValues(text)...))
}

func (k *Known) findValues(text string) []span {
	k.mu.RLock()
	defer k.mu.RUnlock()
	var spans []span
	for i := 0; len(k.byStart) > 0 && i+startLength <= len(text); i++ {
		if k.firstPairs[text[i]][text[i+1]/8]&(1<<(text[i+1]%8)) == 0 {
			continue
		}
		length := 0
		for _, form := range k.byStart[text[i:i+startLength]] {
			if strings.HasPrefix(text[i:], form) {
				length = max(length, len(form))
			}
		}
		if length > 0 {
			spans = append(spans, span{i, i + length})
			i += length - 1
		}
	}
	return spans
}

// partialMatchStart returns the offset from which the end of text could be the start of a known value.
// If there is no such offset it returns the length of text.
func (k *Known) partialMatchStart(text string) int {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for i := max(0, len(text)-k.longest); i < len(text); i++ {
		rest := text[i:]
		continues := func(form string) bool { return len(form) > len(rest) && strings.HasPrefix(form, rest) }
		if len(rest) >= startLength {
			if slices.ContainsFunc(k.byStart[rest[:startLength]], continues) {
				return i
			}
			continue
		}
		for start := range k.byStart {
			if continues(start) {
				return i
			}
		}
	}
	return len(text)
}

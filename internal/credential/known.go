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

// minLineLength is the length from which a line of a value is masked by itself, as it must be once the value has been indented.
const minLineLength = 24

// Known is values to mask wherever they turn up. The zero value has none. It is safe for concurrent use.
type Known struct {
	mu sync.RWMutex
	// byStart has each form of each value under its first bytes, so that a search costs the same however many there are.
	byStart map[string][]string
	longest int
}

// startLength is the length of the shortest form, which is one letter in quotes.
const startLength = 3

// Add has values masked as they are, as Go and JSON quote them, and in base64.
func (k *Known) Add(values ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byStart == nil {
		k.byStart = map[string][]string{}
	}
	for _, value := range values {
		for _, form := range formsOf(value) {
			if start := form[:startLength]; !slices.Contains(k.byStart[start], form) {
				k.byStart[start], k.longest = append(k.byStart[start], form), max(k.longest, len(form))
			}
		}
	}
}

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
		if line = strings.TrimSpace(line); len(line) >= minLineLength {
			forms = append(forms, line)
		}
	}
	return forms
}

// Mask is MaskText, and also masks the known values.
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

// partialMatchStart returns the offset from which text could be the start of a known value, or else its length.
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

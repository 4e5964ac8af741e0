package credential

import (
	"regexp"
	"slices"
	"strings"
)

var (
	flagName = regexp.MustCompile(`^--?[A-Za-z][\w.-]*$`)
	// scriptFlag matches the flags after which a shell takes a script.
	scriptFlag = regexp.MustCompile(`^-[a-z]*c[a-z]?$`)
	// namedArgument matches the start of --password=x, PASSWORD=x and --env=PASSWORD=x. Its groups are the names.
	namedArgument = regexp.MustCompile(`^(?:(--[\w-]+)=)?([\w./-]+)=`)
	// furtherAssignment matches where a list such as Helm's --set, or a connection string, goes on.
	furtherAssignment = regexp.MustCompile(`[,;& ][\w.\[\]-]+( \w+)?=.`)
)

// MaskArguments returns a command's words with Mask in place of each credential.
func MaskArguments(words []string) []string {
	return replacer(func(Found) string { return Mask }).arguments("", words)
}

// arguments replaces the credentials in a list of strings, which may be the words of a command.
// Unlike in a script, a value here ends only where its word does.
func (r replacer) arguments(path string, words []string) []string {
	replaced := slices.Clone(words)
	line := strings.Join(words, " ")
	inLine := merge(append(findPatterns(line, commandPatterns), findLiterals(line)...))
	previous := ""
	offset := 0 // of the word in the line
	for i, word := range words {
		spans := wholeValue(previous, word)
		for _, s := range inLine {
			inWord := span{s.start - offset, s.end - offset}
			if inWord.start < 0 || inWord.end > len(word) || isReferenceOrMask(line[s.start:s.end]) {
				continue
			}
			isScript := scriptFlag.MatchString(previous) || strings.ContainsAny(word[:inWord.start], " \n")
			if !isScript {
				inWord.end = len(word)
			}
			spans = append(spans, inWord)
		}
		replaced[i] = r.text(path, word, spans)
		previous = word
		offset += len(word) + 1
	}
	return replaced
}

// wholeValue returns the part of a word that is a credential by its own name or by the flag before it.
func wholeValue(previous, word string) []span {
	if flagName.MatchString(previous) && !strings.HasPrefix(word, "-") && classifyName(previous).isCredential(word) {
		return []span{{0, len(word)}}
	}
	m := namedArgument.FindStringSubmatch(word)
	if m == nil || scriptFlag.MatchString(previous) || strings.Contains(word, "\n") {
		return nil
	}
	flag, name := m[1], m[2]
	value := strings.TrimPrefix(word, flag+"=")
	if classifyName(flag).isCredential(value) {
		return []span{{len(word) - len(value), len(word)}}
	}
	value = word[len(m[0]):]
	if classifyName(name).isCredential(value) && !furtherAssignment.MatchString(value) {
		return []span{{len(m[0]), len(word)}}
	}
	return nil
}

package credential

import (
	"regexp"
	"strings"
)

// dataEntry matches the start of an entry of a Secret's data, up to its value.
var dataEntry = regexp.MustCompile(`^["']?[\w.-]+["']?:[ \t]*([|>][+-]?\s*$)?`)

// findInSecretManifests returns the values of the Secrets that a text has as YAML, with
// the kind before the data. Helm prints such manifests without ever sending them to a cluster.
func findInSecretManifests(text string) []span {
	if !strings.Contains(text, "kind: Secret") {
		return nil
	}
	var spans []span
	var isSecret, inData bool
	var keyIndentation, offset int
	for line := range strings.Lines(text) {
		content := strings.TrimSpace(line)
		indentation := len(line) - len(strings.TrimLeft(line, " \t"))
		switch {
		case content == "" || content[0] == '#':
		case indentation == 0:
			if content == "---" || strings.HasPrefix(content, "kind:") {
				isSecret = content == "kind: Secret"
			}
			inData = isSecret && (content == "data:" || content == "stringData:")
			keyIndentation = 0
		case inData:
			value := span{offset + indentation, offset + indentation + len(content)}
			if keyIndentation == 0 || indentation <= keyIndentation { // or else it is a further line of a value
				keyIndentation = indentation
				key := dataEntry.FindString(content)
				value.start += len(key)
				if key == "" { // a stream may not have come to the colon yet
					value.start = value.end
				}
			}
			spans = append(spans, value)
		}
		offset += len(line)
	}
	return spans
}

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
	isSecret, inData, keyIndentation, offset := false, false, 0, 0
	for line := range strings.Lines(text) {
		content := strings.TrimSpace(line)
		indentation := len(line) - len(strings.TrimLeft(line, " \t"))
		switch {
		case content == "" || content[0] == '#':
		case indentation == 0:
			isSecret = content == "kind: Secret" || isSecret && content != "---" && !strings.HasPrefix(content, "kind:")
			inData, keyIndentation = isSecret && (content == "data:" || content == "stringData:"), 0
		case inData:
			value := span{offset + indentation, offset + indentation + len(content)}
			if keyIndentation == 0 || indentation <= keyIndentation { // or else it is a further line of a value
				keyIndentation = indentation
				key := dataEntry.FindString(content)
				if value.start += len(key); key == "" { // a stream may not have come to the colon yet
					value.start = value.end
				}
			}
			spans = append(spans, value)
		}
		offset += len(line)
	}
	return spans
}

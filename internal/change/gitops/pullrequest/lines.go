package pullrequest

import (
	"cmp"
	"io"
	"regexp"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// changedLine is a line that a pull request adds or removes.
type changedLine struct {
	file string
	// number is that of the line in the working tree. For a removed line it is the place where that was.
	// In a deleted file it is the number that the line had.
	number             int
	removed, inDeleted bool
	keys, values       []string
	// kind and name are those of the line's YAML document, if that has them.
	kind, name string
}

// lines returns the lines that differ, but for comments and empty ones.
func (f changedFile) lines() []changedLine {
	before, after := parseLines(f.name, f.before), parseLines(f.name, f.after)
	var changed []changedLine
	matcher := difflib.NewMatcherWithJunk(before.texts, after.texts, len(after.texts) > 2000, nil)
	for _, edit := range matcher.GetOpCodes() {
		if edit.Tag == 'e' {
			continue
		}
		for _, line := range before.lines[edit.I1:edit.I2] {
			line.removed, line.inDeleted = true, f.after == nil
			if !line.inDeleted {
				line.number = max(1, min(edit.J1+1, len(after.lines)))
			}
			changed = append(changed, line)
		}
		changed = append(changed, after.lines[edit.J1:edit.J2]...)
	}
	var meaningful []changedLine
	for _, line := range changed {
		if len(line.keys)+len(line.values) > 0 {
			meaningful = append(meaningful, line)
		}
	}
	return meaningful
}

type parsedLines struct {
	texts []string
	lines []changedLine
}

var (
	comment = regexp.MustCompile(`(^|\s)#.*`)
	// word matches a key with its colon, or a value. It serves for templates too, which are not YAML.
	word = regexp.MustCompile(`"[^"]*":?|'[^']*':?|[^\s,{}\[\]"'=]+`)
)

func parseLines(file string, content []byte) parsedLines {
	text, _ := io.ReadAll(manifest.NewTextReader(content)) // the decoder replaces what it cannot read
	var parsed parsedLines
	start := 0
	endDocument := func() {
		var object metav1.PartialObjectMetadata
		_ = yaml.Unmarshal([]byte(strings.Join(parsed.texts[start:], "\n")), &object) // a template has no kind and name
		for i := start; i < len(parsed.lines); i++ {
			parsed.lines[i].kind, parsed.lines[i].name = object.Kind, cmp.Or(object.Name, object.GenerateName)
		}
		start = len(parsed.lines)
	}
	for text := range strings.Lines(string(text)) {
		text = strings.TrimRight(text, "\r\n")
		if strings.HasPrefix(text, "---") {
			endDocument()
		}
		line := changedLine{file: file, number: len(parsed.lines) + 1}
		for _, found := range word.FindAllString(comment.ReplaceAllString(text, ""), -1) {
			if key, isKey := strings.CutSuffix(found, ":"); isKey {
				line.keys = append(line.keys, strings.Trim(key, `"'`))
			} else if value := strings.Trim(found, `"'`); strings.Trim(value, "-|>") != "" {
				line.values = append(line.values, value)
			}
		}
		parsed.texts, parsed.lines = append(parsed.texts, text), append(parsed.lines, line)
	}
	endDocument()
	return parsed
}

package kubectl

import (
	"strings"
	"sync"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Output returns what the command has printed so far, and then its ErrorOutput. It holds no credential.
func (r *Run) Output() string {
	stdout := r.stdout.String()
	if r.touchesSecrets() && r.invocation.printsValues() {
		stdout = "(output withheld: it may show a Secret's value)\n"
	}
	if r.invocation.verb() == "drain" { // a drain prints the same lines again at each retry
		stdout = uniqueLines(stdout)
	} else if stdout != "" {
		stdout = strings.TrimSuffix(stdout, "\n") + "\n"
	}
	maskValues := r.recorder.ValueMasker()
	return credential.MaskText(maskValues(stdout)) + r.ErrorOutput()
}

// printsValues reports whether the line makes kubectl print the content of objects, and not only their names.
func (l Line) printsValues() bool {
	format := l.value("output")
	return (format != "" && format != "name") || l.isSet("resolve")
}

// ErrorOutput returns the command's standard error and its failure, with each line once and no credential.
func (r *Run) ErrorOutput() string {
	return uniqueLines(r.MaskMessage(r.stderr.String()) + "\n" + credential.MaskText(r.Record().Failure))
}

// MaskMessage hides the credentials in a message about the command.
func (r *Run) MaskMessage(message string) string {
	mask := r.masker()
	return credential.MaskText(mask(message))
}

// uniqueLines returns text without its empty and its repeated lines.
func uniqueLines(text string) string {
	var out strings.Builder
	for _, line := range textfmt.Distinct(strings.Split(text, "\n")) {
		if line != "" {
			out.WriteString(line + "\n")
		}
	}
	return out.String()
}

// lockedBuffer keeps what kubectl prints. A drain prints from several goroutines, and is read while it runs.
type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

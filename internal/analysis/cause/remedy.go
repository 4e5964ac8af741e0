package cause

import (
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Remedy is what to do about a cause.
type Remedy struct {
	// Advice is one sentence or more. It ends in a colon if a Command follows.
	Advice string
	// Command, unless it is zero, carries out the advice.
	Command Command
	// Steps take the place of Command where the advice needs several, in order.
	Steps []Command
	// Alternative is a sentence about another way out.
	Alternative string
	// Measures has the advice in a form that a program can carry out, as far as one can.
	Measures []measure.Measure
}

// Advise returns a remedy that has no command.
func Advise(advice string) Remedy { return Remedy{Advice: advice} }

// Or returns the remedy with one more alternative.
func (r Remedy) Or(alternative string) Remedy {
	r.Alternative = joinWords(r.Alternative, alternative)
	return r
}

// By returns the remedy with more measures.
func (r Remedy) By(measures ...measure.Measure) Remedy {
	r.Measures = slices.Concat(r.Measures, measures)
	return r
}

// IsZero reports whether there is no remedy.
func (r Remedy) IsZero() bool { return r.String() == "" }

// String returns the remedy as a report shows it.
// A command ends its line, so that it can be copied.
func (r Remedy) String() string {
	lines := []string{joinWords(r.Advice, r.Command.String())}
	lines = append(lines, textfmt.Each(r.Steps, Command.String)...)
	if r.Alternative != "" && (r.Command != Command{} || len(r.Steps) > 0) {
		return strings.Join(append(lines, r.Alternative), "\n")
	}
	return joinWords(strings.Join(lines, "\n"), r.Alternative)
}

// Command is a kubectl command about one object.
type Command struct {
	Verb   string
	Object kube.Ref
	// Flags is the rest of the line, quoted for a shell.
	Flags string
}

// String returns the command line, with the object's name quoted where a shell would need it.
func (c Command) String() string {
	if c.Verb == "" {
		return ""
	}
	namespace := ""
	if c.Object.Namespace != "" {
		namespace = "-n " + c.Object.Namespace
	}
	kind := strings.ToLower(c.Object.GroupKind().String())
	return joinWords("kubectl", namespace, c.Verb, kind, textfmt.ShellWord(c.Object.Name), c.Flags)
}

func deletion(object kube.Ref) Command { return Command{Verb: "delete", Object: object} }

func joinWords(words ...string) string {
	return strings.Join(kube.Filter(words, func(word string) bool { return word != "" }), " ")
}

package cli

import (
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The names under which kubectl looks for a plugin, and for what completes its arguments.
const (
	pluginFile    = "kubectl-dry"
	completerFile = "kubectl_complete-dry"
)

// identity is how the program was called.
type identity struct{ plugin, completer bool }

func identityOf(program string) identity {
	file := filepath.Base(program)
	return identity{plugin: file == pluginFile || file == completerFile, completer: file == completerFile}
}

// asCommand matches the name where it is a word by itself, and not a part of a file's or a variable's.
var asCommand = regexp.MustCompile(`(^|[\s(])kubedry( |$)`)

// reword has a text name the program as it was called.
func (i identity) reword(text string) string {
	if !i.plugin {
		return text
	}
	return asCommand.ReplaceAllString(text, "${1}kubectl dry${2}")
}

// rename rewords the help of a command and of all below it.
func (i identity) rename(c *cobra.Command) {
	if !c.HasParent() {
		c.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: i.reword(c.Name())}
	}
	c.Short, c.Long, c.Example = i.reword(c.Short), i.reword(c.Long), i.reword(c.Example)
	for _, set := range []*pflag.FlagSet{c.Flags(), c.PersistentFlags()} {
		set.VisitAll(func(f *pflag.Flag) { f.Usage = i.reword(f.Usage) })
	}
	for _, sub := range c.Commands() {
		i.rename(sub)
	}
}

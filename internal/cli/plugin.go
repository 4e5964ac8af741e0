package cli

import (
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// kubectl looks for a plugin, and for the program that completes the plugin's arguments, under these names.
const (
	pluginFile    = "kubectl-dry"
	completerFile = "kubectl_complete-dry"
)

// programName says under which name the program was called.
type programName struct{ plugin, completer bool }

func programNameOf(path string) programName {
	file := filepath.Base(path)
	return programName{plugin: file == pluginFile || file == completerFile, completer: file == completerFile}
}

// kubedryAsCommand matches "kubedry" as a word by itself, and not as a part of the name of a file or a variable.
var kubedryAsCommand = regexp.MustCompile(`(^|[\s(])kubedry( |$)`)

// reword makes a text name the program as it was called.
func (n programName) reword(text string) string {
	if !n.plugin {
		return text
	}
	return kubedryAsCommand.ReplaceAllString(text, "${1}kubectl dry${2}")
}

// rewordHelp rewords the help of a command and of all commands below it.
func (n programName) rewordHelp(c *cobra.Command) {
	if !n.plugin {
		return
	}
	if !c.HasParent() {
		c.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: n.reword(c.Name())}
	}
	c.Short = n.reword(c.Short)
	c.Long = n.reword(c.Long)
	c.Example = n.reword(c.Example)
	for _, set := range []*pflag.FlagSet{c.Flags(), c.PersistentFlags()} {
		set.VisitAll(func(f *pflag.Flag) { f.Usage = n.reword(f.Usage) })
	}
	for _, sub := range c.Commands() {
		n.rewordHelp(sub)
	}
}

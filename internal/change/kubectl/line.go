package kubectl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Line is a kubectl command line, without the flags that choose a cluster.
type Line struct {
	// Path is the command, such as ["set", "image"].
	Path  []string
	Args  []string
	Flags []Flag
	// Namespace is empty if none was given.
	Namespace string
}

// Flag is one use of one of the command's own flags.
type Flag struct {
	Name, Value string
	// File is set if the flag names a file. Before kubectl runs, the file is written out and its path added to Value.
	File *File `json:",omitempty"`
}

// File is an input file that was read in the user's process.
type File struct {
	Name string
	Data []byte
}

// verb returns the first word of the command.
func (l Line) verb() string { return l.Path[0] }

// value returns the last value that was given for a flag, or "".
func (l Line) value(name string) string {
	for _, f := range slices.Backward(l.Flags) {
		if f.Name == name {
			return f.Value
		}
	}
	return ""
}

// isSet reports whether a boolean flag is true.
func (l Line) isSet(name string) bool {
	set, _ := strconv.ParseBool(l.value(name))
	return set
}

// check refuses a line that would change nothing, and so always look safe, or that needs a terminal.
func (l Line) check(c *cobra.Command) error {
	command := strings.Join(l.Path, " ")
	if c.Hidden {
		return fmt.Errorf("%s is not a change that can be rehearsed", command)
	}
	if c.HasSubCommands() && len(l.Args) > 0 {
		return fmt.Errorf("%s has no subcommand %q; see %s --help", command, l.Args[0], c.CommandPath())
	}
	if c.HasSubCommands() && l.value("filename")+l.value("kustomize") == "" {
		return fmt.Errorf("%s needs more to go on; see %s --help", command, c.CommandPath())
	}
	if mode := l.value("dry-run"); mode != "" && mode != "none" && mode != "false" {
		return fmt.Errorf("--dry-run would rehearse nothing; "+
			"without it, and without ship, %s changes only the twin", command)
	}
	for _, name := range []string{"local", "list"} {
		if l.isSet(name) {
			return fmt.Errorf("--%s would rehearse nothing; leave it out", name)
		}
	}
	for _, name := range []string{"edit", "interactive", "attach", "stdin", "tty", "rm"} {
		if l.isSet(name) {
			return fmt.Errorf("--%s needs a person at a terminal, and cannot be rehearsed; leave it out", name)
		}
	}
	return nil
}

// Display returns the line as it could be typed into a shell, with its credentials masked.
// maskSecrets says that the line is about Secrets. All values that it gives are then masked.
func (l Line) Display(maskSecrets bool) string {
	var words []string
	if l.Namespace != "" {
		words = append(words, "-n", l.Namespace)
	}
	dash := slices.Index(l.Args, "--")
	if dash < 0 {
		dash = len(l.Args)
	}
	words = slices.Concat(words, l.Path, l.Args[:dash])
	for _, f := range l.Flags {
		shown, value := f.secretValue()
		if maskSecrets && value != "" {
			f.Value = shown + credential.Mask
		}
		switch {
		case f.Name == "filename" || f.Name == "kustomize" || f.Name == "patch":
			words = append(words, "-"+f.Name[:1], f.Value)
		case f.Value == "true":
			words = append(words, "--"+f.Name)
		default:
			words = append(words, "--"+f.Name+"="+f.Value)
		}
	}
	words = credential.MaskArguments(append(words, l.Args[dash:]...))
	return strings.Join(textfmt.Each(words, textfmt.ShellWord), " ")
}

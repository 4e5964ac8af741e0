// Package kubectl runs kubectl's own changing commands against a twin.
//
// A command line is parsed, and all its input read, in the user's process. The
// resulting Invocation is self-contained, and runs in the twin's process with
// a client that can reach only the twin.
package kubectl

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/kubectl/pkg/cmd/annotate"
	"k8s.io/kubectl/pkg/cmd/apply"
	"k8s.io/kubectl/pkg/cmd/autoscale"
	"k8s.io/kubectl/pkg/cmd/create"
	"k8s.io/kubectl/pkg/cmd/delete"
	"k8s.io/kubectl/pkg/cmd/drain"
	"k8s.io/kubectl/pkg/cmd/expose"
	"k8s.io/kubectl/pkg/cmd/label"
	"k8s.io/kubectl/pkg/cmd/patch"
	"k8s.io/kubectl/pkg/cmd/replace"
	"k8s.io/kubectl/pkg/cmd/rollout"
	"k8s.io/kubectl/pkg/cmd/run"
	"k8s.io/kubectl/pkg/cmd/scale"
	"k8s.io/kubectl/pkg/cmd/set"
	"k8s.io/kubectl/pkg/cmd/taint"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

// changingCommands returns kubectl's own commands that change a cluster.
func changingCommands(f cmdutil.Factory, streams genericiooptions.IOStreams) []*cobra.Command {
	return []*cobra.Command{
		apply.NewCmdApply("kubectl", f, streams),
		create.NewCmdCreate(f, streams),
		replace.NewCmdReplace(f, streams),
		patch.NewCmdPatch(f, streams),
		delete.NewCmdDelete(f, streams),
		scale.NewCmdScale(f, streams),
		set.NewCmdSet(f, streams),
		rollout.NewCmdRollout("kubectl", f, streams),
		label.NewCmdLabel(f, streams),
		annotate.NewCmdAnnotate("kubectl", f, streams),
		taint.NewCmdTaint(f, streams),
		drain.NewCmdCordon(f, streams),
		drain.NewCmdUncordon(f, streams),
		drain.NewCmdDrain(f, streams),
		autoscale.NewCmdAutoscale(f, streams),
		expose.NewCmdExposeService(f, streams),
		run.NewCmdRun(f, streams),
	}
}

// notChanges has the subcommands that only read, or that need an editor.
var notChanges = []string{"view-last-applied", "edit-last-applied", "history", "status", "token"}

// Handler is called in place of a kubectl command, with the line that was typed.
type Handler func(*cobra.Command, Line) error

// Commands returns kubectl's changing commands, with their flags and help, for a program with that name.
// Running one only checks the line and calls handle.
// Their shell completions read the current context, so the caller must replace them.
func Commands(name string, handle Handler) []*cobra.Command {
	commands := changingCommands(newFactory(genericclioptions.NewConfigFlags(false)), genericiooptions.IOStreams{})
	for _, c := range commands {
		intercept(c, nil, name, handle)
	}
	return commands
}

// intercept makes a command and its subcommands call handle in place of kubectl's code.
func intercept(c *cobra.Command, parents []string, name string, handle Handler) {
	line := Line{Path: append(slices.Clone(parents), c.Name())}
	for _, sub := range c.Commands() {
		intercept(sub, line.Path, name, handle)
	}
	c.Flags().VisitAll(func(f *pflag.Flag) { f.Value = recordedFlag{f.Value, f.Name, &line.Flags} })
	c.Hidden = slices.Contains(notChanges, c.Name())
	c.Example = strings.ReplaceAll(c.Example, "kubectl ", name+" ")
	if c.Example == "" && c.HasSubCommands() {
		c.Example = c.Commands()[0].Example
	}
	c.Run = nil
	c.RunE = func(c *cobra.Command, args []string) error {
		line.Args = args
		if dash := c.ArgsLenAtDash(); dash >= 0 {
			line.Args = slices.Insert(slices.Clone(args), dash, "--")
		}
		if err := line.check(c); err != nil {
			return err
		}
		return handle(c, line)
	}
}

// recordedFlag is a flag that keeps each value as it was typed, so that kubectl can be given it again in the twin.
type recordedFlag struct {
	pflag.Value
	name  string
	flags *[]Flag
}

func (f recordedFlag) Set(value string) error {
	*f.flags = append(*f.flags, Flag{Name: f.name, Value: value})
	return f.Value.Set(value)
}

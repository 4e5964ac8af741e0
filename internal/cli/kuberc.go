package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/kuberc"

	"github.com/kubedry/kubedry/internal/textfmt"
)

// kubectl's own package reads a kuberc file, and applies it to a tree of commands. It tells commands apart by their
// last word, and would take kubedry's undo for rollout undo. So it is given a tree with only kubectl's commands.

// applyKuberc applies the kuberc file at path, or else the usual one, to the command of a tree that words name.
// It puts the policy for credential plugins into the WrapConfigFn of flags.
func applyKuberc(
	path string, tree *cobra.Command, words []string, flags *genericclioptions.ConfigFlags, warnings io.Writer,
) error {
	if cmdutil.KubeRC.IsDisabled() {
		return nil
	}
	root := &cobra.Command{Args: cobra.ArbitraryArgs} // so that there is no warning about the commands that it lacks
	root.AddCommand(tree)
	args := append([]string{"kubectl"}, words...)
	if path != "" {
		args = append(args, "--kuberc", path)
	}
	_, err := kuberc.NewPreferences().Apply(root, flags, args, warnings)
	return err
}

// pluginPolicy returns a function that gives a configuration the kuberc's policy for credential plugins.
func (f *connectionFlags) pluginPolicy() (func(*rest.Config) *rest.Config, error) {
	flags := genericclioptions.NewConfigFlags(false)
	flags.WrapConfigFn = func(config *rest.Config) *rest.Config { return config }
	const noCommand = "kubedry"
	err := applyKuberc(f.kuberc, &cobra.Command{Use: noCommand}, []string{noCommand}, flags, io.Discard)
	return flags.WrapConfigFn, err
}

// applyKubercDefaults gives one of kubectl's commands the values that the kuberc has for the flags that were not typed.
// It does nothing to any other command.
func applyKubercDefaults(c *cobra.Command, _ []string) error {
	top, words := c, []string{c.Name()}
	for !isKubectlCommand(top) {
		if top = top.Parent(); top == nil {
			return nil
		}
		words = slices.Insert(words, 0, top.Name())
	}
	// Nobody is asked before a rehearsal, and ship asks by itself. It must be told where to act.
	// A kuberc may be a file of a repository, which must not make programs run.
	ignored := append([]string{"interactive"}, operatorFlagNames...)
	if isShipped := top.Parent().HasParent(); isShipped {
		ignored = append(ignored, "context", "namespace")
	}
	tree := namesOnly(top)
	standIn, _, err := tree.Find(words[1:])
	if err != nil {
		return err
	}
	c.Flags().VisitAll(func(flag *pflag.Flag) {
		keeps := flag.Changed || slices.Contains(ignored, flag.Name)
		standIn.Flags().Func(flag.Name, "", func(value string) error {
			if keeps {
				return nil
			}
			return c.Flags().Set(flag.Name, value)
		})
	})
	var warnings strings.Builder
	err = applyKuberc(c.Flag("kuberc").Value.String(), tree, words, genericclioptions.NewConfigFlags(false), &warnings)
	if warnings.Len() > 0 {
		c.PrintErrln(textfmt.Printable(strings.TrimSpace(warnings.String())))
	}
	return err
}

// namesOnly returns a copy of a command and of those below it that has nothing but their names.
func namesOnly(c *cobra.Command) *cobra.Command {
	copied := &cobra.Command{Use: c.Name(), Aliases: c.Aliases}
	for _, sub := range c.Commands() {
		copied.AddCommand(namesOnly(sub))
	}
	return copied
}

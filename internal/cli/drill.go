package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/drill"
)

type drillFlags struct {
	*rehearsalFlags
	faults       catalogueFlags
	breakContext string
}

func (f *rehearsalFlags) drillCommand() *cobra.Command {
	d := &drillFlags{rehearsalFlags: f}
	c := &cobra.Command{
		Use:   "drill",
		Short: "Practise on a broken cluster, and get a score",
		Long: `A drill starts a lab with a small application, breaks it, and tells you only the symptoms. You mend it with kubectl and lab ssh.
With --break-context it breaks a real practice cluster instead.`,
		Example: `  kubedry drill start --random
  export KUBECONFIG=$(kubedry lab kubeconfig drill)
  kubedry drill hint
  kubedry drill check --cause service-selector
  kubedry drill scores`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
		PersistentPreRunE: func(c *cobra.Command, _ []string) error {
			for _, name := range []string{"context", "server", "cluster", "against", "assume", "config", "real-time", "kubernetes-version"} {
				if c.Flags().Changed(name) {
					return fmt.Errorf("a drill takes no --%s. It runs in a lab of its own, in one that --lab names, or on the real cluster of --break-context", name)
				}
			}
			if c.Flags().Changed("break-context") && d.breakContext == "" {
				return errors.New("--break-context is empty")
			}
			return f.validatePlain("drill")
		},
	}
	d.faults.addTo(c.PersistentFlags())
	c.PersistentFlags().StringVar(&d.breakContext, "break-context", "", "The context of a real practice cluster, which the drill really breaks")
	c.AddCommand(d.listCommand(), d.startCommand(), d.checkCommand(), d.scoresCommand(),
		d.plainCommand("status", "Show the symptoms and your hints again", drill.Coach.Status),
		d.plainCommand("hint", "Get the next row of the decision table, at a price", drill.Coach.Hint),
		d.plainCommand("restore", "Give up, and put the cluster back as it was", drill.Coach.Restore))
	return c
}

// coach runs a command and prints its view. The exit status is 1 if anything fails.
func (f *drillFlags) coach(command func(drill.Coach) (drill.View, error)) error {
	progress := newProgressLine(f.streams.ErrOut, true)
	view, err := command(drill.Coach{Home: home(), Context: f.breakContext, Announce: progress.write, Connect: func(name string) (*rest.Config, error) {
		*f.connection.Context = name
		config, _, err := f.connect()
		return config, err
	}})
	if progress.clear(); err != nil {
		return err
	}
	if len(view.Failing) > 0 {
		f.exitWith(exitUnsafe)
	}
	return f.print(view)
}

func (f *drillFlags) plainCommand(name, short string, run func(drill.Coach, context.Context) (drill.View, error)) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: "  kubedry drill " + name, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return f.coach(func(coach drill.Coach) (drill.View, error) { return run(coach, c.Context()) })
		},
	}
}

func (f *drillFlags) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the faults", Example: "  kubedry drill list", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			catalogue, err := f.faults.load(c.Context())
			if err != nil {
				return err
			}
			return f.print(drill.ListOf(catalogue))
		},
	}
}

func (f *drillFlags) scoresCommand() *cobra.Command {
	return &cobra.Command{
		Use: "scores", Short: "Show your results so far", Example: "  kubedry drill scores", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			scores, err := drill.Coach{Home: home()}.Scores()
			if err != nil {
				return err
			}
			return f.print(scores)
		},
	}
}

func (f *drillFlags) checkCommand() *cobra.Command {
	var attempt drill.Attempt
	var wait time.Duration
	c := &cobra.Command{
		Use: "check", Short: "Test whether the cluster is mended, and if so end the drill with a score", Args: cobra.NoArgs,
		Long:    "Test how the cluster behaves, so that any true fix passes. A check that fails costs nothing. Exit status: 0 passed, 1 not mended, 2 could not run.",
		Example: "  kubedry drill check --cause ip-forward-off",
		RunE: func(c *cobra.Command, _ []string) (err error) {
			if c.Flags().Changed("wait") {
				attempt.Wait = &wait
			}
			if attempt.Catalogue, err = f.faults.load(c.Context()); err != nil {
				return err
			}
			return f.coach(func(coach drill.Coach) (drill.View, error) { return coach.Check(c.Context(), attempt) })
		},
	}
	c.Flags().StringSliceVar(&attempt.Causes, "cause", nil, "The root cause, as a name from drill list; one for each fault")
	cobra.CheckErr(c.RegisterFlagCompletionFunc("cause", words(f.faults.names)))
	c.Flags().DurationVar(&wait, "wait", 0, "How long the cluster gets to recover (default what the fault may need in a lab, and 20s on a real cluster)")
	return c
}

package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/drill"
)

// drillCommands has the flags that all of drill's subcommands share.
type drillCommands struct {
	con          *console
	connection   *connectionFlags
	format       plainFormat
	faults       catalogueFlag
	breakContext string
}

func newDrillCommand(con *console) *cobra.Command {
	d := &drillCommands{con: con, connection: newConnectionFlags()}
	c := &cobra.Command{
		Use:   "drill",
		Short: "Practise on a broken cluster, and get a score",
		Long: `A drill starts a lab with a small application, breaks it, and tells you only the symptoms.
You fix it with kubectl and lab ssh. With --break-context it breaks a real practice cluster instead.`,
		Example: `  kubedry drill start --random
  export KUBECONFIG=$(kubedry lab kubeconfig drill)
  kubedry drill hint
  kubedry drill check --cause service-selector
  kubedry drill scores`,
		Args: cobra.NoArgs,
		RunE: showHelp,
		PersistentPreRunE: func(c *cobra.Command, _ []string) error {
			if c.Flags().Changed("break-context") && d.breakContext == "" {
				return errors.New("--break-context is empty")
			}
			return nil
		},
	}
	d.addConnectionTo(c)
	d.format.addTo(c)
	d.faults.addTo(c)
	c.PersistentFlags().StringVar(&d.breakContext, "break-context", "",
		"The context of a real practice cluster, which the drill really breaks")
	completeFlag(c, "break-context", completeFrom(d.connection.contextNames))
	c.AddCommand(
		d.newList(), d.newStart(), d.newCheck(), d.newScores(),
		d.newSimple("status", "Show the symptoms and your hints again", drill.Runner.Status),
		d.newSimple("hint", "Get the next hint, which costs points", drill.Runner.Hint),
		d.newSimple("restore", "Give up, and put the cluster back as it was", drill.Runner.Restore),
	)
	return c
}

// addConnectionTo adds kubectl's global flags, except those that choose a cluster.
// A drill breaks a real cluster only if --break-context names it.
func (d *drillCommands) addConnectionTo(c *cobra.Command) {
	choosers := []string{"context", "server", "cluster"}
	all := hiddenFlags(d.connection.addTo)
	all.Lookup("kubeconfig").Hidden = false
	addFlagsExcept(c, all, choosers)
	acceptGlobalFlags(c, choosers...)
	explainMissingFlags(c,
		"A drill runs in a lab of its own, in one that --lab names, or on the real cluster of --break-context",
		append(choosers, "against")...)
}

func (d *drillCommands) connect(contextName string) (*rest.Config, error) {
	*d.connection.Context = contextName
	cluster, err := d.connection.resolve()
	return cluster.config, err
}

// run runs one step of a drill, and prints its view. The exit status is 1 if any check fails.
func (d *drillCommands) run(step func(drill.Runner) (drill.View, error)) error {
	progress := d.con.progressLine()
	runner := drill.Runner{Home: home(), Context: d.breakContext, Connect: d.connect, OnProgress: progress.write}
	view, err := step(runner)
	progress.clear()
	if err != nil {
		return err
	}
	if len(view.Failing) > 0 {
		d.con.exitStatus = exitUnsafe
	}
	return d.format.print(d.con, view)
}

// newSimple returns a subcommand that has no arguments and no flags of its own.
func (d *drillCommands) newSimple(
	name, short string, step func(drill.Runner, context.Context) (drill.View, error),
) *cobra.Command {
	return &cobra.Command{
		Use:     name,
		Short:   short,
		Example: "  kubedry drill " + name,
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return d.run(func(runner drill.Runner) (drill.View, error) { return step(runner, c.Context()) })
		},
	}
}

func (d *drillCommands) newList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the faults",
		Example: "  kubedry drill list",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			catalogue, err := d.faults.load(c.Context())
			if err != nil {
				return err
			}
			return d.format.print(d.con, drill.ListOf(catalogue))
		},
	}
}

func (d *drillCommands) newScores() *cobra.Command {
	return &cobra.Command{
		Use:     "scores",
		Short:   "Show your results so far",
		Example: "  kubedry drill scores",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			scores, err := drill.Runner{Home: home()}.Scores(c.Context())
			if err != nil {
				return err
			}
			return d.format.print(d.con, scores)
		},
	}
}

func (d *drillCommands) newCheck() *cobra.Command {
	var attempt drill.CheckOptions
	var wait time.Duration
	c := &cobra.Command{
		Use:   "check",
		Short: "Test whether the cluster is fixed, and if so end the drill with a score",
		Long: `Test whether the cluster is fixed, and if so end the drill with a score.
It tests how the cluster behaves, so any real fix passes. A check that fails costs no points.

Exit status: 0 passed, 1 not fixed, 2 could not run.`,
		Example: "  kubedry drill check --cause ip-forward-off",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			catalogue, err := d.faults.load(c.Context())
			if err != nil {
				return err
			}
			attempt.Catalogue = catalogue
			if c.Flags().Changed("wait") {
				attempt.Wait = &wait
			}
			return d.run(func(runner drill.Runner) (drill.View, error) { return runner.Check(c.Context(), attempt) })
		},
	}
	c.Flags().StringSliceVar(&attempt.Causes, "cause", nil,
		"The root cause, as a name from drill list; give one for each fault")
	completeFlag(c, "cause", completeFrom(d.faults.names))
	c.Flags().DurationVar(&wait, "wait", 0,
		"How long the cluster gets to recover (default in a lab as long as the fault may need, and else 20s)")
	return c
}

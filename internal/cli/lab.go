package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/drill"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/report"
)

// labCommands has the flags that all of lab's subcommands share.
type labCommands struct {
	con        *console
	connection *connectionFlags
	format     plainFormat
	name       string
}

func newLabCommand(con *console) *cobra.Command {
	l := &labCommands{con: con, connection: newConnectionFlags()}
	c := &cobra.Command{
		Use:   "lab",
		Short: "Keep a twin running, for stock kubectl, helm and k9s",
		Long: `A lab is a twin that keeps running in the background, on a loopback port.
It lives in memory: when it ends its cluster is gone, unless kubedry snapshot has saved it.
Without a name, a command uses the lab that KUBECONFIG points at, or else "default", or else the only lab.`,
		Example: `  kubedry lab up
  export KUBECONFIG=$(kubedry lab kubeconfig)
  kubectl get nodes
  kubedry lab warp 10m
  kubedry lab ssh worker-1 -- systemctl stop kubelet
  kubedry lab down`,
		Args: cobra.NoArgs,
		RunE: showHelp,
	}
	l.connection.addShowing(c, "kubeconfig")
	l.format.addTo(c)
	c.PersistentFlags().StringVar(&l.name, "name", "", "The name of the lab, if there are several")
	completeFlag(c, "name", completeLabNames)
	acceptGlobalFlags(c)
	c.AddCommand(
		l.newUp(), l.newDown(), l.newStatus(), l.newKubeconfig(), l.newWarp(),
		l.newSpeed(), l.newSSH(), l.newPower(), l.newAudit(),
	)
	acceptBeforeSubcommand(c, new(twinFlags).addTo)
	return c
}

// givenName returns the lab's name from the optional argument or from --name, or "" if neither gives one.
func (l *labCommands) givenName(nameArg []string) string {
	if len(nameArg) > 0 && nameArg[0] != "" {
		return nameArg[0]
	}
	return l.name
}

// choose returns the lab that a command is about.
func (l *labCommands) choose(nameArg []string) (lab.Lab, error) {
	if name := l.givenName(nameArg); name != "" {
		return lab.Named(home(), name)
	}
	return lab.Choose(home(), l.connection.kubeconfigFiles())
}

// namedOrDefault returns the lab of the given name, or else the default lab, whatever KUBECONFIG says.
func (l *labCommands) namedOrDefault(nameArg []string) (lab.Lab, error) {
	return lab.Named(home(), cmp.Or(l.givenName(nameArg), lab.DefaultName))
}

// withLab returns the RunE of a command that takes ownArgs arguments of its own, and then optionally a lab's name.
func (l *labCommands) withLab(
	ownArgs int, run func(ctx context.Context, chosen lab.Lab, args []string) error,
) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, args []string) error {
		if len(args) < ownArgs || len(args) > ownArgs+1 {
			return fmt.Errorf("usage: %s\nFor example:\n%s", c.UseLine(), c.Example)
		}
		chosen, err := l.choose(args[ownArgs:])
		if err != nil {
			return err
		}
		return run(c.Context(), chosen, args)
	}
}

// nodeNames lists the nodes of the lab that a command is about.
func (l *labCommands) nodeNames(*cobra.Command, []string) []string {
	chosen, err := l.choose(nil)
	if err != nil || chosen.Check() != nil {
		return nil
	}
	connection := newConnectionFlags()
	*connection.KubeConfig = chosen.Kubeconfig()
	*connection.Context = chosen.Context()
	return connection.names("nodes")
}

func (l *labCommands) newDown() *cobra.Command {
	return &cobra.Command{
		Use:   "down [NAME]",
		Short: "Stop a lab, and discard its cluster",
		Long: `Stop a lab, and discard its cluster.
Without a name it stops the lab "default", whatever KUBECONFIG says.`,
		Example:           "  kubedry lab down",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeInTurn(completeLabNames),
		RunE:              l.down,
	}
}

func (l *labCommands) down(c *cobra.Command, args []string) error {
	chosen, err := l.namedOrDefault(args)
	if err != nil {
		return err
	}
	if chosen.State() == lab.Absent {
		if others := lab.All(home()); len(others) > 0 {
			return fmt.Errorf("there is no lab %q; name one of: %s", chosen.Name, lab.Names(others))
		}
		fmt.Fprintln(l.con.Out, "There is no lab.")
		return nil
	}
	if err := chosen.Down(c.Context()); err != nil {
		return err
	}
	fmt.Fprintf(l.con.Out, "Lab %q is down.\n", chosen.Name)
	return nil
}

type labStatuses []lab.Status

func (all labStatuses) String() string {
	if len(all) == 0 {
		return "There is no lab. Start one with: kubedry lab up\n"
	}
	var texts []string
	for _, status := range all {
		texts = append(texts, status.String())
	}
	return strings.Join(texts, "\n")
}

func (l *labCommands) newStatus() *cobra.Command {
	return &cobra.Command{
		Use:   "status [NAME]",
		Short: "Describe one lab, or all",
		Long: `Describe one lab, or all.

Exit status: 0 running, 1 a lab is not running, 2 there is no lab of that name.`,
		Example:           "  kubedry lab status",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeInTurn(completeLabNames),
		RunE:              l.status,
	}
}

func (l *labCommands) status(c *cobra.Command, args []string) error {
	labs := lab.All(home())
	if l.givenName(args) != "" {
		chosen, err := l.choose(args)
		if err != nil {
			return err
		}
		if chosen.State() == lab.Absent {
			return chosen.Check()
		}
		labs = []lab.Lab{chosen}
	}
	statuses := labStatuses{}
	for _, each := range labs {
		status := each.Status(c.Context())
		if status.Problem != "" {
			l.con.exitStatus = exitUnsafe
		}
		statuses = append(statuses, status)
	}
	return l.format.print(l.con, statuses)
}

func (l *labCommands) newKubeconfig() *cobra.Command {
	printPath := l.withLab(0, func(_ context.Context, chosen lab.Lab, _ []string) error {
		if err := chosen.Check(); err != nil {
			return err
		}
		_, err := fmt.Fprintln(l.con.Out, chosen.Kubeconfig())
		return err
	})
	c := &cobra.Command{
		Use:               "kubeconfig [NAME]",
		Short:             "Print the path of a lab's kubeconfig",
		Example:           "  export KUBECONFIG=$(kubedry lab kubeconfig)",
		ValidArgsFunction: completeInTurn(completeLabNames),
	}
	// With an empty KUBECONFIG, what was meant for the lab would go to the user's own cluster.
	printDevNullOn := func(err error) error {
		if err != nil && terminalOf(l.con.Out).Width == 0 {
			fmt.Fprintln(l.con.Out, os.DevNull)
		}
		return err
	}
	c.RunE = func(c *cobra.Command, args []string) error { return printDevNullOn(printPath(c, args)) }
	c.SetFlagErrorFunc(func(c *cobra.Command, err error) error { return printDevNullOn(explainFlagError(c, err)) })
	return c
}

func (l *labCommands) newWarp() *cobra.Command {
	return &cobra.Command{
		Use:               "warp TIME [NAME]",
		Short:             "Fast-forward a lab, and say what happened in that time",
		Example:           "  kubedry lab warp 10m",
		ValidArgsFunction: completeInTurn(cobra.NoFileCompletions, completeLabNames),
		RunE: l.withLab(1, func(ctx context.Context, chosen lab.Lab, args []string) error {
			by, err := lab.ParseWarp(args[0])
			if err != nil {
				return err
			}
			progress := l.con.progressLine()
			warp, err := chosen.Warp(ctx, by, progress.showTwin)
			progress.clear()
			if err != nil {
				return err
			}
			if (drill.Runner{Home: home()}).IsRunningIn(ctx, chosen) {
				warp.Problems = []report.Finding{} // they are for the learner to find
			}
			return l.format.print(l.con, warp)
		}),
	}
}

func (l *labCommands) newSpeed() *cobra.Command {
	return &cobra.Command{
		Use:               "speed FACTOR [NAME]",
		Short:             "Set the speed of a lab's clock, as a multiple of real time",
		Example:           "  kubedry lab speed 20",
		ValidArgsFunction: completeInTurn(cobra.NoFileCompletions, completeLabNames),
		RunE: l.withLab(1, func(ctx context.Context, chosen lab.Lab, args []string) error {
			speed, err := lab.ParseSpeed(args[0])
			if err != nil {
				return err
			}
			if err := chosen.SetSpeed(ctx, speed); err != nil {
				return err
			}
			return l.format.print(l.con, chosen.Status(ctx))
		}),
	}
}

func (l *labCommands) newPower() *cobra.Command {
	effects := map[string]string{"on": "is switched on, and takes a minute to start", "off": "is switched off"}
	return &cobra.Command{
		Use:               "power on|off NODE [NAME]",
		Short:             "Switch a node's machine off, or on again",
		Example:           "  kubedry lab power off worker-1",
		ValidArgsFunction: completeInTurn(completeOneOf("on", "off"), completeFrom(l.nodeNames), completeLabNames),
		RunE: l.withLab(2, func(ctx context.Context, chosen lab.Lab, args []string) error {
			position, node := args[0], args[1]
			effect, ok := effects[position]
			if !ok {
				return fmt.Errorf("power takes on or off, not %q", position)
			}
			if err := chosen.Power(ctx, node, position == "on"); err != nil {
				return err
			}
			fmt.Fprintf(l.con.Out, "Node %s %s.\n", node, effect)
			return nil
		}),
	}
}

func (l *labCommands) newAudit() *cobra.Command {
	var all bool
	c := &cobra.Command{
		Use:               "audit [NAME]",
		Short:             "Show the requests that a lab's API server got, and who sent them",
		Example:           "  kubedry lab audit",
		ValidArgsFunction: completeInTurn(completeLabNames),
		RunE: l.withLab(0, func(_ context.Context, chosen lab.Lab, _ []string) error {
			requests, err := chosen.Audit(all)
			if err != nil {
				return err
			}
			return l.format.print(l.con, requests)
		}),
	}
	c.Flags().BoolVar(&all, "all", false, "Also show discovery, and the writes of controllers and kubelets")
	return c
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/lab"
)

// labFlags is the lab's commands.
type labFlags struct {
	*rehearsalFlags
	name string
}

func (f *rehearsalFlags) labCommand() *cobra.Command {
	l := &labFlags{rehearsalFlags: f}
	c := &cobra.Command{
		Use:   "lab",
		Short: "Keep a twin running, for stock kubectl, helm and k9s",
		Long: `A lab is a twin that stays up in the background, on a loopback port. It lives in memory: when it ends its cluster is gone,
unless kubedry snapshot has saved it. Without a name a command means the lab that KUBECONFIG points at, or else "default", or else the only one.`,
		Example: `  kubedry lab up
  export KUBECONFIG=$(kubedry lab kubeconfig)
  kubectl get nodes
  kubedry lab warp 10m
  kubedry lab ssh worker-1 -- systemctl stop kubelet
  kubedry lab down`,
		Args:              cobra.NoArgs,
		RunE:              func(c *cobra.Command, _ []string) error { return c.Help() },
		PersistentPreRunE: func(*cobra.Command, []string) error { return f.validatePlain("lab") },
	}
	c.PersistentFlags().StringVar(&l.name, "name", "", "The lab, if there are several")
	cobra.CheckErr(c.RegisterFlagCompletionFunc("name", labNames))
	c.AddCommand(l.upCommand(), l.downCommand(), l.statusCommand(), l.kubeconfigCommand(), l.warpCommand(), l.speedCommand(), l.sshCommand(), l.powerCommand(), l.auditCommand())
	return c
}

// given returns the name in args or in --name, if any.
func (f *labFlags) given(args []string) string { return cmp.Or(strings.Join(args, ""), f.name) }

func (f *labFlags) choose(args []string) (lab.Lab, error) {
	if name := f.given(args); name != "" {
		return lab.Named(home(), name)
	}
	return lab.Choose(home(), f.connection.ToRawKubeConfigLoader().ConfigAccess().GetLoadingPrecedence())
}

// withLab returns a command's RunE, for one whose first arguments are its own and whose last may be a name.
func (f *labFlags) withLab(own int, run func(ctx context.Context, l lab.Lab, args []string) error) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, args []string) error {
		if len(args) < own || len(args) > own+1 {
			return fmt.Errorf("usage: %s\nFor example:\n%s", c.UseLine(), c.Example)
		}
		l, err := f.choose(args[own:])
		if err != nil {
			return err
		}
		return run(c.Context(), l, args)
	}
}

func (f *labFlags) downCommand() *cobra.Command {
	return &cobra.Command{
		Use: "down [NAME]", Short: "End a lab, and lose its cluster", Example: "  kubedry lab down", Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: inTurn(labNames),
		Long:              `End a lab, and lose its cluster. Without a name it is the lab "default", whatever KUBECONFIG says.`,
		RunE: func(c *cobra.Command, args []string) error {
			l, err := lab.Named(home(), cmp.Or(f.given(args), lab.DefaultName))
			if err != nil {
				return err
			}
			if others := lab.All(home()); l.State() == lab.Absent && len(others) > 0 {
				return fmt.Errorf("there is no lab %q; name one of: %s", l.Name, lab.Names(others))
			} else if l.State() == lab.Absent {
				fmt.Fprintln(f.streams.Out, "There is no lab.")
				return nil
			}
			if err = l.Down(c.Context()); err == nil {
				fmt.Fprintf(f.streams.Out, "Lab %q is down.\n", l.Name)
			}
			return err
		},
	}
}

type statuses []lab.Status

func (all statuses) String() string {
	var texts []string
	for _, s := range all {
		texts = append(texts, s.String())
	}
	return cmp.Or(strings.Join(texts, "\n"), "There is no lab. Start one with: kubedry lab up\n")
}

func (f *labFlags) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status [NAME]", Short: "Describe one lab, or all", Example: "  kubedry lab status", Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: inTurn(labNames),
		Long:              "Describe one lab, or all. Exit status: 0 running, 1 one is not, 2 there is none of that name.",
		RunE: func(c *cobra.Command, args []string) error {
			labs := lab.All(home())
			if f.given(args) != "" {
				l, err := f.choose(args)
				if err != nil || l.State() == lab.Absent {
					return cmp.Or(err, l.Check())
				}
				labs = []lab.Lab{l}
			}
			all := statuses{}
			for _, l := range labs {
				if all = append(all, l.Status(c.Context())); all[len(all)-1].Problem != "" {
					f.exitWith(exitUnsafe)
				}
			}
			return f.print(all)
		},
	}
}

func (f *labFlags) kubeconfigCommand() *cobra.Command {
	return &cobra.Command{
		Use: "kubeconfig [NAME]", Short: "Print the path of a lab's kubeconfig", Example: "  export KUBECONFIG=$(kubedry lab kubeconfig)",
		ValidArgsFunction: inTurn(labNames),
		RunE: func(c *cobra.Command, args []string) error {
			err := f.withLab(0, func(_ context.Context, l lab.Lab, _ []string) error {
				err := l.Check()
				if err == nil {
					_, err = fmt.Fprintln(f.streams.Out, l.Kubeconfig())
				}
				return err
			})(c, args)
			if err != nil && terminalOf(f.streams.Out).Width == 0 {
				// With an empty KUBECONFIG, what was meant for the lab would go to the user's own cluster.
				fmt.Fprintln(f.streams.Out, os.DevNull)
			}
			return err
		},
	}
}

func (f *labFlags) warpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "warp TIME [NAME]", Short: "Jump ahead, and tell what happened meanwhile", Example: "  kubedry lab warp 10m",
		ValidArgsFunction: inTurn(cobra.NoFileCompletions, labNames),
		RunE: f.withLab(1, func(ctx context.Context, l lab.Lab, args []string) error {
			by, err := lab.ParseWarp(args[0])
			if err != nil {
				return err
			}
			progress := newProgressLine(f.streams.ErrOut, true)
			warp, err := l.Warp(ctx, by, progress.show)
			if progress.clear(); err != nil {
				return err
			}
			return f.print(warp)
		}),
	}
}

func (f *labFlags) speedCommand() *cobra.Command {
	return &cobra.Command{
		Use: "speed FACTOR [NAME]", Short: "Set how many times as fast as real time a lab runs", Example: "  kubedry lab speed 20",
		ValidArgsFunction: inTurn(cobra.NoFileCompletions, labNames),
		RunE: f.withLab(1, func(ctx context.Context, l lab.Lab, args []string) error {
			speed, err := lab.ParseSpeed(args[0])
			if err != nil {
				return err
			}
			if err := l.SetSpeed(ctx, speed); err != nil {
				return err
			}
			return f.print(l.Status(ctx))
		}),
	}
}

func (f *labFlags) powerCommand() *cobra.Command {
	return &cobra.Command{
		Use: "power on|off NODE [NAME]", Short: "Switch a node's machine off, or on again", Example: "  kubedry lab power off worker-1",
		ValidArgsFunction: inTurn(oneOf("on", "off"), f.nodes(), labNames),
		RunE: f.withLab(2, func(ctx context.Context, l lab.Lab, args []string) error {
			effect, ok := map[string]string{"on": "is switched on, and takes a minute to start", "off": "is switched off"}[args[0]]
			if !ok {
				return fmt.Errorf("power takes on or off, not %q", args[0])
			}
			err := l.Power(ctx, args[1], args[0] == "on")
			if err == nil {
				fmt.Fprintf(f.streams.Out, "Node %s %s.\n", args[1], effect)
			}
			return err
		}),
	}
}

func (f *labFlags) auditCommand() *cobra.Command {
	var all bool
	c := &cobra.Command{
		Use: "audit [NAME]", Short: "Show who asked a lab's API for what", Example: "  kubedry lab audit",
		ValidArgsFunction: inTurn(labNames),
		RunE: f.withLab(0, func(_ context.Context, l lab.Lab, _ []string) error {
			requests, err := l.Audit(all)
			if err != nil {
				return err
			}
			return f.print(requests)
		}),
	}
	c.Flags().BoolVar(&all, "all", false, "Also show discovery, and what controllers and kubelets changed")
	return c
}

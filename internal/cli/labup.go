package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// headStart is about the cluster time that the built-in cluster takes to settle. Its clock starts
// that much early, so that it opens on time and kubectl, which has its own clock, gets ages right.
const headStart = 17 * time.Second

type labUpFlags struct {
	*labFlags
	workers, port int
	merge         bool
}

func (f *labFlags) upCommand() *cobra.Command {
	up := &labUpFlags{labFlags: f}
	c := &cobra.Command{
		Use:   "up [NAME]",
		Short: "Start a lab in the background",
		Long: `Start a lab, and return when it can be used. It starts as the built-in cluster, or as --against, or as a copy of the cluster of --context.
Your own kubeconfig is left alone unless you ask.`,
		Example: `  kubedry lab up
  kubedry lab up big --nodes 20
  kubedry lab up incident --against prod.snapshot --update-kubeconfig`,
		Args: cobra.MaximumNArgs(1),
		RunE: up.run,
	}
	c.Flags().IntVar(&up.workers, "nodes", source.DefaultWorkers, "How many workers the built-in cluster has, beside its control-plane node")
	c.Flags().IntVar(&up.port, "port", 0, "The API's port on 127.0.0.1 (default any that is free)")
	c.Flags().BoolVar(&up.merge, "update-kubeconfig", false, "Add the lab to your kubeconfig as its current context, until lab down")
	return c
}

func (f *labUpFlags) spec(c *cobra.Command) (lab.Spec, error) {
	switch {
	case f.workers < 1 || f.workers > source.MostWorkers:
		return lab.Spec{}, fmt.Errorf("--nodes is from 1 to %d, not %d", source.MostWorkers, f.workers)
	case f.port < 0 || f.port > math.MaxUint16:
		return lab.Spec{}, fmt.Errorf("--port is from 1 to %d, not %d", math.MaxUint16, f.port)
	case !f.set.Changed("against") && !f.set.Changed("context") && !f.set.Changed("server"):
		_ = f.set.Set("against", source.LabName) // any text will do for it
	}
	options, err := f.twinOptions(c.Context(), live.Options{Kubelets: true})
	if err != nil {
		return lab.Spec{}, err
	}
	if options.Source.Copy == nil {
		options.Source.Workers, options.Start = f.workers, options.Start.Add(-headStart)
	} else if c.Flags().Changed("nodes") {
		return lab.Spec{}, fmt.Errorf("--nodes is for the built-in cluster, and %s has nodes of its own", options.Source.Name)
	}
	return lab.Spec{Config: options.Config, Port: f.port, Online: options.LookUp != nil}, nil
}

func (f *labUpFlags) run(c *cobra.Command, args []string) error {
	l, err := lab.Named(home(), cmp.Or(f.given(args), lab.DefaultName))
	if err != nil {
		return err
	}
	particular := slices.ContainsFunc([]string{"against", "context", "server", "assume", "nodes", "port", "kubernetes-version", "real-time"}, c.Flags().Changed)
	spec, err := f.spec(c)
	if err != nil {
		return err
	}
	if l.State() == lab.Lost {
		fmt.Fprintf(f.streams.ErrOut, "Lab %q had ended without being taken down. This is a new one.\n", l.Name)
	}
	progress := newProgressLine(f.streams.ErrOut, true)
	started, err := l.Up(c.Context(), spec, progress.show)
	switch progress.clear(); {
	case err != nil:
		return err
	case !started && particular:
		return fmt.Errorf("lab %[1]q is already running, and was left as it is. Give this one another name, or first: kubedry lab down %[1]s", l.Name)
	case !started:
		fmt.Fprintf(f.streams.ErrOut, "Lab %q is already running.\n", l.Name)
	}
	use := "Use it with: export KUBECONFIG=" + textfmt.ShellWord(l.Kubeconfig())
	if f.merge {
		file := f.connection.ToRawKubeConfigLoader().ConfigAccess().GetDefaultFilename()
		if err := l.Merge(cmp.Or(*f.connection.KubeConfig, file)); err != nil {
			return fmt.Errorf("lab %q is running, but: %w", l.Name, err)
		}
		use = "Your current context is now " + l.Context() + "."
	}
	if err := f.print(l.Status(c.Context())); err != nil || f.isJSON() {
		return err
	}
	_, err = fmt.Fprintf(f.streams.Out, "%s\nIt lives in memory, and is gone when it ends. Save it with: kubedry snapshot FILE\n", textfmt.Printable(use))
	return err
}

package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/rehearse/sweep"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/wake"
)

type sweepFlags struct {
	*rehearsalFlags
	selector, shard, maxUnavailable string
	jobs                            int
}

func (f *rehearsalFlags) sweepCommand() *cobra.Command {
	s := &sweepFlags{rehearsalFlags: f}
	c := &cobra.Command{
		Use:   "sweep " + strings.Join(sweep.Kinds, "|"),
		Short: "Try every node or zone, and list the single points of failure",
		Long: `Drain each node, or switch each node or zone off, every time from the same state, and print one table of what goes down.
upgrade cordons, drains, reboots and uncordons all nodes in turn, and says how long that takes or where it sticks.`,
		Example: `  kubedry sweep node-down --context prod
  kubedry sweep upgrade --max-unavailable 2 --against prod.snapshot
  kubedry sweep drain --against prod.snapshot --shard 0/4 --report json >0.json`,
		RunE: s.run, ValidArgsFunction: inTurn(oneOf(sweep.Kinds...)),
	}
	c.Flags().StringVarP(&s.selector, "selector", "l", "", "Try only the nodes with these labels")
	c.Flags().StringVar(&s.shard, "shard", "", "Try only the part I/N, with I from 0, of a snapshot's nodes or zones; report merge joins the parts")
	c.Flags().StringVar(&s.maxUnavailable, "max-unavailable", "1", "How many nodes an upgrade takes at once: a number or a percentage")
	c.Flags().IntVar(&s.jobs, "jobs", 0, "How many twins run at once (default as many as cores and memory allow)")
	return c
}

func (f *sweepFlags) options(c *cobra.Command, args []string) (o sweep.Options, err error) {
	f.findConfig()
	if err := f.validate(); err != nil {
		return o, err
	}
	o = sweep.Options{Kind: strings.Join(args, " "), Policy: f.policy, Horizon: f.horizon, Jobs: f.jobs, MaxUnavailable: intstr.Parse(f.maxUnavailable)}
	sharded := c.Flags().Changed("shard")
	switch size, err := intstr.GetScaledValueFromIntOrPercent(&o.MaxUnavailable, 100, true); {
	case !slices.Contains(sweep.Kinds, o.Kind):
		return o, fmt.Errorf("sweep takes one of %s, not %q", strings.Join(sweep.Kinds, ", "), o.Kind)
	case err != nil || size < 1:
		return o, fmt.Errorf("--max-unavailable is a positive number or percentage, not %q", f.maxUnavailable)
	case c.Flags().Changed("max-unavailable") && o.Kind != sweep.Upgrade:
		return o, errors.New("--max-unavailable is for sweep upgrade")
	case sharded && o.Kind == sweep.Upgrade:
		return o, errors.New("an upgrade cannot be sharded: each turn starts where the last one ended")
	case f.jobs < 0:
		return o, fmt.Errorf("--jobs cannot be %d", f.jobs)
	}
	if o.Kind == sweep.NodeDown || o.Kind == sweep.ZoneDown {
		builtIn, err := fault.Load(c.Context())
		if err != nil {
			return o, err
		}
		if o.Fault, err = builtIn.Named(o.Kind); err != nil {
			return o, err
		}
	}
	if o.Nodes, err = labels.Parse(f.selector); err != nil {
		return o, fmt.Errorf("--selector: %w", err)
	}
	if sharded {
		if o.Shard, err = sweep.ParseShard(f.shard); err != nil {
			return o, fmt.Errorf("--shard: %w", err)
		}
	}
	unshared := errors.New("--shard needs --against a snapshot, so that all shards start from the same state; kubedry snapshot makes one")
	if sharded && f.against == "" {
		return o, unshared
	}
	if o.Twin, err = f.twinOptions(c.Context(), live.Options{Kubelets: true}); err == nil && sharded && (o.Twin.Source.Copy == nil || len(o.Twin.Source.Manifests) > 0) {
		return o, unshared
	}
	return o, err
}

func (f *sweepFlags) run(c *cobra.Command, args []string) error {
	o, err := f.options(c, args)
	if err != nil {
		return err
	}
	progress := newProgressLine(f.streams.ErrOut, f.verbosity == 0)
	o.Twin.OnProgress, o.OnProgress = progress.show, progress.bar
	result, err := sweep.Run(c.Context(), o)
	if progress.clear(); err != nil {
		return err
	}
	return f.publish(result.Verdict, render.Sweep(result))
}

func (f *rehearsalFlags) reportCommand() *cobra.Command {
	const example = "  kubedry report merge 0.json 1.json 2.json 3.json"
	c := &cobra.Command{
		Use: "report", Short: "Work with saved reports", Example: example, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(&cobra.Command{
		Use: "merge FILE...", Short: "Join the JSON reports of a sweep's shards", Example: example, Args: cobra.MinimumNArgs(1),
		Long: "Join the JSON reports of a sweep's shards; - is standard input. While a shard is missing the verdict is unknown, unless another is unsafe.",
		RunE: func(c *cobra.Command, files []string) error {
			if err := f.validate(); err != nil {
				return err
			}
			var merger sweep.Merger
			for _, file := range files {
				reader := &manifest.Reader{Stdin: f.streams.In}
				data, err := wake.Unless(c.Context(), func() ([]byte, error) { return reader.Bytes(c.Context(), file) })
				if err != nil {
					return err
				}
				if err := merger.Add(data); err != nil {
					return fmt.Errorf("%s: %w", file, err)
				}
			}
			whole := merger.Whole()
			return f.publish(whole.Verdict, render.Sweep(whole))
		},
	})
	return c
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/rehearse/sweep"
	"github.com/kubedry/kubedry/internal/render"
)

var errShardNeedsSnapshot = errors.New(
	"--shard needs --against a snapshot, so that all shards start from the same state; kubedry snapshot makes one")

type sweepCommand struct {
	rehearsal      *rehearsal
	selector       string
	jobs           int
	shard          string
	maxUnavailable string
}

func newSweepCommand(con *console) *cobra.Command {
	s := &sweepCommand{rehearsal: newRehearsal(con)}
	c := &cobra.Command{
		Use:   "sweep",
		Short: "Try every node or zone, and list the single points of failure",
		Long:  "Try every node or zone, each time from the same state, and print one table of what goes down.",
		Example: `  kubedry sweep node-down --context prod
  kubedry sweep upgrade --max-unavailable 2 --against prod.snapshot
  kubedry sweep drain --against prod.snapshot --shard 0/4 --report json >0.json`,
		RunE: func(_ *cobra.Command, args []string) error {
			return fmt.Errorf("sweep takes one of %s, not %q", strings.Join(sweep.Kinds, ", "), strings.Join(args, " "))
		},
	}
	s.rehearsal.addTo(c)
	set := c.PersistentFlags()
	set.StringVarP(&s.selector, "selector", "l", "", "Try only the nodes with these labels")
	set.IntVar(&s.jobs, "jobs", 0, "How many twins run at once (default as many as cores and memory allow)")
	c.AddCommand(
		s.newShardableKind(sweep.Drain, "Drain each node"),
		s.newShardableKind(sweep.NodeDown, "Switch each node off"),
		s.newShardableKind(sweep.ZoneDown, "Switch each zone off"),
		s.newUpgrade(),
	)
	return c
}

func (s *sweepCommand) newKind(kind, short string) *cobra.Command {
	return &cobra.Command{
		Use:               kind,
		Short:             short,
		Example:           "  kubedry sweep " + kind + " --against prod.snapshot",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(c *cobra.Command, _ []string) error { return s.run(c, kind) },
	}
}

func (s *sweepCommand) newShardableKind(kind, short string) *cobra.Command {
	c := s.newKind(kind, short)
	c.Flags().StringVar(&s.shard, "shard", "",
		"Try only part I/N of a snapshot's nodes or zones, with I from 0; report merge joins the parts")
	return c
}

func (s *sweepCommand) newUpgrade() *cobra.Command {
	c := s.newKind(sweep.Upgrade, "Cordon, drain, reboot and uncordon all nodes in turn")
	c.Long = c.Short + ". Say how long that takes, or where it gets stuck."
	c.Flags().StringVar(&s.maxUnavailable, "max-unavailable", "1",
		"How many nodes to upgrade at once: a number or a percentage")
	explainMissingFlags(c, "An upgrade cannot be sharded: each turn starts where the last one ended", "shard")
	return c
}

func (s *sweepCommand) run(c *cobra.Command, kind string) error {
	r := s.rehearsal
	options, err := s.parse(c, kind)
	if err != nil {
		return err
	}
	ctx := c.Context()
	if kind == sweep.NodeDown || kind == sweep.ZoneDown {
		options.Fault, err = builtInFault(ctx, kind)
		if err != nil {
			return err
		}
	}
	options.Twin, err = r.twinOptions(ctx, live.Options{Kubelets: true})
	if err != nil {
		return err
	}
	fromSnapshot := options.Twin.Source.Copy != nil && len(options.Twin.Source.Manifests) == 0
	if c.Flags().Changed("shard") && !fromSnapshot {
		return errShardNeedsSnapshot
	}
	progress := r.con.progressLineUnless(r.twin.verbosity != 0)
	options.Twin.OnProgress = progress.showTwin
	options.OnProgress = progress.showBar
	result, err := sweep.Run(ctx, options)
	progress.clear()
	if err != nil {
		return err
	}
	return r.report.publish(r.con, result.Verdict, render.Sweep(result))
}

// parse returns the options that follow from the flags alone.
func (s *sweepCommand) parse(c *cobra.Command, kind string) (sweep.Options, error) {
	r := s.rehearsal
	if err := r.parse(c); err != nil {
		return sweep.Options{}, err
	}
	options := sweep.Options{
		Kind:           kind,
		Policy:         r.policy(),
		Horizon:        r.horizon.limit,
		Slicer:         r.whole.slicer(),
		Jobs:           s.jobs,
		MaxUnavailable: intstr.Parse(s.maxUnavailable),
	}
	outOfHundred, err := intstr.GetScaledValueFromIntOrPercent(&options.MaxUnavailable, 100, true)
	if err != nil || outOfHundred < 1 {
		return options, fmt.Errorf("--max-unavailable is a positive number or percentage, not %q", s.maxUnavailable)
	}
	if s.jobs < 0 {
		return options, fmt.Errorf("--jobs cannot be %d", s.jobs)
	}
	options.Nodes, err = labels.Parse(s.selector)
	if err != nil {
		return options, fmt.Errorf("--selector: %w", err)
	}
	if !c.Flags().Changed("shard") {
		return options, nil
	}
	options.Shard, err = sweep.ParseShard(s.shard)
	if err != nil {
		return options, fmt.Errorf("--shard: %w", err)
	}
	if r.source.against == "" {
		return options, errShardNeedsSnapshot
	}
	return options, nil
}

func builtInFault(ctx context.Context, name string) (fault.Fault, error) {
	catalogue, err := fault.Load(ctx)
	if err != nil {
		return fault.Fault{}, err
	}
	return catalogue.Named(name)
}

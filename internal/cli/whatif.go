package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/rehearse"
)

type whatIfCommand struct {
	rehearsal *rehearsal
	faults    catalogueFlag
}

func newWhatIfCommand(con *console) *cobra.Command {
	w := &whatIfCommand{rehearsal: newRehearsal(con)}
	c := &cobra.Command{
		Use:   "what-if FAULT [TARGET]",
		Short: "Rehearse a fault: what goes down, for how long, and what never comes back",
		Long: `Rehearse a fault from the catalogue, which kubedry drill list shows.
TARGET is a name or TYPE/NAME, or a zone for zone-down. Leave it out if the fault has only one possible target.`,
		Example: `  kubedry what-if node-down worker-1
  kubedry what-if zone-down eu-west-1a --against prod.snapshot
  kubedry what-if missing-image deploy/web -n shop`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return fmt.Errorf("usage: %s\nkubedry drill list shows the faults", c.UseLine())
			}
			return nil
		},
		ValidArgsFunction: completeInTurn(completeFrom(w.faults.names), completeFrom(w.targetNames)),
		RunE:              w.run,
	}
	w.rehearsal.addRepeatableTo(c)
	w.faults.addTo(c)
	return c
}

func (w *whatIfCommand) run(c *cobra.Command, args []string) error {
	r := w.rehearsal
	if err := r.parse(c); err != nil {
		return err
	}
	ctx := c.Context()
	catalogue, err := w.faults.load(ctx)
	if err != nil {
		return err
	}
	named, err := catalogue.Named(args[0])
	if err != nil {
		return err
	}
	options, err := r.twinOptions(ctx, live.Options{Kubelets: true})
	if err != nil {
		return err
	}
	aim := fault.Selection{
		Namespace:        r.source.namespace(),
		DefaultNamespace: cmp.Or(options.Source.Namespace(), metav1.NamespaceDefault),
	}
	if len(args) == 2 {
		aim.Target = args[1]
	}
	return r.run(ctx, options, rehearse.ChangeSpec{Fault: &fault.WhatIf{Fault: named, Selection: aim}})
}

// targetNames lists the possible targets of the fault that is the first argument.
func (w *whatIfCommand) targetNames(c *cobra.Command, args []string) []string {
	catalogue, _ := w.faults.load(c.Context())
	named, _ := catalogue.Named(args[0]) // an unknown fault has no target
	target := named.Target()
	if target.By != "" {
		return nil
	}
	var names []string
	for _, resource := range target.Resources {
		names = append(names, w.rehearsal.source.names(c.Context(), resource)...)
	}
	return names
}

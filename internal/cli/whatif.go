package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/rehearse"
)

// catalogueFlags is where faults come from.
type catalogueFlags struct{ places []string }

func (f *catalogueFlags) addTo(set *pflag.FlagSet) {
	set.StringArrayVar(&f.places, "faults", nil, "A fault file, or a directory of them, beside the built-in ones and those in KUBEDRY_HOME/faults")
}

func (f *catalogueFlags) load(ctx context.Context) (fault.Catalogue, error) {
	own := filepath.Join(home(), "faults")
	if _, err := os.Stat(own); err != nil {
		return fault.Load(ctx, f.places...)
	}
	return fault.Load(ctx, append([]string{own}, f.places...)...)
}

func (f *rehearsalFlags) whatIfCommand() *cobra.Command {
	var faults catalogueFlags
	c := &cobra.Command{
		Use:   "what-if FAULT [TARGET]",
		Short: "Rehearse a fault: what goes down, for how long, and what never comes back",
		Long: `Rehearse a fault of the catalogue, which kubedry drill list shows. TARGET is a name or TYPE/NAME, or for zone-down a zone.
It can be left out where the fault has only one.`,
		Example: `  kubedry what-if node-down worker-1
  kubedry what-if zone-down eu-west-1a --against prod.snapshot
  kubedry what-if missing-image deploy/web -n shop`,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return fmt.Errorf("usage: %s\nkubedry drill list shows the faults", c.UseLine())
			}
			f.findConfig()
			catalogue, err := faults.load(c.Context())
			if err = cmp.Or(f.validateRepeatable(), err); err != nil {
				return err
			}
			w := rehearse.WhatIf{Aim: fault.Aim{Target: strings.Join(args[1:], ""), Namespace: *f.connection.Namespace}}
			if w.Fault, err = catalogue.Named(args[0]); err != nil {
				return err
			}
			options, err := f.twinOptions(c.Context(), live.Options{Kubelets: true})
			if err != nil {
				return err
			}
			w.Aim.Default = cmp.Or(options.Source.Namespace(), metav1.NamespaceDefault)
			return f.rehearse(c.Context(), options, rehearse.Plan{WhatIf: &w})
		},
	}
	c.ValidArgsFunction = inTurn(words(faults.names), f.faultTargets(&faults))
	faults.addTo(c.Flags())
	return c
}

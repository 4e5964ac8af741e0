package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/drill"
	"github.com/kubedry/kubedry/internal/textfmt"
)

type drillStartFlags struct {
	*drillFlags
	order       drill.Order
	random, yes bool
	seed        uint64
}

func (f *drillFlags) startCommand() *cobra.Command {
	s := &drillStartFlags{drillFlags: f}
	c := &cobra.Command{
		Use: "start [FAULT... | --random]", Short: "Break a cluster, and show the symptoms", RunE: s.run, ValidArgsFunction: words(f.faults.names),
		Example: `  kubedry drill start service-selector
  kubedry drill start --random --stack 2
  kubedry drill start cni-config-moved --break-context practice`,
	}
	set := c.Flags()
	set.BoolVar(&s.random, "random", false, "Let the dice choose the fault")
	set.IntVar(&s.order.Stack, "stack", 1, "How many faults at once; the dice add those that are not named, each from another area")
	set.Uint64Var(&s.seed, "seed", 0, "Throw the same dice again (default any)")
	set.StringVar(&s.order.Lab, "lab", "", "Break this running lab, instead of a new one")
	set.BoolVarP(&s.yes, "yes", "y", false, "Do not ask before breaking a real cluster")
	set.StringVar(&s.order.Image, "image", fault.DefaultImage, "The image of the drill's pods, which needs busybox's programs")
	set.StringVar(&s.order.CNIDir, "cni-dir", fault.DefaultCNIDir, "Where real nodes keep their CNI configuration; {node} stands for a node's name")
	set.StringVar(&s.order.AuditLog, "audit-log", "", "A real API server's audit log, from which to judge harm")
	return c
}

func (f *drillStartFlags) check(c *cobra.Command, names []string) error {
	o := f.order
	switch {
	case f.random == (len(names) > 0):
		return errors.New("give a fault from kubedry drill list, or --random")
	case o.Stack < 1 || o.Stack > len(fault.Areas):
		return fmt.Errorf("--stack is from 1 to %d, not %d", len(fault.Areas), o.Stack)
	case c.Flags().Changed("stack") && o.Stack < len(names), sets.New(names...).Len() < len(names):
		return fmt.Errorf("each fault can be named once, and no more than --stack: %s", strings.Join(names, ", "))
	case f.breakContext != "" && o.Lab != "":
		return errors.New("give --lab or --break-context, not both")
	case f.breakContext == "" && (o.AuditLog != "" || c.Flags().Changed("cni-dir")):
		return errors.New("--audit-log and --cni-dir are for --break-context")
	case textfmt.ShellWord(o.Image) != o.Image:
		return fmt.Errorf("--image %q is not the name of an image", o.Image)
	case !path.IsAbs(o.CNIDir):
		return fmt.Errorf("--cni-dir is an absolute path, not %q", o.CNIDir)
	}
	return nil
}

func (f *drillStartFlags) run(c *cobra.Command, names []string) (err error) {
	ctx, o := c.Context(), f.order
	if o.Catalogue, err = f.faults.load(ctx); err != nil {
		return err
	}
	for _, name := range names {
		named, err := o.Catalogue.Named(name)
		if o.Faults = append(o.Faults, named); err != nil {
			return err
		}
	}
	if err := f.check(c, names); err != nil {
		return err
	}
	if o.AuditLog != "" {
		if o.AuditLog, err = filepath.Abs(o.AuditLog); err != nil {
			return err
		}
	}
	if !c.Flags().Changed("seed") {
		f.seed = rand.Uint64()
	}
	o.Dice = rand.New(rand.NewPCG(f.seed, 0))
	o.Confirm = func(question string) error {
		how, err := f.ask(ctx, f.yes, question)
		if how == "" {
			return cmp.Or(err, errors.New("it was not confirmed, so nothing was written"))
		}
		return nil
	}
	return f.coach(func(coach drill.Coach) (drill.View, error) { return coach.Start(ctx, o) })
}

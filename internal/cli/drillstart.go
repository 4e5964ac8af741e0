package cli

import (
	"context"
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

type drillStartCommand struct {
	*drillCommands
	options drill.StartOptions
	random  bool
	yes     bool
	seed    uint64
}

func (d *drillCommands) newStart() *cobra.Command {
	s := &drillStartCommand{drillCommands: d}
	c := &cobra.Command{
		Use:   "start [FAULT... | --random]",
		Short: "Break a cluster, and show the symptoms",
		Example: `  kubedry drill start service-selector
  kubedry drill start --random --stack 2
  kubedry drill start cni-config-moved --break-context practice`,
		ValidArgsFunction: completeFrom(d.faults.names),
		RunE:              s.start,
	}
	set := c.Flags()
	set.BoolVar(&s.random, "random", false, "Choose the fault at random")
	set.IntVar(&s.options.Stack, "stack", 1,
		"How many faults at once; those that you do not name are chosen at random, each from another area")
	set.Uint64Var(&s.seed, "seed", 0, "The seed of the random choices, to repeat a drill (default a random seed)")
	set.StringVar(&s.options.Lab, "lab", "", "Break this running lab, instead of a new one")
	completeFlag(c, "lab", completeLabNames)
	set.BoolVarP(&s.yes, "yes", "y", false, "Do not ask before breaking a real cluster")
	set.StringVar(&s.options.Image, "image", fault.DefaultImage,
		"The image of the drill's pods, which needs busybox's programs")
	set.StringVar(&s.options.CNIDir, "cni-dir", fault.DefaultCNIDir,
		"Where real nodes keep their CNI configuration; {node} stands for a node's name")
	set.StringVar(&s.options.AuditLog, "audit-log", "",
		"A real API server's audit log, in which to look for harmful steps")
	return c
}

func (s *drillStartCommand) validate(c *cobra.Command, names []string) error {
	o := s.options
	tooMany := c.Flags().Changed("stack") && o.Stack < len(names)
	repeated := sets.New(names...).Len() < len(names)
	switch {
	case s.random == (len(names) > 0):
		return errors.New("give a fault from kubedry drill list, or --random")
	case o.Stack < 1 || o.Stack > len(fault.Areas):
		return fmt.Errorf("--stack is from 1 to %d, not %d", len(fault.Areas), o.Stack)
	case tooMany || repeated:
		return fmt.Errorf("each fault can be named once, and no more than --stack: %s", strings.Join(names, ", "))
	case s.breakContext != "" && o.Lab != "":
		return errors.New("give --lab or --break-context, not both")
	case s.breakContext == "" && (o.AuditLog != "" || c.Flags().Changed("cni-dir")):
		return errors.New("--audit-log and --cni-dir are for --break-context")
	case textfmt.ShellWord(o.Image) != o.Image:
		return fmt.Errorf("--image %q is not the name of an image", o.Image)
	case !path.IsAbs(o.CNIDir):
		return fmt.Errorf("--cni-dir is an absolute path, not %q", o.CNIDir)
	}
	return nil
}

func (s *drillStartCommand) start(c *cobra.Command, names []string) error {
	ctx, options := c.Context(), s.options
	catalogue, err := s.faults.load(ctx)
	if err != nil {
		return err
	}
	options.Catalogue = catalogue
	for _, name := range names {
		named, err := catalogue.Named(name)
		if err != nil {
			return err
		}
		options.Faults = append(options.Faults, named)
	}
	if err := s.validate(c, names); err != nil {
		return err
	}
	if options.AuditLog != "" {
		options.AuditLog, err = filepath.Abs(options.AuditLog)
		if err != nil {
			return err
		}
	}
	if !c.Flags().Changed("seed") {
		s.seed = rand.Uint64()
	}
	options.Rand = rand.New(rand.NewPCG(s.seed, 0))
	options.Confirm = func(question string) error { return s.confirm(ctx, question) }
	return s.run(func(runner drill.Runner) (drill.View, error) { return runner.Start(ctx, options) })
}

// confirm returns an error unless the user agrees.
func (s *drillStartCommand) confirm(ctx context.Context, question string) error {
	how, err := s.con.confirm(ctx, s.yes, question)
	if err == nil && how == "" {
		return errors.New("it was not confirmed, so nothing was written")
	}
	return err
}

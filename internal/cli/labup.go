package cli

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// builtInSettleTime is about the cluster time that the built-in cluster takes to settle. Its clock starts that
// much early, so that it is on time when the lab opens. kubectl has its own clock, and then gets ages right.
const builtInSettleTime = 17 * time.Second

var (
	// labSourceFlags choose another start than the built-in cluster.
	labSourceFlags = []string{"against", "context", "server"}
	// labSetupFlags ask for something that a lab which is already running may not have.
	labSetupFlags = slices.Concat(labSourceFlags, []string{
		"assume", "nodes", "port", "kubernetes-version", "real-time", "without-stand-in",
	}, operatorFlagNames)
)

type labUpCommand struct {
	*labCommands
	source           *sourceFlags
	twin             twinFlags
	config           configFlag
	workers          int
	port             int
	updateKubeconfig bool
}

func (l *labCommands) newUp() *cobra.Command {
	up := &labUpCommand{labCommands: l, source: newSourceFlags()}
	c := &cobra.Command{
		Use:   "up [NAME]",
		Short: "Start a lab in the background",
		Long: `Start a lab, and return when it can be used.
It starts as the built-in cluster, as what --against names, or as a copy of the cluster of --context.
Your own kubeconfig is changed only with --update-kubeconfig.`,
		Example: `  kubedry lab up
  kubedry lab up big --nodes 20
  kubedry lab up incident --against prod.snapshot --update-kubeconfig`,
		Args: cobra.MaximumNArgs(1),
		RunE: up.run,
	}
	up.source.addTo(c)
	up.twin.addTo(c)
	up.config.addTo(c)
	set := c.Flags()
	set.IntVar(&up.workers, "nodes", builtin.DefaultWorkers,
		"How many workers the built-in cluster has, in addition to its control-plane node")
	set.IntVar(&up.port, "port", 0, "The API server's port on 127.0.0.1 (default any free port)")
	set.BoolVar(&up.updateKubeconfig, "update-kubeconfig", false,
		"Add the lab to your kubeconfig as its current context, until lab down")
	return c
}

func (up *labUpCommand) parse(c *cobra.Command) error {
	if up.workers < 1 || up.workers > builtin.MaxWorkers {
		return fmt.Errorf("--nodes is from 1 to %d, not %d", builtin.MaxWorkers, up.workers)
	}
	if up.port < 0 || up.port > math.MaxUint16 {
		return fmt.Errorf("--port is from 1 to %d, not %d", math.MaxUint16, up.port)
	}
	if !slices.ContainsFunc(labSourceFlags, c.Flags().Changed) {
		up.source.against = source.LabName
	}
	return parseGroups(c, up.source, &up.twin, &up.config)
}

// spec reads the source and the assumptions.
func (up *labUpCommand) spec(c *cobra.Command) (lab.Spec, error) {
	options, err := up.twin.options(c.Context(), up.con, up.config.assumptions)
	if err != nil {
		return lab.Spec{}, err
	}
	src, err := up.source.read(c.Context(), up.con, live.Options{Kubelets: true})
	if err != nil {
		return lab.Spec{}, err
	}
	options.StartFrom(src)
	if src.Copy == nil {
		options.Source.Workers = up.workers
		options.Start = options.Start.Add(-builtInSettleTime)
	} else if c.Flags().Changed("nodes") {
		return lab.Spec{}, fmt.Errorf("--nodes is for the built-in cluster, and %s has nodes of its own", src.Name)
	}
	return lab.Spec{Config: options.Config, Port: up.port, Online: options.LookUp != nil}, nil
}

func (up *labUpCommand) run(c *cobra.Command, args []string) error {
	if err := up.parse(c); err != nil {
		return err
	}
	chosen, err := up.namedOrDefault(args)
	if err != nil {
		return err
	}
	if err := up.start(c, chosen); err != nil {
		return err
	}
	howToUse := "Use it with: export KUBECONFIG=" + textfmt.ShellWord(chosen.Kubeconfig())
	if up.updateKubeconfig {
		if err := chosen.Merge(up.ownKubeconfig()); err != nil {
			return fmt.Errorf("lab %q is running, but: %w", chosen.Name, err)
		}
		howToUse = "Your current context is now " + chosen.Context() + "."
	}
	if err := up.format.print(up.con, chosen.Status(c.Context())); err != nil || up.format.json {
		return err
	}
	const howToSave = "It lives in memory, and is gone when it ends. Save it with: kubedry snapshot FILE"
	_, err = fmt.Fprintf(up.con.Out, "%s\n%s\n", textfmt.Printable(howToUse), howToSave)
	return err
}

// start starts the lab. One that is already running is left as it is.
func (up *labUpCommand) start(c *cobra.Command, chosen lab.Lab) error {
	spec, err := up.spec(c)
	if err != nil {
		return err
	}
	if chosen.State() == lab.Lost {
		fmt.Fprintf(up.con.ErrOut, "Lab %q had ended without being taken down. This is a new one.\n", chosen.Name)
	}
	progress := up.con.progressLine()
	started, err := chosen.Up(c.Context(), spec, progress.showTwin)
	progress.clear()
	if err != nil || started {
		return err
	}
	if slices.ContainsFunc(labSetupFlags, c.Flags().Changed) {
		return fmt.Errorf("lab %[1]q is already running, and was left as it is. "+
			"Give this one another name, or first: kubedry lab down %[1]s", chosen.Name)
	}
	fmt.Fprintf(up.con.ErrOut, "Lab %q is already running.\n", chosen.Name)
	return nil
}

// ownKubeconfig returns the file that --update-kubeconfig changes.
func (up *labUpCommand) ownKubeconfig() string {
	connection := up.source.connection
	if *connection.KubeConfig != "" {
		return *connection.KubeConfig
	}
	return connection.ToRawKubeConfigLoader().ConfigAccess().GetDefaultFilename()
}

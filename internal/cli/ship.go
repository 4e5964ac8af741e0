package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship"
	"github.com/kubedry/kubedry/internal/ship/history"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/wake"
)

// shipFlags is the commands that write to a real cluster.
type shipFlags struct {
	*rehearsalFlags
	options                   ship.Options
	yes, deleteAll, wholeDiff bool
}

func (f *shipFlags) addTo(set *pflag.FlagSet) {
	o := &f.options
	set.BoolVarP(&f.yes, "yes", "y", false, "Do not ask for confirmation")
	set.BoolVar(&f.wholeDiff, "diff", false, "Show the whole diff, however long it is")
	set.BoolVar(&o.AllowUnsafe, "allow-unsafe", false, "Go ahead though the rehearsal says unsafe, and accept the errors that it foresaw")
	set.BoolVar(&o.AllowUnknown, "allow-unknown", false, "Go ahead though the rehearsal cannot tell")
	set.DurationVar(&o.Settle, "settle", 30*time.Second, "How long all must stay calm before the change counts as done")
	set.DurationVar(&o.Limit, "watch-limit", 30*time.Minute, "How long to watch a change that is still going")
}

func (f *rehearsalFlags) shipCommand() *cobra.Command {
	s := &shipFlags{rehearsalFlags: f}
	c := &cobra.Command{
		Use:   "ship KUBECTL-COMMAND --context CONTEXT",
		Short: "Make a change for real: check, rehearse, confirm, do, watch, and roll back if it goes wrong",
		Long: `Make a change in a real cluster, and hold the cluster to its rehearsal. --context is required, and so is a namespace for what is in one.
Exit status: 0 shipped, 1 stopped or rolled back, 2 could not run, 3 unknown or still going, 4 the cluster needs a person.`,
		Example: `  kubedry ship apply -f app.yaml -n shop --context prod
  kubedry ship drain worker-1 worker-2 --ignore-daemonsets --context prod
  kubedry history
  kubedry undo 5f3a9c21`,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q is not a kubectl command that can be shipped; see %s --help", args[0], c.CommandPath())
			}
			return fmt.Errorf("ship needs a kubectl command, as in:\n%s", strings.SplitN(c.Example, "\n", 2)[0])
		},
	}
	set := c.PersistentFlags()
	s.addTo(set)
	set.BoolVar(&s.options.NoRollback, "no-rollback", false, "Leave a change that goes wrong as it is")
	set.BoolVar(&s.options.ForceConflicts, "force-conflicts", false, "Take over fields that another field manager has applied")
	set.BoolVar(&s.deleteAll, "allow-all", false, "Let a deletion go by --all, or a deletion or drain by an empty selector")
	c.AddCommand(kubectl.Commands("kubedry ship", func(c *cobra.Command, line kubectl.Line) error { return s.ship(c.Context(), line) })...)
	f.completeKubectl(c)
	return c
}

func (f *shipFlags) validate() error {
	switch {
	case f.set.Changed("against"):
		return errors.New("--against is for rehearsals: a real change is rehearsed on a copy of the cluster that it is made in")
	case f.set.Changed("kubernetes-version"):
		return errors.New("--kubernetes-version is for rehearsals: a real change is rehearsed on its cluster's own version")
	case f.options.Settle <= 0 || f.options.Limit <= 0:
		return errors.New("--settle and --watch-limit must be positive")
	}
	return f.rehearsalFlags.validate()
}

func (f *shipFlags) ship(ctx context.Context, line kubectl.Line) error {
	if err := f.validate(); err != nil {
		return err
	}
	if *f.connection.Context == "" {
		return errors.New("ship needs --context: the kubeconfig's current one does not count")
	}
	if line.DeletesAll() && !f.deleteAll {
		return errors.New("--all, or an empty selector, takes everything that there is. If that is meant, add --allow-all")
	}
	line.Namespace = *f.connection.Namespace
	command, err := wake.Unless(ctx, func() (kubectl.Invocation, error) { return line.Load(ctx, f.streams.In) })
	if err != nil {
		return err
	}
	o, err := f.shipOptions()
	if err != nil {
		return err
	}
	o.Manifests, o.Namespace = command.Manifests, line.Namespace
	o.ForceConflicts = o.ForceConflicts || line.ForcesConflicts()
	record, err := ship.Ship(ctx, o, command)
	if err != nil {
		return err
	}
	return f.conclude(record)
}

func (f *rehearsalFlags) undoCommand() *cobra.Command {
	s := &shipFlags{rehearsalFlags: f}
	c := &cobra.Command{
		Use:   "undo ID",
		Short: "Take back a shipped change",
		Long: `Put back what a change altered, and nothing else. The undo is checked, rehearsed, confirmed and watched like any change.
It uses the change's own context unless --context names another for the same cluster.`,
		Example: "  kubedry undo 5f3a9c21", ValidArgsFunction: inTurn(changeIDs),
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("undo needs the ID of one change; kubedry history lists them")
			}
			return s.undo(c.Context(), args[0])
		},
	}
	s.addTo(c.Flags())
	return c
}

func (f *shipFlags) undo(ctx context.Context, id string) error {
	if err := f.validate(); err != nil {
		return err
	}
	past, err := history.At(home()).Open(id)
	if err != nil {
		return err
	}
	defer past.Close()
	*f.connection.Context = cmp.Or(*f.connection.Context, past.Where.Context)
	record, err := ship.Undo(ctx, past, f.shipOptions)
	if err != nil {
		return err
	}
	if record.ID != past.ID {
		return f.conclude(record)
	}
	result := render.Shipment(record)
	if !f.isText() {
		return errors.Join(f.writeFiles(result), f.writeOut(result))
	}
	_, err = fmt.Fprintf(f.streams.Out, "Change %s is %s, and there is nothing to take back.\n", record.ID, render.StateLabel(record.State))
	return errors.Join(f.writeFiles(result), err)
}

func (f *shipFlags) shipOptions() (ship.Options, error) {
	o := f.options
	config, at, err := f.connect()
	if err != nil {
		return o, err
	}
	o.Config, o.Context, o.Server = config, at.Context, at.Server
	o.Store, o.Policy, o.WarningsAsErrors = history.At(home()), f.policy, f.warningsAsErrors
	o.Copy = func(ctx context.Context, namespaces []string) (twin.Options, error) {
		return f.twinOptions(ctx, live.Options{Namespaces: namespaces, Kubelets: true})
	}
	o.Rehearse = func(ctx context.Context, options twin.Options, plan rehearse.Plan) (report.Report, error) {
		outcome, err := f.play(ctx, options, plan)
		return outcome.Report, err
	}
	var saying sync.Mutex
	o.Say = func(text string) {
		saying.Lock()
		defer saying.Unlock()
		fmt.Fprintln(f.streams.ErrOut, textfmt.Printable(credential.MaskText(text)))
	}
	o.Show, o.Confirm = f.show, f.confirm
	// Whoever reads the output may go away, as head does, and the change must still be watched.
	signal.Ignore(syscall.SIGPIPE)
	return o, nil
}

// show writes a part of the text report. Someone who is to confirm it must see it, wherever the report goes.
func (f *shipFlags) show(record report.Shipment, part render.Part) {
	if part == render.DiffPart && !f.wholeDiff {
		part = render.BriefDiffPart
	}
	shown := render.Shipment(record, part)
	if f.isText() {
		_ = f.writeOut(shown) // its end tells if it cannot be written
	}
	if !f.isText() || !f.yes && isTerminal(f.streams.In) && !isTerminal(f.streams.Out) {
		_ = shown.Write(f.streams.ErrOut, render.Text, terminalOf(f.streams.ErrOut))
	}
}

func (f *shipFlags) confirm(ctx context.Context, question string) (string, error) {
	return f.ask(ctx, f.yes, question)
}

// conclude writes how a change ended. Its exit status stands even if that fails.
func (f *shipFlags) conclude(record report.Shipment) error {
	status := map[report.State]int{
		report.Stopped: exitUnsafe, report.RolledBack: exitUnsafe, report.Unsettled: exitUnknown,
		report.NeedsPerson: exitNeedsPerson, report.Unfinished: exitNeedsPerson,
	}[record.State]
	stoppedByRehearsal := record.State == report.Stopped && record.Chain[len(record.Chain)-1].Step == "rehearse"
	if stoppedByRehearsal && (record.Prediction.Verdict == report.Unknown || f.options.AllowUnsafe) {
		status = exitUnknown
	}
	f.exitWith(status)
	// The text's other parts have been shown as they came.
	if err := errors.Join(f.writeFiles(render.Shipment(record)), f.writeOut(render.Shipment(record, render.OutcomePart))); err != nil {
		fmt.Fprintf(f.streams.ErrOut, "kubedry: %v; kubedry history %s has the report\n", err, record.ID)
	}
	return nil
}

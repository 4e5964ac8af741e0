package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship"
	"github.com/kubedry/kubedry/internal/ship/history"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// shipping is what ship and undo have in common. Both write to a real cluster.
type shipping struct {
	con       *console
	source    *sourceFlags
	twin      twinFlags
	horizon   horizonFlag
	whole     wholeFlag
	config    configFlag
	verdict   verdictFlags
	report    reportFlags
	options   ship.Options
	yes       bool
	wholeDiff bool
}

func newShipping(con *console) *shipping { return &shipping{con: con, source: newSourceFlags()} }

func (s *shipping) addTo(c *cobra.Command) {
	s.source.addConnectionTo(c)
	s.twin.addWithoutVersionTo(c)
	s.horizon.addTo(c)
	s.whole.addTo(c)
	s.config.addTo(c)
	s.verdict.addTo(c)
	s.report.addTo(c)
	set := c.PersistentFlags()
	set.BoolVarP(&s.yes, "yes", "y", false, "Do not ask for confirmation")
	set.BoolVar(&s.wholeDiff, "diff", false, "Show the whole diff, however long it is")
	set.BoolVar(&s.options.AllowUnsafe, "allow-unsafe", false,
		"Go ahead even if the rehearsal says unsafe, and accept the errors that it predicted")
	set.BoolVar(&s.options.AllowUnknown, "allow-unknown", false, "Go ahead even if the rehearsal says unknown")
	set.DurationVar(&s.options.Settle, "settle", 30*time.Second,
		"How long the cluster must stay healthy before the change counts as done")
	set.DurationVar(&s.options.WatchLimit, "watch-limit", 30*time.Minute,
		"How long to watch a change that is still in progress")
	explainMissingFlags(c,
		"--against is for rehearsals: a real change is rehearsed on a copy of the cluster that it is made in",
		"against")
	explainMissingFlags(c,
		"--kubernetes-version is for rehearsals: a real change is rehearsed on its cluster's own version",
		"kubernetes-version")
	explainMissingFlags(c, "--ask-webhooks is for rehearsals: a real change always asks them", "ask-webhooks")
}

func (s *shipping) parse(c *cobra.Command) error {
	if s.options.Settle <= 0 || s.options.WatchLimit <= 0 {
		return errors.New("--settle and --watch-limit must be positive")
	}
	return parseGroups(c, &s.report, &s.twin, &s.horizon, &s.verdict, &s.config)
}

type shipCommand struct {
	*shipping
	allowAll bool
}

func newShipCommand(con *console) *cobra.Command {
	s := &shipCommand{shipping: newShipping(con)}
	c := &cobra.Command{
		Use:   "ship --context CONTEXT {KUBECTL-COMMAND | -- helm ARG...}",
		Short: "Make a change for real: check, rehearse, confirm, apply, watch, and roll back if it goes wrong",
		Long: `Rehearse a change, make it in a real cluster, and roll it back if it goes worse than the rehearsal.
--context is required. So is a namespace, for objects that are in one.
After --, it takes Helm's install, upgrade, rollback and uninstall, and runs your own helm.

Exit status: 0 shipped, 1 stopped or rolled back, 2 could not run, 3 unknown or still in progress,
4 the cluster needs your attention.`,
		Example: `  kubedry ship apply -f app.yaml -n shop --context prod
  kubedry ship drain worker-1 worker-2 --ignore-daemonsets --context prod
  kubedry ship --context prod -n shop -- helm upgrade shop ./chart --wait
  kubedry history
  kubedry undo 5f3a9c21`,
		RunE: s.runHelm,
	}
	s.addTo(c)
	set := c.PersistentFlags()
	set.BoolVar(&s.options.NoRollback, "no-rollback", false, "Do not roll back a change that goes wrong")
	set.BoolVar(&s.options.ForceConflicts, "force-conflicts", false,
		"Take over fields that another field manager has applied")
	set.BoolVar(&s.allowAll, "allow-all", false,
		"Allow a deletion with --all, and a deletion or drain with an empty selector")
	c.AddGroup(&cobra.Group{ID: kubectlGroup, Title: "Ship a kubectl command, with kubectl's own flags:"})
	for _, sub := range kubectl.Commands("kubedry ship", s.run) {
		sub.GroupID = kubectlGroup
		s.source.completeKubectlArgs(sub)
		c.AddCommand(sub)
	}
	return c
}

func refuseShipWithoutCommand(c *cobra.Command, args []string) error {
	if len(args) > 0 && program.IsHelm(args[0]) {
		return errors.New("put -- before helm, as in: kubedry ship --context prod -n shop -- helm upgrade shop ./chart")
	}
	if len(args) > 0 {
		return fmt.Errorf("%q is not a kubectl command that can be shipped; see %s --help", args[0], c.CommandPath())
	}
	firstExample, _, _ := strings.Cut(c.Example, "\n")
	return fmt.Errorf("ship needs a kubectl command, as in:\n%s", firstExample)
}

func (s *shipCommand) parseWithContext(c *cobra.Command) error {
	if err := s.parse(c); err != nil {
		return err
	}
	if *s.source.connection.Context == "" {
		return errors.New("ship needs --context: the kubeconfig's current one does not count")
	}
	return nil
}

// runHelm ships the command that follows --.
func (s *shipCommand) runHelm(c *cobra.Command, args []string) error {
	if len(args) == 0 || c.ArgsLenAtDash() != 0 {
		return refuseShipWithoutCommand(c, args)
	}
	if err := s.parseWithContext(c); err != nil {
		return err
	}
	ctx := c.Context()
	command, err := helm.Parse(args, *s.source.connection.Context, s.source.namespace())
	if err != nil {
		return err
	}
	if s.options.NoRollback && command.RollsBackOnFailure() {
		return errors.New("--no-rollback goes against Helm's --rollback-on-failure or --atomic; give only one of them")
	}
	command, err = interruptible(ctx, func() (helm.Command, error) { return command.ReadValues(ctx, s.con.In) })
	if err != nil {
		return err
	}
	options, err := s.shipOptions(ctx)
	if err != nil {
		return err
	}
	options.ForceConflicts = options.ForceConflicts || command.ForcesConflicts()
	record, err := ship.Helm(ctx, options, command)
	if err != nil {
		return err
	}
	s.conclude(record)
	return nil
}

func (s *shipCommand) run(c *cobra.Command, line kubectl.Line) error {
	if err := s.parseWithContext(c); err != nil {
		return err
	}
	if line.DeletesAll() && !s.allowAll {
		return errors.New("--all, or an empty selector, takes everything that there is. " +
			"If that is meant, add --allow-all")
	}
	ctx := c.Context()
	line.Namespace = s.source.namespace()
	command, err := loadKubectlInput(ctx, s.con, line)
	if err != nil {
		return err
	}
	options, err := s.shipOptions(ctx)
	if err != nil {
		return err
	}
	options.ForceConflicts = options.ForceConflicts || line.ForcesConflicts()
	record, err := ship.Ship(ctx, options, command)
	if err != nil {
		return err
	}
	s.conclude(record)
	return nil
}

func (s *shipping) shipOptions(ctx context.Context) (ship.Options, error) {
	options := s.options
	cluster, err := s.source.connection.resolve()
	if err != nil {
		return options, err
	}
	if err := chargeDrill(s.con, cluster.config); err != nil {
		return options, err
	}
	options.Twin, err = s.twin.options(ctx, s.con, s.config.assumptions)
	if err != nil {
		return options, err
	}
	options.Target = ship.Target{
		Config:     cluster.config,
		Context:    cluster.context,
		Server:     cluster.server,
		Namespaces: []string{s.source.namespace(), cmp.Or(cluster.namespace, metav1.NamespaceDefault)},
	}
	options.Horizon = s.horizon.limit
	options.Slicer = s.whole.slicer()
	options.Store = history.At(home())
	options.Policy = s.verdict.policy(s.config.accepted)
	options.WarningsAsErrors = s.source.connection.warningsAsErrors
	options.Terminal = shipTerminal{con: s.con, report: &s.report, yes: s.yes, wholeDiff: s.wholeDiff}
	// The reader of the output may go away, as head does, and the change must still be watched.
	signal.Ignore(syscall.SIGPIPE)
	return options, nil
}

// shipTerminal shows a change on the console while it is shipped. It implements ship.Terminal.
type shipTerminal struct {
	con       *console
	report    *reportFlags
	yes       bool
	wholeDiff bool
}

func (t shipTerminal) Say(line string) { t.con.say(line) }

func (t shipTerminal) SetStatus(line string) { t.con.progressLine().write(textfmt.Printable(line)) }

func (t shipTerminal) Confirm(ctx context.Context, question string) (string, error) {
	return t.con.confirm(ctx, t.yes, question)
}

// Show writes a part of the text report. A user who is asked to confirm must see it, wherever the report goes.
func (t shipTerminal) Show(record report.Shipment, part render.Part) {
	if part == render.DiffPart && !t.wholeDiff {
		part = render.BriefDiffPart
	}
	shown := render.Shipment(record, part)
	if t.report.isText() {
		_ = t.report.writeStdout(t.con, shown) // conclude reports it if standard output cannot be written
	}
	confirmsUnseen := !t.yes && isTerminal(t.con.In) && !isTerminal(t.con.Out)
	if !t.report.isText() || confirmsUnseen {
		_ = shown.Write(t.con.ErrOut, render.Text, terminalOf(t.con.ErrOut))
	}
}

// conclude writes how a change ended, and sets the exit status. That status stands even if the writing fails.
func (s *shipping) conclude(record report.Shipment) {
	s.con.exitStatus = s.exitStatus(record)
	// The other parts of the text report were shown as they came.
	outcome := render.Shipment(record, render.OutcomePart)
	err := errors.Join(s.report.writeFiles(render.Shipment(record)), s.report.writeStdout(s.con, outcome))
	if err != nil {
		fmt.Fprintf(s.con.ErrOut, "kubedry: %v; kubedry history %s has the report\n", err, record.ID)
	}
}

func (s *shipping) exitStatus(record report.Shipment) int {
	switch record.State {
	case report.Stopped:
		byRehearsal := record.Chain[len(record.Chain)-1].Step == ship.StepRehearse
		if byRehearsal && (record.Prediction.Verdict == report.Unknown || s.options.AllowUnsafe) {
			return exitUnknown
		}
		return exitUnsafe
	case report.RolledBack:
		return exitUnsafe
	case report.Unsettled:
		return exitUnknown
	case report.NeedsPerson, report.Unfinished:
		return exitNeedsPerson
	default:
		return exitSafe
	}
}

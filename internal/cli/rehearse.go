package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/rehearse/fix"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

const maxRuns = 1000

// rehearsal is what the commands that rehearse have in common: kubectl's commands, try, what-if and sweep.
type rehearsal struct {
	con         *console
	source      *sourceFlags
	twin        twinFlags
	horizon     horizonFlag
	whole       wholeFlag
	config      configFlag
	verdict     verdictFlags
	report      reportFlags
	runs        int
	askWebhooks bool
	wantsFix    bool
}

func newRehearsal(con *console) *rehearsal {
	return &rehearsal{con: con, source: newSourceFlags(), config: configFlag{search: true}, runs: 1}
}

func (r *rehearsal) addTo(c *cobra.Command) {
	r.source.addTo(c)
	r.twin.addTo(c)
	r.horizon.addTo(c)
	r.whole.addTo(c)
	r.config.addTo(c)
	r.verdict.addTo(c)
	r.report.addTo(c)
}

// addRepeatableTo also adds --runs, for a change that can be made more than once.
func (r *rehearsal) addRepeatableTo(c *cobra.Command) {
	r.addTo(c)
	addSection(c, twinSection, func(set *pflag.FlagSet) {
		set.IntVar(&r.runs, "runs", 1, "Repeat the rehearsal, and say in how many runs each finding appeared")
	})
}

func (r *rehearsal) parse(c *cobra.Command) error {
	if r.runs < 1 || r.runs > maxRuns {
		return fmt.Errorf("--runs is from 1 to %d, not %d", maxRuns, r.runs)
	}
	if err := cmp.Or(r.checkAskFlag(), r.checkFixFlag()); err != nil {
		return err
	}
	return parseGroups(c, &r.report, r.source, &r.twin, &r.horizon, &r.verdict, &r.config)
}

func (r *rehearsal) policy() report.Policy { return r.verdict.policy(r.config.accepted) }

// twinOptions reads the assumptions and the source.
func (r *rehearsal) twinOptions(ctx context.Context, reading live.Options) (twin.Options, error) {
	options, err := r.twin.options(ctx, r.con, r.config.assumptions)
	if err != nil {
		return options, err
	}
	src, err := r.source.read(ctx, r.con, reading)
	if err != nil {
		return options, err
	}
	options.StartFrom(src)
	return options, nil
}

// run rehearses a change, and writes the report.
func (r *rehearsal) run(ctx context.Context, options twin.Options, change rehearse.ChangeSpec) error {
	return r.runWithFiles(ctx, options, change, changeFiles{})
}

// changeFiles ties a change to the files that it is written in. Either function may be nil.
type changeFiles struct {
	// locate points the findings of a report to lines of the files.
	locate func(report.Report)
	// editable returns the files as --find-fix patches them.
	editable func() fix.Files
}

// runWithFiles is run for a change that is written in files.
func (r *rehearsal) runWithFiles(
	ctx context.Context, options twin.Options, change rehearse.ChangeSpec, files changeFiles,
) error {
	progress := r.con.progressLineUnless(r.twin.verbosity != 0 || change.Program != nil)
	options.OnProgress = progress.showTwin
	outcome, err := rehearse.Repeat(ctx, options, r.request(change), r.policy(), r.runs, progress.showBar)
	progress.clear()
	if err != nil {
		return err
	}
	_, _ = io.WriteString(r.con.ErrOut, textfmt.Printable(outcome.Output))
	if err := r.findFix(ctx, options, change, files.editable, &outcome); err != nil {
		return err
	}
	result := outcome.Report
	if files.locate != nil {
		files.locate(result)
	}
	return r.report.publish(r.con, result.Verdict, render.Rehearsal(result))
}

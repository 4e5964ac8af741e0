package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/rehearse/fix"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// addFixFlagTo adds --find-fix, for a command that calls findFix.
func (r *rehearsal) addFixFlagTo(c *cobra.Command) {
	addSection(c, verdictSection, func(set *pflag.FlagSet) {
		set.BoolVar(&r.wantsFix, "find-fix", false,
			"If the change is unsafe, rehearse it with likely fixes, and show the smallest that makes it safe")
	})
}

func (r *rehearsal) checkFixFlag() error {
	if r.wantsFix && r.askWebhooks {
		return errors.New("--find-fix cannot be used with --ask-webhooks, whose answers would not hold for an " +
			"edited change. Find the fix first, and then ask the webhooks about the fixed change")
	}
	return nil
}

// request returns the request for the rehearsal of a change.
func (r *rehearsal) request(change rehearse.ChangeSpec) rehearse.Request {
	return rehearse.Request{Change: change, Horizon: r.horizon.limit, Propose: r.wantsFix, Slicer: r.whole.slicer()}
}

// findFix adds a fix, or what was tried, to the report of outcome. It does nothing unless --find-fix is given and the
// verdict is unsafe. outcome must be that of r.request(change). files is called only then, and may be nil.
func (r *rehearsal) findFix(
	ctx context.Context, options twin.Options, change rehearse.ChangeSpec, files func() fix.Files,
	outcome *rehearse.Outcome,
) error {
	if !r.wantsFix || outcome.Report.Verdict != report.Unsafe {
		return nil
	}
	search := fix.Search{Twin: options, Request: r.request(change), Policy: r.policy(), Runs: r.runs}
	if files != nil {
		search.Files = files()
	}
	line := r.con.progressLineUnless(r.twin.verbosity != 0)
	defer line.clear()
	search.OnProgress = func(done, total int) {
		text := fmt.Sprintf("Looking for a fix: %d of %d candidates rehearsed", done, total)
		if line.width > 0 {
			line.write(bar(int64(done), int64(total)) + " " + text)
		} else {
			r.con.say(text)
		}
	}
	return search.Run(ctx, outcome)
}

package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/report"
)

// verdictFlags says which findings decide the verdict.
type verdictFlags struct {
	failOn string
	allow  []string

	// allowances is set by parse.
	allowances []report.Allowance
}

func (f *verdictFlags) addTo(c *cobra.Command) {
	addSection(c, verdictSection, func(set *pflag.FlagSet) {
		set.StringVar(&f.failOn, "fail-on", string(report.Error),
			"The lowest severity that makes the verdict unsafe: error or warning")
		set.StringSliceVar(&f.allow, "allow", nil,
			"Keep these findings out of the verdict, each as CODE[:NAMESPACE/NAME]")
	})
	completeFlag(c, "fail-on", completeOneOf(report.Error, report.Warning))
	completeFlag(c, "allow", completeOneOf(rules.Codes()...))
}

func (f *verdictFlags) parse(*cobra.Command) error {
	if severity := report.Severity(f.failOn); severity != report.Error && severity != report.Warning {
		return fmt.Errorf("--fail-on is error or warning, not %q", f.failOn)
	}
	for _, text := range f.allow {
		allowance, err := report.ParseAllowance(text, rules.Codes())
		if err != nil {
			return fmt.Errorf("--allow: %w", err)
		}
		f.allowances = append(f.allowances, allowance)
	}
	return nil
}

// policy joins the flags with the findings that the config file accepts.
func (f *verdictFlags) policy(accepted []report.Allowance) report.Policy {
	return report.Policy{FailOn: report.Severity(f.failOn), Allow: slices.Concat(accepted, f.allowances)}
}

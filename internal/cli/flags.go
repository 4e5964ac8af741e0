package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/assume"
	"github.com/kubedry/kubedry/internal/manifest"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/source"
)

// rehearsalFlags is every flag that is not a kubectl command's own.
type rehearsalFlags struct {
	set        *pflag.FlagSet
	connection *genericclioptions.ConfigFlags

	against, assume, report, failOn string
	allow                           []string
	horizon                         time.Duration
	realTime, warningsAsErrors      bool
	verbosity                       int
}

func newRehearsalFlags() *rehearsalFlags {
	return &rehearsalFlags{connection: genericclioptions.NewConfigFlags(false)}
}

func (f *rehearsalFlags) addTo(set *pflag.FlagSet) {
	f.set = set
	// kubectl's global flags all work. Most would only crowd the help.
	f.connection.AddFlags(set)
	set.BoolVar(&f.warningsAsErrors, "warnings-as-errors", false, "Treat the API server's warnings as a refusal")
	set.Bool("match-server-version", false, "Has no effect: kubectl and the twin are of one version")
	set.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "namespace" && flag.Name != "as" })

	set.StringVar(&f.against, "against", "", "Where the twin starts: lab (the built-in cluster), or a manifest file or directory to apply to it")
	set.DurationVar(&f.horizon, "horizon", 0, "How much cluster time to play at most (default 15m, and longer while there is progress)")
	set.StringVar(&f.assume, "assume", "", "A file of assumptions: what the API cannot tell about images and nodes")
	set.StringVar(&f.report, "report", "text", "The report's format: text or json")
	set.StringVar(&f.failOn, "fail-on", string(report.Error), "The least severity that makes a change unsafe: error or warning")
	set.StringSliceVar(&f.allow, "allow", nil, "Findings that do not decide the verdict, as CODE[:NAMESPACE/NAME]")
	set.BoolVar(&f.realTime, "real-time", false, "Run the twin on the wall clock: slow, and the way out if the virtual clock freezes")
	set.Bool("offline", false, "Ask no image registry (also KUBEDRY_OFFLINE=1)")
	set.IntVarP(&f.verbosity, "v", "v", 0, "Show the logs of the twin's Kubernetes components on stderr; higher shows more")
}

func (f *rehearsalFlags) validate() error {
	switch {
	case f.report != "text" && f.report != "json":
		return fmt.Errorf("--report is text or json, not %q", f.report)
	case f.set.Changed("horizon") && f.horizon <= 0:
		return fmt.Errorf("--horizon must be positive, not %s", f.horizon)
	}
	return nil
}

func (f *rehearsalFlags) policy() (report.Policy, error) {
	p := report.Policy{FailOn: report.Severity(f.failOn)}
	if p.FailOn != report.Error && p.FailOn != report.Warning {
		return p, fmt.Errorf("--fail-on is error or warning, not %q", f.failOn)
	}
	for _, text := range f.allow {
		allowance, err := report.ParseAllowance(text)
		if err != nil {
			return p, fmt.Errorf("--allow: %w", err)
		}
		p.Allow = append(p.Allow, allowance)
	}
	return p, nil
}

func (f *rehearsalFlags) assumptions(ctx context.Context) (assume.File, error) {
	if f.assume == "" {
		return assume.File{}, nil
	}
	data, err := (&manifest.Reader{}).Bytes(ctx, f.assume)
	if err != nil {
		return assume.File{}, fmt.Errorf("--assume: %w", err)
	}
	file, err := assume.Parse(data)
	if err != nil {
		return assume.File{}, fmt.Errorf("--assume %s: %w", f.assume, err)
	}
	return file, nil
}

func (f *rehearsalFlags) source(ctx context.Context) (source.Source, error) {
	if f.against == "" {
		return source.Source{}, errors.New("a kubeconfig's cluster cannot be copied, so say where the twin starts: --against lab for the built-in cluster, or --against a manifest file or directory")
	}
	src, err := source.Open(ctx, f.against)
	if err != nil {
		return src, fmt.Errorf("--against: %w", err)
	}
	return src, nil
}

func (f *rehearsalFlags) impersonation() rest.ImpersonationConfig {
	return rest.ImpersonationConfig{UserName: *f.connection.Impersonate, UID: *f.connection.ImpersonateUID, Groups: *f.connection.ImpersonateGroup}
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubedry/kubedry/internal/config"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin/assume"
)

// rehearsalFlags is every flag that is not a kubectl command's own.
type rehearsalFlags struct {
	streams    genericiooptions.IOStreams
	exitWith   func(int)
	set        *pflag.FlagSet
	connection *genericclioptions.ConfigFlags

	against, assume, report, failOn, version string
	config                                   string
	allow, reportFiles                       []string
	horizon                                  time.Duration
	realTime, offline, warningsAsErrors      bool
	verbosity, runs, maxPods                 int

	// These are set by validation.
	policy     report.Policy
	files      []reportFile
	configured assume.Rules
}

func newRehearsalFlags(streams genericiooptions.IOStreams, exitWith func(int)) *rehearsalFlags {
	return &rehearsalFlags{streams: streams, exitWith: exitWith, connection: genericclioptions.NewConfigFlags(false)}
}

func (f *rehearsalFlags) addTo(set *pflag.FlagSet) {
	f.set = set
	// kubectl's global flags all work. Most would only crowd the help.
	f.connection.AddFlags(set)
	set.BoolVar(&f.warningsAsErrors, "warnings-as-errors", false, "Treat the API server's warnings as a refusal")
	set.Bool("match-server-version", false, "Has no effect: kubectl and the twin are of one version")
	set.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace", "as"}, flag.Name)
	})

	set.StringVar(&f.against, "against", "", "Where the twin starts: a snapshot, a dump, lab (the built-in cluster), or manifests to apply to that (default the kubeconfig's cluster)")
	set.StringVar(&f.version, "kubernetes-version", "", "Rehearse on this version, "+release.Range()+" (default the source's)")
	set.DurationVar(&f.horizon, "horizon", 0, "How much cluster time to play at most (default 15m, and longer while there is progress)")
	set.IntVar(&f.maxPods, "max-pods", 0, "How many pods a change may make in the twin (default twice what its nodes hold, and at least 1000)")
	set.StringVar(&f.assume, "assume", "", "A file of assumptions: what the API cannot tell about images and nodes")
	set.StringVar(&f.report, "report", "text", "The format of the report on standard output: "+formatNames())
	set.StringArrayVar(&f.reportFiles, "report-file", nil, "Also write the report to a file, as FORMAT=FILE")
	set.StringVar(&f.config, "config", "", "A file of assumptions and accepted findings; empty for none (default, in a rehearsal, the repository's "+config.Name+")")
	set.StringVar(&f.failOn, "fail-on", string(report.Error), "The least severity that makes a change unsafe: error or warning")
	set.StringSliceVar(&f.allow, "allow", nil, "Findings that do not decide the verdict, as CODE[:NAMESPACE/NAME]")
	set.IntVar(&f.runs, "runs", 1, "Repeat the rehearsal, and say in how many runs each finding came")
	set.BoolVar(&f.realTime, "real-time", false, "Run the twin on the wall clock: slow, and the way out if the virtual clock freezes")
	set.BoolVar(&f.offline, "offline", false, "Ask no image registry (also KUBEDRY_OFFLINE=1)")
	set.IntVarP(&f.verbosity, "v", "v", 0, "Show the logs of the twin's Kubernetes components on stderr; higher shows more")
}

const mostRuns = 1000

// validate is for a command that is not repeated.
func (f *rehearsalFlags) validate() error {
	if f.runs != 1 {
		return errors.New("--runs is for rehearsing a kubectl command or a what-if")
	}
	return f.validateRepeatable()
}

func (f *rehearsalFlags) validateRepeatable() error {
	switch {
	case f.runs < 1 || f.runs > mostRuns:
		return fmt.Errorf("--runs is from 1 to %d, not %d", mostRuns, f.runs)
	case f.set.Changed("horizon") && f.horizon <= 0:
		return fmt.Errorf("--horizon must be positive, not %s", f.horizon)
	case f.set.Changed("max-pods") && (f.maxPods < 1 || f.maxPods > math.MaxInt32):
		return fmt.Errorf("--max-pods is from 1 to %d, not %d", math.MaxInt32, f.maxPods)
	case f.version != "":
		var err error
		if f.version, err = release.Parse(f.version); err != nil {
			return fmt.Errorf("--kubernetes-version: %w", err)
		}
	}
	if err := cmp.Or(f.parseOutputs(), f.parsePolicy()); err != nil {
		return err
	}
	return f.readConfig()
}

func (f *rehearsalFlags) parsePolicy() error {
	p := report.Policy{FailOn: report.Severity(f.failOn)}
	if p.FailOn != report.Error && p.FailOn != report.Warning {
		return fmt.Errorf("--fail-on is error or warning, not %q", f.failOn)
	}
	for _, text := range f.allow {
		allowance, err := report.ParseAllowance(text)
		if err != nil {
			return fmt.Errorf("--allow: %w", err)
		}
		p.Allow = append(p.Allow, allowance)
	}
	f.policy = p
	return nil
}

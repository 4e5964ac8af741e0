// Package cli is the command line: flags in, one call, result out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Exit statuses, after kubectl diff.
const (
	exitSafe        = 0
	exitUnsafe      = 1
	exitCouldNotRun = 2
	exitUnknown     = 3
	exitNeedsPerson = 4
)

var verdictStatus = map[report.Verdict]int{report.Safe: exitSafe, report.Unsafe: exitUnsafe, report.Unknown: exitUnknown}

// Run executes a command line, which starts with the program's name, and returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
	// cobra would adopt the global flags that upstream's servers register, such as --version.
	pflag.CommandLine = pflag.NewFlagSet("", pflag.ContinueOnError)

	status := exitSafe
	root := newRoot(streams, func(s int) { status = s })
	called, args := identityOf(args[0]), args[1:]
	if called.rename(root); called.completer {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(streams.ErrOut, "kubedry:", textfmt.Printable(credential.MaskText(called.reword(err.Error()))))
		return exitCouldNotRun
	}
	return status
}

func newRoot(streams genericiooptions.IOStreams, exitWith func(int)) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubedry",
		Short: "A dry run for Kubernetes that runs the controllers",
		Long: `kubedry makes a kubectl change in a twin of a cluster, fast-forwards, and says what will happen and why.

Exit status: 0 safe, 1 unsafe, 2 could not run, 3 unknown.`,
		Example: `  kubedry drain worker-1 --ignore-daemonsets --context prod
  kubedry try -- helm upgrade shop ./chart --wait
  kubedry apply -f app.yaml --against lab
  kubedry ship apply -f app.yaml -n shop --context prod
  kubedry lab up`,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error { return fmt.Errorf("%w; see %s --help", err, c.CommandPath()) })

	flags := newRehearsalFlags(streams, exitWith)
	flags.addTo(root.PersistentFlags())
	root.PersistentPreRunE = flags.protectInputs
	root.AddGroup(&cobra.Group{ID: "kubectl", Title: "Rehearse a kubectl command, with kubectl's own flags:"})
	for _, c := range kubectl.Commands(root.Name(), func(c *cobra.Command, line kubectl.Line) error {
		return flags.rehearseKubectl(c.Context(), line)
	}) {
		c.GroupID = "kubectl"
		flags.completeKubectl(c)
		root.AddCommand(c)
	}
	root.AddCommand(flags.tryCommand(), flags.snapshotCommand(), flags.whyCommand(), flags.labCommand(), flags.shipCommand(), flags.undoCommand(), flags.historyCommand(),
		flags.whatIfCommand(), flags.drillCommand(), flags.sweepCommand(), flags.reportCommand(), flags.versionCommand())
	flags.completeFlags(root)
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	return root
}

// home returns the directory for what kubedry keeps.
func home() string {
	if dir := os.Getenv("KUBEDRY_HOME"); dir != "" {
		return dir
	}
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return filepath.Join(dir, "kubedry")
	}
	if dir, err := os.UserHomeDir(); err == nil {
		return filepath.Join(dir, ".local", "state", "kubedry")
	}
	return filepath.Join(os.TempDir(), "kubedry")
}

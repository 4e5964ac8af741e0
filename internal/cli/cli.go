package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// The exit statuses follow those of kubectl diff.
const (
	exitSafe        = 0
	exitUnsafe      = 1
	exitCouldNotRun = 2
	exitUnknown     = 3
	exitNeedsPerson = 4
)

var verdictStatus = map[report.Verdict]int{
	report.Safe:    exitSafe,
	report.Unsafe:  exitUnsafe,
	report.Unknown: exitUnknown,
}

// Run executes a command line, which starts with the program's name, and returns its exit status.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
	slog.SetDefault(slog.New(slog.DiscardHandler)) // Helm logs there, and its warnings quote a chart's values
	// cobra would adopt the global flags that upstream's servers register, such as the --version of
	// k8s.io/component-base/version/verflag/verflag.go.
	pflag.CommandLine = pflag.NewFlagSet("", pflag.ContinueOnError)

	con := &console{IOStreams: streams}
	root := newRoot(con)
	calledAs, args := programNameOf(args[0]), args[1:]
	calledAs.rewordHelp(root)
	if calledAs.completer {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return con.exitStatus
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	message := credential.MaskText(calledAs.reword(err.Error()))
	fmt.Fprintln(streams.ErrOut, "kubedry:", textfmt.Printable(message))
	return exitCouldNotRun
}

func newRoot(con *console) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubedry",
		Short: "A dry run for Kubernetes that runs the controllers",
		Long: `kubedry makes a kubectl change in a twin of a cluster, fast-forwards, and says what will happen and why.

Exit status: 0 safe, 1 unsafe, 2 could not run, 3 unknown.`,
		Example: `  kubedry drain worker-1 --ignore-daemonsets --context prod
  kubedry try -- helm upgrade shop ./chart --wait
  kubedry apply -f app.yaml --against lab
  kubedry plan clusters/prod --base origin/main --against prod.snapshot
  kubedry ship apply -f app.yaml -n shop --context prod
  kubedry lab up`,
		PersistentPreRunE: applyKubercDefaults,
		SilenceErrors:     true,
		SilenceUsage:      true,
	}
	root.SetIn(con.In)
	root.SetOut(con.Out)
	root.SetErr(con.ErrOut)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetUsageFunc(writeUsage)

	root.AddGroup(&cobra.Group{ID: kubectlGroup, Title: "Rehearse a kubectl command, with kubectl's own flags:"})
	root.AddCommand(newKubectlCommands(con, root.Name())...)
	root.AddCommand(
		newPlanCommand(con),
		newTryCommand(con),
		newWhatIfCommand(con),
		newSweepCommand(con),
		newReportCommand(con),
		newSnapshotCommand(con),
		newWhyCommand(con),
		newLabCommand(con),
		newShipCommand(con),
		newUndoCommand(con),
		newHistoryCommand(con),
		newDrillCommand(con),
		newStandInsCommand(con),
		newVersionCommand(con),
	)
	addHelpAndCompletion(root)
	acceptBeforeSubcommand(root, newRehearsal(con).addRepeatableTo)
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	return root
}

// addHelpAndCompletion adds cobra's own two commands, and gives them examples.
func addHelpAndCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, c := range root.Commands() {
		switch c.Name() {
		case "help":
			c.Example = "  kubedry help lab up"
			acceptGlobalFlags(c)
		case "completion":
			c.Example = "  source <(kubedry completion bash)"
			for _, shell := range c.Commands() {
				shell.Example = "  kubedry completion " + shell.Name()
			}
			acceptGlobalFlags(c)
		}
	}
}

// showHelp is the RunE of a command that only has subcommands.
func showHelp(c *cobra.Command, _ []string) error { return c.Help() }

// home returns the directory in which kubedry keeps its state.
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

// interruptible returns the result of work, or the context's error if the context ends first.
// It is for work that cannot be stopped, such as reading a pipe. That work goes on until the process exits.
func interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := work()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

package kubectl

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubedry/kubedry/internal/capture"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/wake"
)

// Run is a command that has been started.
type Run struct {
	invocation     Invocation
	recorder       *change.Recorder
	names          *strings.Replacer
	stdout, stderr capture.Buffer
	done           chan struct{}
	failure        string // set before done is closed
}

// exit is how kubectl's fatal errors leave its goroutine instead of the process.
type exit struct{ message string }

var catchExits = sync.OnceFunc(func() {
	cmdutil.BehaviorOnFatal(func(message string, _ int) { panic(exit{message}) })
})

// Start runs inv against the cluster of config. Its input is written below dir.
func Start(inv Invocation, config *rest.Config, dir string) (*Run, error) {
	catchExits()
	args, names, err := inv.arguments(dir)
	if err != nil {
		return nil, err
	}
	r := &Run{invocation: inv, names: names, done: make(chan struct{})}
	if r.recorder, err = change.NewRecorder(config); err != nil {
		return nil, err
	}
	r.hideInput()
	warnings := rest.NewWarningWriter(&r.stderr, rest.WarningWriterOptions{Deduplicate: true})
	config = rest.CopyConfig(config)
	config.Transport, config.Impersonate, config.WarningHandler = r.recorder, inv.As, warnings
	config.UserAgent, config.ContentType = kube.KubectlAgent, runtime.ContentTypeJSON
	cluster, err := newGetter(config, inv.Namespace, inv.DefaultNamespace)
	if err != nil {
		return nil, err
	}

	root := &cobra.Command{Use: "kubectl", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(changingCommands(cluster, genericiooptions.IOStreams{In: bytes.NewReader(inv.Stdin), Out: &r.stdout, ErrOut: &r.stderr})...)
	root.SetArgs(args)
	root.SetOut(&r.stderr)
	go func() {
		defer close(r.done)
		r.failure = execute(root)
		if n := warnings.WarningCount(); r.failure == "" && n > 0 && inv.WarningsAsErrors {
			r.failure = fmt.Sprintf("error: --warnings-as-errors is set, and the server sent %d", n)
		}
	}()
	return r, nil
}

func execute(root *cobra.Command) (failure string) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case exit:
			failure = cmp.Or(strings.TrimSpace(p.message), "error: kubectl failed")
		default:
			panic(p)
		}
	}()
	cmdutil.CheckErr(root.Execute())
	return ""
}

// Done is closed when the command has ended.
func (r *Run) Done() <-chan struct{} { return r.done }

// Running reports whether the command has yet to end.
func (r *Run) Running() bool { return wake.Pending(r.done) }

// Record returns what the command has asked for so far. It holds no Secret's value.
func (r *Run) Record() change.Record {
	clean := r.cleaner()
	running := r.Running()
	record := change.NewRecord(r.invocation.Intent(), r.recorder.Requests(clean)...)
	record.Running = running
	if !record.Running {
		record.Failure = clean(r.failure)
	}
	return record
}

// Abandon cuts a command off from the cluster.
func (r *Run) Abandon() { r.recorder.Close() }

// Removed reports whether the command has deleted or evicted anything.
func (r *Run) Removed() bool { return r.recorder.Removed() }

// Display returns the line as typed, with its credentials masked.
func (r *Run) Display() string { return r.recorder.ValueMasker()(r.invocation.Display) }

// Output returns what the command printed, with each line once and no credential.
func (r *Run) Output() string {
	stdout := r.stdout.String()
	if format := r.invocation.value("output"); r.touchesSecrets() && (format != "" && format != "name" || r.invocation.isSet("resolve")) {
		stdout = "(output withheld: it may show a Secret's value)\n"
	}
	if r.invocation.verb() == "drain" { // it retries every five seconds
		stdout = eachOnce(stdout)
	} else if stdout != "" {
		stdout = strings.TrimSuffix(stdout, "\n") + "\n"
	}
	return credential.MaskText(r.recorder.ValueMasker()(stdout)) + r.Complaints()
}

// Complaints returns the part of that which went to standard error.
func (r *Run) Complaints() string {
	return eachOnce(r.Clean(r.stderr.String()) + "\n" + credential.MaskText(r.Record().Failure))
}

// Clean makes a message about the command fit to show.
func (r *Run) Clean(message string) string { return credential.MaskText(r.cleaner()(message)) }

func eachOnce(text string) string {
	var out strings.Builder
	seen := sets.New("")
	for line := range strings.SplitSeq(text, "\n") {
		if !seen.Has(line) {
			seen.Insert(line)
			out.WriteString(line + "\n")
		}
	}
	return out.String()
}

// unknownKind matches how kubectl refuses a kind that discovery does not list.
var unknownKind = regexp.MustCompile(`resource mapping not found|doesn't have a resource type|no matches for kind`)

// UsageError returns the command's failure if it was in the line or its input:
// kubectl gave up without any word from the cluster.
func (r *Run) UsageError() error {
	record := r.Record()
	if record.Failure == "" || len(record.Requests()) > 0 || unknownKind.MatchString(record.Failure) {
		return nil
	}
	return errors.New(strings.ReplaceAll(strings.TrimPrefix(record.Failure, "error: "), "See 'kubectl ", "See 'kubedry "))
}

package kubectl

import (
	"bytes"
	"cmp"
	"context"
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
)

// Run is a command that has been started.
type Run struct {
	*change.Task
	invocation     Invocation
	recorder       *change.Recorder
	names          *strings.Replacer
	stdout, stderr capture.Buffer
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
	r := &Run{invocation: inv, names: names}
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
	// kubectl's commands take no context. Abandon stops one by refusing its requests.
	r.Task = change.Go(context.Background(), func(context.Context) error {
		if failure := execute(root); failure != "" {
			return errors.New(failure)
		}
		if count := warnings.WarningCount(); count > 0 && inv.WarningsAsErrors {
			return fmt.Errorf("error: --warnings-as-errors is set, and the server sent %d", count)
		}
		return nil
	})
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

// Record returns what the command has asked for so far. It holds no Secret's value.
func (r *Run) Record() change.Record {
	running := r.Running()
	clean := r.masker()
	record := change.NewRecord(r.invocation.Intent(), r.recorder.Requests(clean)...)
	record.Running = running
	if err := r.Err(); !running && err != nil {
		record.Failure = clean(err.Error())
	}
	return record
}

// Abandon cuts a command off from the cluster.
func (r *Run) Abandon() { r.recorder.Close() }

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
	return credential.MaskText(r.recorder.ValueMasker()(stdout)) + r.ErrorOutput()
}

// ErrorOutput returns the part of that which went to standard error.
func (r *Run) ErrorOutput() string {
	return eachOnce(r.MaskMessage(r.stderr.String()) + "\n" + credential.MaskText(r.Record().Failure))
}

// Clean makes a message about the command fit to show.
func (r *Run) MaskMessage(message string) string { return credential.MaskText(r.masker()(message)) }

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

package kubectl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/inprocess"
)

// Run is a kubectl command that has been started.
type Run struct {
	*change.Task
	invocation Invocation
	recorder   *change.Recorder
	// fileNames replaces the paths of the copies of input files with the names that the user gave.
	fileNames      *strings.Replacer
	stdout, stderr lockedBuffer
}

// Start begins inv against the cluster of config, and returns at once. It writes the input files below dir.
func Start(inv Invocation, config *rest.Config, dir string) (*Run, error) {
	return start(inv, config, dir, newFactory)
}

func start(
	inv Invocation, config *rest.Config, dir string, factoryOf func(genericclioptions.RESTClientGetter) cmdutil.Factory,
) (*Run, error) {
	args, fileNames, err := inv.arguments(dir)
	if err != nil {
		return nil, err
	}
	recorder, err := change.NewRecorder(config)
	if err != nil {
		return nil, err
	}
	r := &Run{invocation: inv, recorder: recorder, fileNames: fileNames}
	r.hideInput()

	warnings := rest.NewWarningWriter(&r.stderr, rest.WarningWriterOptions{Deduplicate: true})
	config = rest.CopyConfig(config)
	config.Transport = recorder
	config.Impersonate = inv.As
	config.WarningHandler = warnings
	config.UserAgent = kube.KubectlAgent
	config.ContentType = runtime.ContentTypeJSON
	getter, err := inprocess.NewClientGetter(config, inv.Namespace, inv.DefaultNamespace)
	if err != nil {
		return nil, err
	}

	streams := genericiooptions.IOStreams{In: bytes.NewReader(inv.Stdin), Out: &r.stdout, ErrOut: &r.stderr}
	root := &cobra.Command{Use: "kubectl", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(changingCommands(factoryOf(getter), streams)...)
	root.SetArgs(args)
	root.SetOut(&r.stderr)
	// kubectl's commands take no context. Abandon stops one by refusing its requests.
	r.Task = change.Go(context.Background(), func(context.Context) error {
		if err := execute(root); err != nil {
			return err
		}
		if count := warnings.WarningCount(); count > 0 && inv.WarningsAsErrors {
			return fmt.Errorf("error: --warnings-as-errors is set, and the server sent %d", count)
		}
		return nil
	})
	return r, nil
}

// execute runs kubectl. The error has the message with which kubectl would have exited.
func execute(root *cobra.Command) error {
	exit := inprocess.Run(root.Execute)
	if exit.Status == 0 {
		return nil
	}
	return errors.New(cmp.Or(strings.TrimSpace(exit.Message), "error: kubectl failed"))
}

// Record returns what the command has asked for so far. It holds no Secret's value.
func (r *Run) Record() change.Record {
	running := r.Running()
	mask := r.masker()
	record := change.NewRecord(r.invocation.Intent(), r.recorder.Requests(mask)...)
	record.Running = running
	if err := r.Err(); !running && err != nil {
		record.Failure = mask(err.Error())
	}
	return record
}

// Abandon cuts the command off from the cluster.
func (r *Run) Abandon() { r.recorder.Close() }

// unknownKind matches how kubectl refuses a kind that discovery does not list.
var unknownKind = regexp.MustCompile(`resource mapping not found|doesn't have a resource type|no matches for kind`)

// UsageError returns the command's failure if the mistake is in the line or its input, and otherwise nil.
// That is so if kubectl gave up before it had made any request, for another reason than an unknown kind.
func (r *Run) UsageError() error {
	record := r.Record()
	if record.Failure == "" || len(record.Requests()) > 0 || unknownKind.MatchString(record.Failure) {
		return nil
	}
	message := strings.TrimPrefix(record.Failure, "error: ")
	return errors.New(strings.ReplaceAll(message, "See 'kubectl ", "See 'kubedry "))
}

package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// A program's own timeouts run on the wall clock, and may be hours. So it is stopped once it has waited this long
// for a cluster that is at rest. That is soon if something there is stuck, since waiting can then show nothing more.
const (
	patienceWhenStuck = 7 * time.Second
	patienceAtRest    = 30 * time.Second
)

// helmLastLook is the wall-clock time that Helm gets to see that the cluster is ready, once its timeout has passed
// in cluster time. Helm 3 looks every two seconds.
const helmLastLook = 3 * time.Second

const (
	// failureLines is how many of the last lines of a program's error output explain its failure.
	failureLines = 4
	// exitPollInterval is how often Wait looks whether the program has ended.
	exitPollInterval = time.Second
)

// Command is what the twin's process is told of a Program.
type Command struct {
	// Args has the program's name and its arguments.
	Args []string
	// Undoes is set if the program takes back an earlier change.
	Undoes bool `json:",omitempty"`
	// Repeatable is set if a second run in a new twin would do the same, and nothing outside that twin.
	// Namespaces then has those that the program is expected to write in.
	Repeatable bool     `json:"-"`
	Namespaces []string `json:"-"`
}

// Cluster is what a program's change needs of a twin.
type Cluster interface {
	twin.Programs
	// Config returns the administrator's client configuration.
	Config() *rest.Config
}

// NewChange returns the change that has the user's process run its Program, and records that program's requests.
func NewChange(command Command, cluster Cluster) (change.Change, error) {
	if len(command.Args) == 0 {
		return nil, errors.New("the program has no name")
	}
	return programChange{command, cluster}, nil
}

type programChange struct {
	Command
	cluster Cluster
}

// Intent returns what the program is asked to do.
func (c Command) Intent() change.Intent {
	name := filepath.Base(c.Args[0])
	return change.Intent{Name: name, Command: name, Removal: change.RemovalAsked, Program: true, Undoes: c.Undoes}
}

func (c programChange) Intents() []change.Intent { return []change.Intent{c.Intent()} }

func (c programChange) Start(ctx context.Context) (change.Run, error) {
	recorder, err := change.NewRecorder(c.cluster.Config())
	if err != nil {
		return nil, err
	}
	recorder.OnHide = c.cluster.MaskInProgramOutput
	recorder.Hide(credential.DistinctiveIn(c.Args)...)
	// The program can get at these values without asking for a Secret, as with kubectl exec.
	values, err := secretValues(ctx, c.cluster.Config())
	if err != nil {
		return nil, err
	}
	recorder.Hide(values...)
	helm := &helmWait{next: recorder, timeout: helmTimeout(c.Args)}
	process, err := c.cluster.StartProgram(ctx, helm)
	if err != nil {
		return nil, err
	}
	return &run{Command: c.Command, recorder: recorder, helm: helm, process: process}, nil
}

// secretValues returns the values of a cluster's Secrets, except for placeholders and Helm's releases.
func secretValues(ctx context.Context, config *rest.Config) ([]string, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	notReleases := metav1.ListOptions{FieldSelector: "type!=" + string(snapshot.HelmRelease)}
	secrets, err := client.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, notReleases)
	if err != nil {
		return nil, err
	}
	var values []string
	for _, secret := range secrets.Items {
		for key, value := range secret.Data {
			if !snapshot.IsPlaceholder(key, value) {
				values = append(values, string(value))
			}
		}
	}
	return values, nil
}

// run is a program that has been started, as the twin's process sees it.
type run struct {
	Command
	process  twin.RunningProgram
	recorder *change.Recorder
	helm     *helmWait
	// ended is the cluster time of the first Poll that found the program ended.
	ended atomic.Pointer[time.Time]

	// polledWrites is the program's count of writes at the last Poll.
	polledWrites int
	// restedAfter is the wall-clock time from the program's last write until the cluster came to rest.
	// It is zero while the cluster or the program is active.
	restedAfter time.Duration
	// overdueAfter is the wall-clock time from that write until Helm's timeout passed, or zero.
	overdueAfter time.Duration
}

func (r *run) running() bool { return r.process.Exit() == nil }

func (r *run) Wait(ctx context.Context) error {
	for r.running() {
		if err := change.Sleep(ctx, exitPollInterval); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) Poll() change.Activity {
	writes := r.process.Activity().Writes
	activity := change.Activity{
		OnWallClock: r.running(),
		Busy:        writes != r.polledWrites,
		Removed:     r.recorder.Removed(),
	}
	r.polledWrites = writes
	if !activity.OnWallClock {
		r.ended.CompareAndSwap(nil, new(time.Now()))
	}
	return activity
}

// KeepWaiting lets the twin's clock run fast while the cluster has work to do. It returns false once the program has
// ended, or has waited in vain for a cluster that is at rest. Helm is not stopped then: its wait times out.
func (r *run) KeepWaiting(cluster change.ClusterState) bool {
	running := r.running()
	activity := r.process.Activity()
	atRest := cluster.AtRest && activity.Writes == r.polledWrites
	helmWaits, overdue := r.helm.state()
	stuck := cluster.Stuck || r.recorder.RefusedEviction() || helmWaits && cluster.TaskStuck
	waitedInVain := r.hasWaitedInVain(activity, atRest, stuck)
	if !running || !activity.Waiting || !helmWaits {
		r.overdueAfter = 0
		r.process.SetFastForward(!atRest)
		return running && !waitedInVain || !atRest
	}

	// The clock runs on to Helm's timeout, and keeps to the wall clock from there.
	r.process.SetFastForward(!overdue && (!atRest || waitedInVain))
	if overdue {
		r.overdueAfter = cmp.Or(r.overdueAfter, activity.SinceWrite)
	}
	hadLastLook := overdue && activity.SinceWrite-r.overdueAfter >= helmLastLook
	if hadLastLook || waitedInVain && (overdue || r.helm.timeout == 0) {
		cluster.BeforeTimeout()
		r.helm.timeOut()
		r.restedAfter = 0
	}
	return true
}

// hasWaitedInVain reports whether the program has waited so long for a cluster at rest that it will wait for ever.
func (r *run) hasWaitedInVain(activity twin.ProgramActivity, atRest, stuck bool) bool {
	if !atRest || !activity.Waiting {
		r.restedAfter = 0
		return false
	}
	r.restedAfter = cmp.Or(r.restedAfter, activity.SinceWrite)
	patience := patienceAtRest
	if stuck {
		patience = patienceWhenStuck
	}
	return activity.SinceWrite-r.restedAfter >= patience
}

func (r *run) Abandon() { r.process.Stop() }

func (r *run) Record() change.Record {
	record := r.RecordOf(r.recorder, r.process.Exit())
	if ended := r.ended.Load(); ended != nil {
		record.Ended = *ended
	}
	return record
}

// RecordOf returns the record of a run of the program, whose requests went through recorder.
// exit is nil while the program runs.
func (c Command) RecordOf(recorder *change.Recorder, exit *twin.ProgramExit) change.Record {
	mask := recorder.MessageMasker()
	requests := kube.Filter(recorder.Requests(mask), func(q change.Request) bool { return !isHelmBookkeeping(q) })
	record := change.NewRecord(c.Intent(), requests...)
	record.Running = exit == nil
	if exit != nil && exit.Status != "" {
		record.Failure = describeFailure(exit.Status, mask(exit.Errors))
	}
	return record
}

// isHelmBookkeeping reports whether a request is one by which Helm keeps its own record of a release.
func isHelmBookkeeping(q change.Request) bool { return IsHelmRecord(q.Object) && q.Refusal == nil }

// describeFailure returns an exit status with the last lines of the program's error output.
func describeFailure(status, errorOutput string) string {
	errorOutput = strings.TrimSpace(errorOutput)
	if errorOutput == "" {
		return status
	}
	lines := strings.Split(errorOutput, "\n")
	return status + ": " + strings.Join(lines[max(0, len(lines)-failureLines):], "\n")
}

// Result has no Output, since that was shown as it came.
// Its Command masks the arguments' credentials, and whatever ended up in a Secret.
func (r *run) Result() change.Result {
	words := textfmt.Each(credential.MaskArguments(r.Args), r.recorder.ValueMasker())
	return change.Result{
		Command: "try -- " + strings.Join(textfmt.Each(words, textfmt.ShellWord), " "),
		Err:     r.checkUsedTwin(),
	}
}

// checkUsedTwin returns an error if the program has sent the twin no request.
func (r *run) checkUsedTwin() error {
	if r.process.Activity().Requests > 0 {
		return nil
	}
	how := "had not ended"
	if exit := r.process.Exit(); exit != nil {
		how = "ended with " + cmp.Or(exit.Status, "exit status 0")
	}
	return fmt.Errorf("%s %s, and the twin saw no request from it, so nothing was rehearsed. "+
		"If it ignores KUBECONFIG it may have reached a real cluster", r.Args[0], how)
}

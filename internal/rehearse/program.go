package rehearse

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// A program's own timeouts run on the wall clock, and may be hours. It is
// stopped once it has waited this long for a cluster that is at rest: soon if
// something there is stuck, which is all the answer there is.
const (
	waitOnStuck = 7 * time.Second
	waitOnCalm  = 30 * time.Second
)

// programRun is the user's program, as the twin sees it.
type programRun struct {
	args     []string
	program  twin.RunningProgram
	recorder *change.Recorder
	writes   int
	// restedAt is how long after its last write the cluster came to rest; zero if it has not.
	restedAt time.Duration
	ended    time.Time
}

func (s *stage) startProgram(ctx context.Context, args []string) (*programRun, error) {
	recorder, err := change.NewRecorder(s.Config())
	if err != nil {
		return nil, err
	}
	recorder.OnHide = s.MaskInProgramOutput
	recorder.Hide(credential.DistinctiveIn(args)...)
	// The program can get at these without asking for a Secret, as with kubectl exec.
	secrets, err := s.client.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "type!=" + string(snapshot.HelmRelease)})
	if err != nil {
		return nil, err
	}
	var values []string
	for _, secret := range secrets.Items {
		for key, value := range secret.Data {
			if !bytes.Equal(value, snapshot.Placeholder(key)) {
				values = append(values, string(value))
			}
		}
	}
	recorder.Hide(values...)
	program, err := s.StartProgram(ctx, recorder)
	if err != nil {
		return nil, err
	}
	return &programRun{args: args, recorder: recorder, program: program}, nil
}

// stir tells progress of writes that it has not been told of.
func (p *programRun) stir(progress *diagnose.Progress) {
	if writes := p.program.Activity().Writes; writes != p.writes {
		p.writes = writes
		progress.Stir()
	}
	if p.ended.IsZero() && !p.Running() {
		p.ended = time.Now()
	}
}

// over paces the clock, and reports whether there is nothing more to wait for.
func (p *programRun) over(c *diagnose.Case, rested bool) bool {
	running, activity := p.Running(), p.program.Activity()
	rested = rested && activity.Writes == p.writes
	p.program.SetFastForward(!rested)
	if !running || !rested || !activity.Waiting {
		p.restedAt = 0
		return rested && !running
	}
	p.restedAt = cmp.Or(p.restedAt, activity.SinceWrite)
	patience := waitOnCalm
	if c.Progress.Stuck() || p.recorder.RefusedEviction() {
		patience = waitOnStuck
	}
	return activity.SinceWrite-p.restedAt >= patience
}

func (p *programRun) Running() bool  { return p.program.Exit() == nil }
func (p *programRun) Removed() bool  { return p.recorder.Removed() }
func (p *programRun) Abandon()       { p.program.Stop() }
func (p *programRun) Output() string { return "" } // it was shown as it came

func (p *programRun) UsageError() error {
	if p.program.Activity().Requests > 0 {
		return nil
	}
	how := "had not ended"
	if exit := p.program.Exit(); exit != nil {
		how = "ended with " + cmp.Or(exit.Status, "exit status 0")
	}
	return fmt.Errorf("%s %s, and the twin saw no request from it, so nothing was rehearsed. If it ignores KUBECONFIG it may have reached a real cluster", p.args[0], how)
}

// failureLines is how much of its error output explains a failure.
const failureLines = 4

func (p *programRun) Record() change.Record {
	clean := p.recorder.Cleaner()
	name := filepath.Base(p.args[0])
	status := change.Status{Running: p.Running(), Ended: p.ended}
	requests := slices.DeleteFunc(p.recorder.Requests(clean), func(q change.Request) bool {
		return q.Object.Is(kube.KindSecret) && strings.HasPrefix(q.Object.Name, "sh.helm.release.") && q.Refusal == nil // Helm's own books
	})
	record := change.NewRecord(change.Intent{Name: name, Command: name, Removal: change.RemovalAsked, Program: true}, requests...)
	record.Status = status
	if exit := p.program.Exit(); exit != nil && exit.Status != "" {
		lines := strings.Split(strings.TrimSpace(clean(exit.Errors)), "\n")
		record.Failure = strings.TrimSuffix(exit.Status+": "+strings.Join(lines[max(0, len(lines)-failureLines):], "\n"), ": ")
	}
	return record
}

// Display masks the arguments' credentials, and whatever ended up in a Secret.
func (p *programRun) Display() string {
	words := textfmt.Each(credential.MaskArguments(p.args), p.recorder.ValueMasker())
	return "try -- " + strings.Join(textfmt.Each(words, textfmt.ShellWord), " ")
}

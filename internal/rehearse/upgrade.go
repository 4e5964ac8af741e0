package rehearse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/report"
)

// Upgrade cordons, drains, reboots and uncordons nodes, a batch at a time. It stops at a drain that does not finish.
type Upgrade struct {
	Batches [][]string
	// Command is what to call it.
	Command string
}

// DrainOf returns the command with which a sweep drains nodes. Nobody can drain a real node without the first flag, and
// the second only turns a refusal into a warning.
func DrainOf(nodes ...string) kubectl.Invocation {
	line := kubectl.Line{Path: []string{"drain"}, Args: nodes, Flags: []kubectl.Flag{{Name: "ignore-daemonsets", Value: "true"}, {Name: "delete-emptydir-data", Value: "true"}}}
	return kubectl.Invocation{Line: line, Display: line.Display(false)}
}

type upgradeRun struct {
	Upgrade
	stage  *stage
	cancel context.CancelFunc

	mu    sync.Mutex
	runs  []*kubectl.Run
	turns []report.Turn
	// halted has the nodes that have been rebooted, and rebooting is set until the latest are ready again.
	halted           []string
	rebooting, ended bool
	err              error
}

func (s *stage) startUpgrade(ctx context.Context, u Upgrade) *upgradeRun {
	r := &upgradeRun{Upgrade: u, stage: s}
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		err := r.perform(ctx)
		r.with(func() { r.ended, r.err = true, err })
	}()
	return r
}

func (r *upgradeRun) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *upgradeRun) perform(ctx context.Context) error {
	start := time.Now()
	for i, batch := range r.Batches {
		began := time.Now()
		r.with(func() { r.turns = append(r.turns, report.Turn{Nodes: batch, At: report.Duration(began.Sub(start))}) })
		if ok, err := r.kubectl(ctx, DrainOf(batch...)); !ok {
			return err
		}
		r.with(func() { r.halted, r.rebooting = append(r.halted, batch...), true })
		var boots sync.WaitGroup
		for _, node := range batch {
			if machine, err := r.stage.Machine(node); err == nil {
				boots.Go(machine.Reboot)
			}
		}
		boots.Wait()
		err := wait.PollUntilContextTimeout(ctx, 2*time.Second, diagnose.DefaultDeadline, false, func(context.Context) (bool, error) {
			state := r.stage.observer.State()
			return !slices.ContainsFunc(batch, func(name string) bool { return !isReady(state.Node(name)) }), nil
		})
		if r.with(func() { r.rebooting = false }); err != nil {
			return fmt.Errorf("%s did not come back from the reboot", strings.Join(batch, ", "))
		}
		if ok, err := r.kubectl(ctx, kubectl.Invocation{Line: kubectl.Line{Path: []string{"uncordon"}, Args: batch}}); !ok {
			return err
		}
		r.with(func() { r.turns[i].Done, r.turns[i].Took = true, report.Duration(time.Since(began)) })
	}
	return nil
}

// kubectl reports whether a command succeeded. If it failed, the record says how.
func (r *upgradeRun) kubectl(ctx context.Context, command kubectl.Invocation) (bool, error) {
	run, err := kubectl.Start(command, r.stage.Config(), r.stage.Dir())
	if err != nil {
		return false, err
	}
	defer run.Abandon()
	r.with(func() { r.runs = append(r.runs, run) })
	select {
	case <-run.Done():
		return run.Record().Failure == "", nil
	case <-ctx.Done():
		return false, nil
	}
}

func (r *upgradeRun) running() (running bool) {
	r.with(func() { running = !r.ended })
	return running
}

// busy reports whether it is at work that no workload shows.
func (r *upgradeRun) busy() (busy bool) {
	r.with(func() { busy = r.rebooting })
	return busy
}

// Turns returns the batches that were begun.
func (r *upgradeRun) Turns() (turns []report.Turn) {
	r.with(func() { turns = slices.Clone(r.turns) })
	return turns
}

func (r *upgradeRun) Record() change.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	intent := DrainOf().Intent()
	intent.Reboots = slices.Clone(r.halted)
	status := change.Status{Running: !r.ended}
	var requests []change.Request
	for _, run := range r.runs {
		part := run.Record()
		requests, status.Failure = append(requests, part.Requests()...), part.Failure
	}
	record := change.NewRecord(intent, requests...)
	record.Status = status
	if r.err != nil {
		record.Failure = r.err.Error()
	}
	return record
}

func (r *upgradeRun) Display() string { return r.Command }
func (r *upgradeRun) Abandon()        { r.cancel() }
func (*upgradeRun) UsageError() error { return nil }
func (*upgradeRun) Removed() bool     { return true }
func (*upgradeRun) Output() string    { return "" }

func isReady(node *corev1.Node) bool { return node != nil && nodeutil.IsNodeReady(node) }

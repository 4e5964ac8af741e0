package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// settleTime lets a script that is soon over end before its container is ever shown as running.
const settleTime = 100 * time.Millisecond

// launch sets c's new run going: its command in the simulated shell if that can be done, and otherwise a stand-in.
func (w *worker) launch(ctx context.Context, c *container) {
	r := c.run
	w.openConsole(c)
	job, ok := w.scriptOf(c)
	if !ok {
		w.scheduleExit(r, r.started)
		w.installCNI(c)
		w.standIn(c)
		return
	}
	r.shell.simulated.Store(true)
	script := r.shell.Start(r.ctx, job)
	r.script = script
	w.enforceMemoryLimit(r)
	go func() {
		status, err := script.Wait()
		if why, ok := errors.AsType[shell.NotSimulatedError](err); ok {
			w.enqueue(func() { w.fallBack(c, r, why) })
		} else {
			w.exit(r, int32(status))
		}
	}()
	sleep(ctx, settleTime)
	if w.readInbox(); r.script != nil {
		w.kubelet.fleet.Assumed.Note("These containers do what their scripts did in a simulated shell, which has none of their images' files or variables", w.describe(c))
	}
	if due(r.ends) {
		w.handleExit(c)
	}
}

func (w *worker) describe(c *container) string {
	return fmt.Sprintf("%s container %s", w.kubelet.fleet.jobs.Lineage(w.pod), c.spec.Name)
}

// commandOf returns what c runs, as its spec has it, or nothing if only its image knows.
func commandOf(c *corev1.Container, lab bool) []string {
	switch {
	case len(c.Command) > 0:
		return slices.Concat(c.Command, c.Args)
	case len(c.Args) == 0 && lab && c.Stdin:
		return []string{"sh"}
	// Arguments go to the image's entry point, if it has one. Only some are unmistakably a command of their own.
	case len(c.Args) > 0 && (lab || shell.IsShell(c.Args[0]) || c.Args[0] == "sleep"):
		return c.Args
	}
	return nil
}

// scriptOf returns c's command as a job, unless something else has the say about c.
func (w *worker) scriptOf(c *container) (shell.Job, bool) {
	r, written := c.run, commandOf(c.spec, w.kubelet.fleet.Lab)
	if !r.ScriptDecides || len(written) == 0 || !w.shellOf(c).HasProgram(written[0]) && (!strings.Contains(written[0], "/") || !r.shell.FileExists(written[0])) {
		return shell.Job{}, false
	}
	job := w.job(c, written)
	job.Args, job.Stdio, job.Init = nil, r.stdio(), true
	for _, word := range written {
		arg, standIn := r.env.expand(word)
		if job.Args = append(job.Args, arg); standIn != "" {
			w.noteNotSimulated(c, shell.NotSimulatedError{What: standIn})
			return shell.Job{}, false
		}
	}
	return job, true
}

// job returns one that runs a command of c's spec. Only a lab's own scripts are taken at their word.
func (w *worker) job(c *container, command []string) shell.Job {
	job, precedent := w.shellOf(c).job(), c.run.Precedent
	job.Args, job.PublicText, job.Strictness = command, strings.Join(command, " "), shell.Strict
	if precedent != nil {
		job.ImageMaySet = func(name string) bool {
			return !slices.ContainsFunc(precedent.Env, func(v corev1.EnvVar) bool { return v.Name == name })
		}
	} else if w.kubelet.fleet.Lab {
		job.Strictness = shell.StrictPrograms
	}
	return job
}

func (w *worker) noteNotSimulated(c *container, why shell.NotSimulatedError) {
	w.kubelet.fleet.Assumed.Note("The scripts of these containers need something that is not simulated. They are taken to run on and pass "+
		"their probes, or to end with 0 as Job or init containers", fmt.Sprintf("%s (%s)", w.describe(c), why.What))
	fmt.Fprintf(c.run.log, "[kubedry] The script stops here: %v.\n", why)
	w.kubelet.fleet.noteIfOverMemoryBudget(w.pod, why)
}

func (f *Fleet) noteIfOverMemoryBudget(pod *corev1.Pod, why error) {
	if errors.Is(why, shell.ErrMemoryLimit) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.overMemoryBudget[f.jobs.Lineage(pod)] = pod
	}
}

// TakeOverMemoryBudget returns a pod of each workload whose script, probe or hook was given up
// for the memory that it needed, since the last call.
func (f *Fleet) TakeOverMemoryBudget() (pods []*corev1.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, lineage := range slices.SortedFunc(maps.Keys(f.overMemoryBudget), kube.Ref.Compare) {
		pods = append(pods, f.overMemoryBudget[lineage])
	}
	clear(f.overMemoryBudget)
	return pods
}

// fallBack has a run whose script was given up do, from now on, what it would have done without one.
func (w *worker) fallBack(c *container, r *run, why shell.NotSimulatedError) {
	if c.run != r || r.exited || r.ctx.Err() != nil {
		return
	}
	r.script = nil
	r.shell.simulated.Store(false)
	w.noteNotSimulated(c, why)
	w.scheduleExit(r, time.Now())
	w.installCNI(c)
	if w.standIn(c); r.stopRequested {
		r.terminate(time.Now())
	}
}

// outcome is how a command in a container went. If it is not known, the command is taken to have succeeded.
type outcome struct {
	known, timedOut bool
	status          int
	output          string
}

func (o outcome) failed() bool { return o.known && (o.timedOut || o.status != 0) }

// command returns a function that runs a probe's or a hook's command in c, and that any goroutine may call.
func (w *worker) command(c *container, command []string) func(limit time.Duration) outcome {
	r, job, lab := c.run, w.job(c, command), w.kubelet.fleet.Lab
	if r.script == nil { // its image is an application's
		job.Strictness, job.ImageMaySet = shell.Strict, func(string) bool { return true }
	}
	b, fleet, pod, subject := r.shell, w.kubelet.fleet, w.pod, w.describe(c)
	return func(limit time.Duration) (o outcome) {
		if len(command) == 0 {
			return o
		}
		output := &host.Log{}
		job.Stdio = shell.Stdio{Out: output, Err: output}
		p := b.Start(r.ctx, job)
		timer := time.AfterFunc(limit, func() { p.Signal(shell.SIGKILL) })
		status, err := p.Wait()
		if o.timedOut, o.status, o.known = !timer.Stop(), status, err == nil && r.ctx.Err() == nil; err != nil {
			fleet.noteIfOverMemoryBudget(pod, err)
			fleet.Assumed.Note("Probes and hooks of these containers run commands that are not simulated, and are taken to succeed at once", subject)
		}
		// A report would quote the output, which may hold anything.
		if output.Close(); lab {
			o.output = output.Text(-1)
		} else {
			o.output = fmt.Sprintf("its command exits with %d", status)
		}
		return o
	}
}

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
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// These are the summaries of the assumptions that simulating a command may lead to.
const (
	assumedScript = "These containers do what their scripts did in a simulated shell, " +
		"which has none of their images' files or variables"
	assumedAbandonedScript = "The scripts of these containers need something that is not simulated. " +
		"They are taken to run on and pass their probes, or to end with 0 as Job or init containers"
	assumedProbesAndHooks = "Probes and hooks of these containers run commands that are not simulated, " +
		"and are taken to succeed at once"
	assumedExec = "Commands that were run in these containers with exec are not simulated, " +
		"and are taken to succeed at once"
)

// settleTime is how long a start waits for its script. A script that is over by then is never shown as running.
const settleTime = 100 * time.Millisecond

// launch sets a container's new run going. Unless its real program is to run, it runs the command in the simulated
// shell if it can, and otherwise lets the prediction decide.
func (w *worker) launch(ctx context.Context, c *container) {
	r := c.run
	if w.launchOperator(c, false) {
		return
	}
	job, ok := w.scriptOf(c)
	if !ok {
		w.followPrediction(c, r.started)
		return
	}
	r.shell.simulated.Store(true)
	script := r.shell.Start(r.ctx, job)
	r.script = script
	w.enforceMemoryLimit(r)
	go func() {
		status, err := w.awaitScript(r, script)
		if why, ok := errors.AsType[shell.NotSimulatedError](err); ok {
			w.enqueue(func() { w.fallBack(c, r, why) })
		} else {
			w.exit(r, int32(status))
		}
	}()
	sleep(ctx, settleTime)
	w.readInbox()
	if r.script != nil {
		w.kubelet.fleet.Assumed.Note(assumedScript, w.describe(c))
	}
	if due(r.ends) {
		w.handleExit(c)
	}
}

// followPrediction has a container with no script do what is predicted for it, from the time at which its work begins.
func (w *worker) followPrediction(c *container, begins time.Time) {
	w.scheduleExit(c.run, begins)
	w.installCNI(c)
	w.standIn(c)
	w.announceProgram(c)
}

// describe names a container and its workload, as the subject of an assumption.
func (w *worker) describe(c *container) string {
	return fmt.Sprintf("%s container %s", w.kubelet.fleet.jobs.WorkloadOf(w.pod), c.spec.Name)
}

// commandOf returns the command that a container's spec gives it. It returns nil if only the image knows the command.
func commandOf(c *corev1.Container, lab bool) []string {
	switch {
	case len(c.Command) > 0:
		return slices.Concat(c.Command, c.Args)
	case len(c.Args) == 0 && lab && c.Stdin:
		return []string{"sh"}
	case len(c.Args) == 0:
		return nil
	// Arguments go to the image's entry point, if it has one. Only some are unmistakably a command of their own.
	case shell.IsShell(c.Args[0]), c.Args[0] == "sleep", c.Args[0] == shell.Kubectl:
		return c.Args
	case products.EntrypointIsKubectl(c.Image):
		return slices.Concat([]string{shell.Kubectl}, c.Args)
	case lab:
		return c.Args
	}
	return nil
}

// scriptOf returns a container's command as a job for its shell. It returns false if the prediction overrules the
// script, or if the command cannot be simulated.
func (w *worker) scriptOf(c *container) (shell.Job, bool) {
	r, command := c.run, w.commandOfRun(c)
	// A profile does not say how its programs take a flaw, such as a directory in the place of a file.
	endsOfFlaw := r.hasImagePrograms() && r.flaw.Exit != nil
	if !r.ScriptDecides || len(command) == 0 || endsOfFlaw {
		return shell.Job{}, false
	}
	sh := w.shellOf(c)
	if !sh.canRun(command[0]) {
		return shell.Job{}, false
	}
	job := w.job(c, command)
	job.Args, job.Stdio, job.Init = nil, r.stdio(), true
	if w.kubelet.fleet.Lab && c.spec.Stdin && len(command) == 1 && shell.IsShell(command[0]) {
		job.Strictness = shell.Lenient // a person types the commands, and goes on after one that is not found
	}
	for _, word := range command {
		arg, standIn := r.env.expand(word)
		if standIn != "" {
			w.noteNotSimulated(c, shell.NotSimulatedError{What: standIn})
			return shell.Job{}, false
		}
		job.Args = append(job.Args, arg)
	}
	return job, true
}

// canRun reports whether a program is a simulated one, or is the path of a file such as a mounted script.
func (sh *containerShell) canRun(program string) bool {
	isOfImage := sh.image != nil && sh.image.Program(program) != nil
	return isOfImage || sh.HasProgram(program) || strings.Contains(program, "/") && sh.FileExists(program)
}

// job returns a job that runs a command from a container's spec. The job is abandoned as soon as it depends on a guess.
// Only a lab's own containers, which have no precedent in the source, are allowed guesses.
func (w *worker) job(c *container, command []string) shell.Job {
	job := w.shellOf(c).job()
	job.Args, job.PublicText, job.Strictness = command, strings.Join(command, " "), shell.Strict
	if precedent := c.run.Precedent; precedent != nil {
		// The same command worked in the source, so any variable that the spec there lacked may come from the image.
		job.ImageMaySet = func(name string) bool {
			return !slices.ContainsFunc(precedent.Env, func(v corev1.EnvVar) bool { return v.Name == name })
		}
	} else if w.kubelet.fleet.Lab {
		job.Strictness = shell.StrictPrograms
	}
	return job
}

// noteNotSimulated records why a container's script was abandoned, as an assumption and in the container's log.
func (w *worker) noteNotSimulated(c *container, why shell.NotSimulatedError) {
	fleet := w.kubelet.fleet
	fleet.Assumed.Note(assumedAbandonedScript, fmt.Sprintf("%s (%s)", w.describe(c), why.What))
	fmt.Fprintf(c.run.log, "[kubedry] The script stops here: %v.\n", why)
	fleet.noteIfOverMemoryBudget(w.pod, why)
}

// noteIfOverMemoryBudget keeps a pod for TakeOverMemoryBudget if why says that its command needed too much memory.
func (f *Fleet) noteIfOverMemoryBudget(pod *corev1.Pod, why error) {
	if errors.Is(why, shell.ErrMemoryLimit) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.overMemoryBudget[f.jobs.WorkloadOf(pod)] = pod
	}
}

// TakeOverMemoryBudget returns a pod of each workload whose script, probe or hook has been abandoned since the last
// call because it needed more memory than the simulated shell allows.
func (f *Fleet) TakeOverMemoryBudget() (pods []*corev1.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, workload := range slices.SortedFunc(maps.Keys(f.overMemoryBudget), kube.Ref.Compare) {
		pods = append(pods, f.overMemoryBudget[workload])
	}
	clear(f.overMemoryBudget)
	return pods
}

// fallBack has a run whose script was abandoned do, from now on, what it would have done without a script.
func (w *worker) fallBack(c *container, r *run, why shell.NotSimulatedError) {
	if c.run != r || r.exited || r.ctx.Err() != nil {
		return
	}
	r.script = nil
	r.shell.simulated.Store(false)
	w.noteNotSimulated(c, why)
	w.followPrediction(c, time.Now())
	if r.gotSIGTERM() {
		r.terminate()
	}
}

// outcome is the result of a probe's or a hook's command.
type outcome struct {
	// known is false if the command could not be simulated to its end. It is then taken to have succeeded.
	known    bool
	timedOut bool
	status   int
	output   string
}

func (o outcome) failed() bool { return o.known && (o.timedOut || o.status != 0) }

// command returns a function that runs a probe's or a hook's command in a container. Any goroutine may call it.
func (w *worker) command(c *container, command []string) func(timeout time.Duration) outcome {
	r, job := c.run, w.job(c, command)
	if r.script == nil || r.hasImagePrograms() {
		// The image is an application's, and may set any variable.
		job.Strictness = shell.Strict
		job.ImageMaySet = func(string) bool { return true }
	}
	sh, fleet, pod, subject := r.shell, w.kubelet.fleet, w.pod, w.describe(c)
	return func(timeout time.Duration) outcome {
		if len(command) == 0 {
			return outcome{}
		}
		output := &host.Log{}
		job.Stdio = shell.Stdio{Out: output, Err: output}
		process := sh.Start(r.ctx, job)
		timer := time.AfterFunc(timeout, func() { process.Signal(shell.SIGKILL) })
		status, err := process.Wait()
		timedOut := !timer.Stop()
		result := outcome{known: err == nil && r.ctx.Err() == nil, timedOut: timedOut, status: status}
		if err != nil {
			fleet.noteIfOverMemoryBudget(pod, err)
			fleet.Assumed.Note(assumedProbesAndHooks, subject)
		}
		output.Close()
		// The output may hold anything, and a rehearsal's report would quote it. So only a lab keeps it.
		if fleet.Lab {
			result.output = output.Text(-1)
		} else {
			result.output = fmt.Sprintf("its command exits with %d", status)
		}
		return result
	}
}

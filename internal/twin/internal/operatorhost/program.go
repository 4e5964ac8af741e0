package operatorhost

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// maxPrograms is how many programs one twin runs at once.
const maxPrograms = 16

// Launch is a kubelet's request to run the program of a container. Its functions are called on other goroutines.
type Launch struct {
	Pod *corev1.Pod
	// Copied is set if the container was running in the source already, so that its kubelet will not probe it.
	Copied bool
	// Describe returns the containers, the volumes and the token as they are at present. ca is the API's certificate.
	Describe func(ca []byte) (runner.Spec, error)
	// MadeUp names the Secrets and the volumes of the container whose content the twin does not have.
	MadeUp []string
	// Log gets the program's output.
	Log io.Writer
	// OnExit is called if the program ends by itself, and OnGiveUp if the container is to be simulated from then on.
	OnExit   func(runner.Exit)
	OnGiveUp func()
}

// Program is the real program of one run of a container.
type Program struct {
	host     *Host
	launch   Launch
	workload *workload
	// ctx ends when the container's run does, or when the workload is given up.
	ctx    context.Context
	cancel context.CancelFunc
	// started is closed when the first process has been started.
	started chan struct{}

	// The Host's lock guards the remaining fields.

	// process is the latest. It is nil at first.
	process *process
	// terminating is set once the program has been sent SIGTERM.
	terminating bool
	// secretsRead names the Secrets of its namespace that it has read before the change.
	secretsRead []string
	// lastLease is the name of the Lease that it has last read.
	lastLease string
	// watches has the function that ends each of its open watches.
	watches map[*apiRequest]context.CancelFunc
}

// process is one start of a program. A program that ends before the change is started again within its run.
type process struct {
	spec    runner.Spec
	started wallTime
	// isUp is set once it has shown that it has started: by a probe, or else by a request or by time.
	isUp bool
	// lastWatch is when it last opened a watch. hasReconciled is set once it has written a custom resource's status.
	lastWatch     wallTime
	hasReconciled bool
	output        output
	unanswered    []string
	exited        chan runner.Exit
}

// Launch runs a container's program until ctx ends. Adopts must have been true for the container.
func (h *Host) Launch(ctx context.Context, launch Launch) *Program {
	p := &Program{host: h, launch: launch, started: make(chan struct{}), watches: map[*apiRequest]context.CancelFunc{}}
	p.ctx, p.cancel = context.WithCancel(ctx)
	h.locked(func() {
		p.workload = h.workloads[kube.WorkloadOf(launch.Pod)]
		h.programs = append(h.programs, p)
	})
	h.traffic.stir()
	go p.run()
	return p
}

// A program may end silentRestarts times before the change, without its pod showing it. Some exit until another has
// made their certificate or their CustomResourceDefinitions. The first pause is restartPause, and each doubles.
const (
	silentRestarts = 3
	restartPause   = 300 * time.Millisecond
)

// run returns when the program has ended, and tells the kubelet why.
func (p *Program) run() {
	h := p.host
	defer p.forget()
	<-h.begun
	for restarts := 0; p.ctx.Err() == nil; restarts++ {
		exit, exited := p.runProcess()
		if !exited || p.isTerminating() {
			<-p.ctx.Done() // how long a shutdown takes is for the kubelet's prediction, which is in cluster time
			return
		}
		hasCompleted := exit.Code == 0 && p.launch.Pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
		obstacle, mayPass := p.explainExit(exit)
		switch {
		case hasCompleted || obstacle.IsZero():
			p.launch.OnExit(exit)
			return
		case !mayPass || restarts == silentRestarts:
			h.giveUp(p.workload, obstacle)
		default:
			p.forgetOwnKeys()
			p.pause(restartPause << restarts)
		}
	}
}

// pause lets time pass on the wall clock, during which the program counts as starting.
func (p *Program) pause(length time.Duration) {
	p.host.locked(func() { p.process.isUp, p.process.started = false, 0 })
	p.host.traffic.stir()
	began := wallNow()
	for began.age() < length && p.ctx.Err() == nil {
		time.Sleep(awaitStep)
	}
}

// runProcess starts the program, and returns when it has ended or been killed.
func (p *Program) runProcess() (exit runner.Exit, exited bool) {
	h := p.host
	spec, err := p.launch.Describe(h.ca)
	if err != nil {
		if p.ctx.Err() == nil && !p.isTerminating() { // a pod that is gone gets no token
			h.giveUp(p.workload, operators.Obstacle{Reason: "It cannot be set up in the twin.", Message: err.Error()})
		}
		return exit, false
	}
	started, problem := p.startProcess(spec)
	if problem != "" {
		h.cannotStart(p.workload, problem)
		return exit, false
	}
	defer h.Parent.Stop(runner.StopRequest{ID: started.spec.ID, Kill: true})
	defer h.releaseLeases(p)
	if p.launch.Copied {
		go p.probeCopied()
	}
	select {
	case exit = <-started.exited:
		return exit, true
	case <-p.ctx.Done():
		return exit, false
	}
}

// startProcess returns the new process, or else why there is none.
func (p *Program) startProcess(spec runner.Spec) (*process, string) {
	h, w := p.host, p.workload
	next := &process{exited: make(chan runner.Exit, 1)}
	var isFirst, isOneTooMany bool
	h.locked(func() {
		h.lastID++
		spec.ID, spec.Workload, spec.Program = h.lastID, w.ref, w.request.Program
		spec.CA, spec.Patience = h.ca, h.patienceFor(w)
		next.spec = spec
		isFirst, isOneTooMany = p.process == nil, slices.Index(h.programs, p) >= maxPrograms
		p.process = next
	})
	if isOneTooMany {
		return nil, fmt.Sprintf("a twin runs the programs of at most %d pods", maxPrograms)
	}
	h.Parent.SetNetwork(h.network())
	result := h.Parent.Start(spec)
	if result.Problem != "" {
		return nil, result.Problem
	}
	h.locked(func() {
		next.started = wallNow()
		w.account = p.account()
		if spec.Program == "" && !slices.Contains(w.images, spec.Main.Image) {
			w.images = append(w.images, spec.Main.Image)
		}
		if result.Stale {
			w.staleImages.Insert(spec.Main.Image)
		}
		if !h.changed {
			w.madeUp.Insert(p.launch.MadeUp...)
		}
	})
	if isFirst {
		close(p.started)
	}
	h.traffic.stir()
	raise(h.stale)
	return next, ""
}

// forget takes a program that has ended out of the host, and has its container simulated if it was given up.
func (p *Program) forget() {
	h := p.host
	p.cancel()
	var givenUp operators.Obstacle
	h.locked(func() {
		h.programs = slices.DeleteFunc(h.programs, func(other *Program) bool { return other == p })
		givenUp = p.workload.givenUp
	})
	raise(h.stale)
	if !givenUp.IsZero() {
		fmt.Fprintf(p.launch.Log, "[kubedry] The program is given up. %s\n", givenUp.Reason)
		p.launch.OnGiveUp()
	}
}

// Terminate sends the program SIGTERM. It is killed when the context of Launch ends.
func (p *Program) Terminate() {
	h := p.host
	var id runner.ID
	h.locked(func() {
		p.terminating = true
		delete(p.workload.refusals, p.launch.Pod.UID) // its successor may need other rights
		if p.process != nil {
			id = p.process.spec.ID
		}
	})
	h.Parent.Stop(runner.StopRequest{ID: id})
	h.traffic.stir()
}

func (p *Program) account() rbac.Account {
	return rbac.AccountOf(p.launch.Pod.Namespace, &p.launch.Pod.Spec)
}

func (p *Program) isTerminating() bool {
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	return p.terminating
}

// takeNews passes on what the parent has reported.
func (h *Host) takeNews(all []runner.ProgramNews) {
	for _, news := range all {
		p := h.find(func(p *Program) bool { return p.process != nil && p.process.spec.ID == news.ID })
		if p == nil {
			continue
		}
		_, _ = p.launch.Log.Write(news.Output) // a log that has been closed drops it
		p.noteUnanswered(news.Unanswered)
		h.locked(func() { p.takeOutput(news) })
	}
}

// takeOutput notes a program's output and its exit. The caller holds the lock.
func (p *Program) takeOutput(news runner.ProgramNews) {
	output := news.Output
	if news.Exit != nil {
		output = append(output, '\n')
	}
	for _, line := range p.process.output.add(output) {
		if !p.terminating {
			p.workload.noteLine(line, p.host.changed)
		}
	}
	if news.Exit != nil {
		p.process.exited <- *news.Exit
	}
}

// noteUnanswered records the names and addresses that a program has tried in vain to reach.
func (p *Program) noteUnanswered(names []string) {
	for _, name := range names {
		p.noteDestination(p.host.destinationOf(name, p.launch.Pod.Namespace))
	}
}

func (p *Program) noteDestination(destination operators.Destination) {
	h := p.host
	h.locked(func() {
		destination.SinceChange = h.changed
		p.workload.noteUnanswered(destination)
		if tried := &p.process.unanswered; len(*tried) < maxDestinations && !slices.Contains(*tried, destination.Name) {
			*tried = append(*tried, destination.Name)
		}
	})
}

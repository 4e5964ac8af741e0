package server

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/control"
	"github.com/kubedry/kubedry/internal/twin/internal/bridge"
)

// failureTimeout is how long a twin that has failed waits for its parent to read that and hang up.
const failureTimeout = 5 * time.Second

// stage is how far a twin has come. It decides which calls the twin takes.
// At the zero stage it takes only the call that loads a cluster.
type stage int32

const (
	// stageLoaded takes jobs, and the call that opens a lab.
	stageLoaded stage = iota + 1
	// stageLab takes no more work from the parent.
	stageLab
)

// process is the part of a twin that stands outside its clock. Its channels are made there, so a goroutine on the
// clock that waits on one of them holds the clock still.
type process struct {
	work   Work
	parent control.Client
	stage  atomic.Int32

	// configured gets the twin's configuration once. By then the next five fields are set, and they do not change.
	configured chan twin.Config
	// lookUpImages and hasProgram say which calls the parent serves.
	lookUpImages, hasProgram bool
	// adminToken is the bearer token that the API server is to take as the administrator's. Only a lab has one.
	adminToken string
	// drillToken is the same for kube.DrillUser.
	drillToken string
	bridge     *bridge.Bridge
	// operatorPort is nil if no operator is to run.
	operatorPort net.Listener

	// dir is the twin's private directory, once that is known.
	dir   atomic.Pointer[string]
	tasks chan task
	// progress has the watchdog's latest report that no call has passed on yet.
	progress  chan twin.Progress
	heartbeat heartbeat
	// memoryLimit is the most that the live heap may be, in bytes, or 0 for no limit.
	memoryLimit atomic.Uint64

	// failed is closed once failure is set.
	failed   chan struct{}
	failure  error
	failOnce sync.Once
	// never is a channel that nothing sends to or closes.
	never    chan struct{}
	exitOnce sync.Once
}

func newProcess(work Work, parent control.Client) *process {
	return &process{
		work:       work,
		parent:     parent,
		configured: make(chan twin.Config, 1),
		tasks:      make(chan task),
		progress:   make(chan twin.Progress, 1),
		failed:     make(chan struct{}),
		never:      make(chan struct{}),
	}
}

func (p *process) isAt(s stage) bool { return p.stage.Load() == int32(s) }

// task is work that a call has for the twin's clock.
type task struct {
	run  func(context.Context) error
	done chan error
}

// runTasks is the first goroutine on the twin's clock, and never returns. It runs one task at a time, and holds the
// clock still between two, until a lab is open.
func (p *process) runTasks() {
	go p.heartbeat.run()
	for !p.isAt(stageLab) {
		release := p.heartbeat.hold()
		next := <-p.tasks
		release()
		next.done <- next.run(context.Background())
	}
	select {} // this wait, unlike one on a channel from outside, lets the clock move
}

// runOnClock has run called on the twin's clock, and passes the twin's progress to report until that has returned.
// If the twin fails or ctx ends, runOnClock returns at once, and run goes on.
func (p *process) runOnClock(ctx context.Context, report func(twin.Progress), run func(context.Context) error) error {
	t := task{run: run, done: make(chan error, 1)}
	tasks := p.tasks
	for {
		select {
		case tasks <- t:
			tasks = nil
		case progress := <-p.progress:
			report(progress)
		case err := <-t.done:
			return p.failureOr(err)
		case <-p.failed:
			return p.failure
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// offerProgress leaves a report for the call that is under way, in place of any older one. It never blocks.
// Only the watchdog calls it.
func (p *process) offerProgress(progress twin.Progress) {
	select {
	case <-p.progress:
	default:
	}
	p.progress <- progress
}

// internalError is a failure of the twin itself, for which the parent saves a diagnostic file.
func internalError(format string, args ...any) error {
	return &control.Error{Message: fmt.Sprintf(format, args...), Internal: true}
}

// fail makes err the answer to the calls that are under way and to all later ones. The first failure stands.
func (p *process) fail(err error) {
	p.failOnce.Do(func() {
		p.failure = err
		close(p.failed)
	})
}

// abort is fail for a caller that must not go on. It never returns, and on the twin's clock it holds that still.
func (p *process) abort(err error) {
	p.fail(err)
	<-p.never
}

// failureOr returns the twin's failure if it has one, and otherwise err. No result of a twin that has failed counts.
func (p *process) failureOr(err error) error {
	select {
	case <-p.failed:
		return p.failure
	default:
		return err
	}
}

// exitAfterFailure keeps a twin that has failed from running on while its parent is suspended.
func (p *process) exitAfterFailure() {
	<-p.failed
	time.Sleep(failureTimeout)
	p.exit()
}

// exit ends the process, which is the only way to stop a control plane that takes no time.
func (p *process) exit() {
	p.exitOnce.Do(func() {
		stopProfile()
		if dir := p.dir.Load(); dir != nil {
			_ = os.RemoveAll(*dir) // the parent tries too
		}
		syscall.Exit(0) // os.Exit would panic under the test runner that owns the clock
	})
}

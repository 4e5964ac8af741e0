package server

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // CronJobs name time zones, and the machine may have no database

	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/control"
)

// Work is the code from other packages that runs inside a twin's process.
type Work struct {
	// Jobs is what the parent may ask for with twin.Run.
	Jobs []twin.JobHandler
	// PrepareLab is called before a lab is opened to its users. If it is nil, the twin cannot be a lab.
	PrepareLab twin.PrepareLab
}

// Main serves the parent process until that closes the control socket, and then ends this process. It never returns.
// It must be called from the main goroutine of a process for which twin.IsChild is true.
func Main(work Work) {
	// Besides making a signal a clean exit, this starts the runtime's signal handling outside the clock.
	// If upstream's code started it on the clock, the process would crash.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // any client that hangs up may cause one

	// Where the kernel cannot do this, as under some emulators, a twin still has no code that connects.
	if err := forbidConnections(); err != nil {
		fmt.Fprintln(os.Stderr, "the kernel will not refuse this twin's connections:", err)
	}

	controlSocket, err := control.Inherit(twin.ControlFD)
	exitUnlessConnected(err)
	callbackSocket, err := control.Inherit(twin.CallbackFD)
	exitUnlessConnected(err)
	parent, err := control.NewClient(callbackSocket)
	exitUnlessConnected(err)

	p := newProcess(work, parent)
	go func() {
		control.Serve(controlSocket, p.routes())
		p.exit()
	}()
	go func() {
		received := <-signals
		p.fail(internalError("the twin was stopped by a signal (%v)", received))
	}()
	go p.exitAfterFailure()
	onClock(<-p.configured, p.runTasks)
}

func exitUnlessConnected(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "the twin has no connection to the kubedry process that started it:", err)
		os.Exit(2)
	}
}

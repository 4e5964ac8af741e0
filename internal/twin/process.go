package twin

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/twin/control"
)

// outputLimit is how much of a twin's output is kept. It holds the stacks of all of a twin's goroutines.
const outputLimit = 16 << 20

// childArgument is the only argument of a process that is to be a twin.
const childArgument = "__twin"

// exitTimeout is how long a twin may take to write its profiles and end, before it is killed.
const exitTimeout = 10 * time.Second

// IsChild reports whether this process was started to be a twin. It must then call server.Main.
func IsChild() bool { return len(os.Args) == 2 && os.Args[1] == childArgument }

// process is a twin's process, and the parent's ends of its sockets.
type process struct {
	cmd *exec.Cmd
	// controlSocket carries the parent's calls, and callbackSocket the twin's.
	controlSocket, callbackSocket net.Conn
	// output has the end of what the process has printed. It may be read once stop has returned.
	output credential.Tail
	// log is nil unless upstream's logs are wanted.
	log *credential.Writer
}

// startProcess starts this program again as a twin, which inherits portFiles. It is killed if ctx ends.
func startProcess(ctx context.Context, o Options, dir string, portFiles []*os.File) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	controlSocket, childControl, err := control.SocketPair()
	if err != nil {
		return nil, err
	}
	defer childControl.Close() //nolint:errcheck // nothing was written to it
	callbackSocket, childCallback, err := control.SocketPair()
	if err != nil {
		_ = controlSocket.Close()
		return nil, err
	}
	defer childCallback.Close() //nolint:errcheck // nothing was written to it

	p := &process{
		cmd:           exec.CommandContext(ctx, self, childArgument),
		controlSocket: controlSocket, callbackSocket: callbackSocket,
		output: credential.Tail{Limit: outputLimit},
	}
	var output io.Writer = &p.output
	if o.Verbosity > 0 {
		p.log = credential.NewWriter(o.Log, new(credential.Known)) // upstream logs some objects whole
		output = io.MultiWriter(output, p.log)
	}
	p.cmd.Args[0] = os.Args[0]
	p.cmd.Stdout, p.cmd.Stderr = output, output
	p.cmd.ExtraFiles = append([]*os.File{childControl, childCallback}, portFiles...)
	// Cluster times are in UTC wherever the user is, and no proxy lies between a twin's components.
	p.cmd.Env = append(os.Environ(), "TMPDIR="+dir, "TZ=UTC", "NO_PROXY=*", "no_proxy=*")
	// In a process group of its own, the twin survives a signal to the parent's group for long enough to clean up.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.cmd.Start(); err != nil {
		_ = controlSocket.Close()
		_ = callbackSocket.Close()
		return nil, fmt.Errorf("starting the twin: %w", err)
	}
	return p, nil
}

// stop ends the process unless it has ended already, and returns the error of exec.Cmd.Wait.
func (p *process) stop() error {
	_ = p.controlSocket.Close() // this is what tells the twin to end
	killer := time.AfterFunc(exitTimeout, func() { _ = p.cmd.Process.Kill() })
	defer killer.Stop()
	err := p.cmd.Wait()
	_ = p.callbackSocket.Close()
	if p.log != nil {
		_ = p.log.Flush() // a log that cannot be written loses nothing else
	}
	return err
}

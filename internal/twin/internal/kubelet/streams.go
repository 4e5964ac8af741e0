package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	translator "k8s.io/apiserver/pkg/util/proxy"
	serverside "k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/streaming/pkg/httpstream/wsstream"
	utilexec "k8s.io/utils/exec"

	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// In effect a stream has no timeouts, because a warp of the clock would use up any.
const (
	streamCreationTimeout = 365 * 24 * time.Hour
	streamIdleTimeout     = 0
)

// streams is a client's end of kubectl exec or attach. in and resize are nil unless the client has asked for them.
type streams struct {
	in       io.Reader
	out, err io.Writer
	tty      bool
	resize   <-chan serverside.TerminalSize
}

// session serves exec or attach, and returns the exit status.
type session func(streams) int

// ExecInContainer makes a session the executor of upstream's streaming server.
func (s session) ExecInContainer(
	_ context.Context, _, _, _ string, _ []string, in io.Reader, out, errOut io.WriteCloser,
	tty bool, resize <-chan serverside.TerminalSize, _ time.Duration,
) error {
	status := s(streams{
		in:     in,
		out:    cmp.Or[io.Writer](out, io.Discard),
		err:    cmp.Or[io.Writer](errOut, io.Discard),
		tty:    tty,
		resize: resize,
	})
	if status != 0 {
		return utilexec.CodeExitError{Err: shell.ExitStatus(status), Code: status}
	}
	return nil
}

// inMemoryBackend puts a handler in the place of a runtime's streaming server. It returns the transport and the URL
// with which a proxy passes r on to it.
func inMemoryBackend(handler http.HandlerFunc, r *http.Request) (http.RoundTripper, *url.URL) {
	server := network.Server{Serve: network.ServeHTTP(handler)}
	dial := func(context.Context, string, string) (net.Conn, error) { return server.Connect(netip.Addr{}), nil }
	return &http.Transport{DialContext: dial}, &url.URL{Scheme: "http", Host: "runtime.invalid", Path: r.URL.Path}
}

// serve runs the session for a request. It speaks SPDY, and translates the newest WebSocket protocol to that.
// It mirrors getExec in k8s.io/kubernetes/pkg/kubelet/server/server.go.
func (s session) serve(w http.ResponseWriter, r *http.Request) {
	options, err := serverside.NewOptions(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	serve := func(w http.ResponseWriter, r *http.Request) {
		serverside.ServeExec(w, r, s, "", "", "", nil, options,
			streamIdleTimeout, streamCreationTimeout, serverside.SupportedStreamingProtocols)
	}
	if !wsstream.IsWebSocketRequestWithStreamCloseProtocol(r) {
		serve(w, r)
		return
	}
	transport, address := inMemoryBackend(serve, r)
	wanted := translator.Options{Stdin: options.Stdin, Stdout: options.Stdout, Stderr: options.Stderr, Tty: options.TTY}
	translator.NewStreamTranslatorHandler(address, transport, 0, wanted).ServeHTTP(w, r)
}

// forwardInput starts to copy a client's keys and window sizes to terminal, or else its input to pipe. Either may be
// nil. It calls ended when the input has ended.
func (s streams) forwardInput(terminal *shell.Terminal, pipe *shell.Pipe, ended func()) {
	var input io.Writer = pipe
	if terminal != nil {
		input = shell.WriteFunc(terminal.Type)
	}
	if s.resize != nil {
		go func() {
			for size := range s.resize {
				if terminal != nil {
					terminal.Resize(size.Width)
				}
			}
		}()
	}
	if s.in != nil && (terminal != nil || pipe != nil) {
		go func() {
			_, _ = io.Copy(input, s.in) // however it ends, so does the input
			ended()
		}()
	}
}

// newSession returns a session that runs a job. The job must not be a strict one, so that it is never abandoned.
func newSession(ctx context.Context, system *shell.System, job shell.Job) session {
	return func(client streams) int {
		status, _ := runForClient(ctx, client, system, job)
		return status
	}
}

// runForClient runs a job until it ends, or until a write finds that the client has gone. It returns an error if the
// job was abandoned.
func runForClient(ctx context.Context, client streams, system *shell.System, job shell.Job) (int, error) {
	var running atomic.Pointer[shell.Process]
	killOnError := func(to io.Writer) io.Writer {
		return shell.WriteFunc(func(data []byte) (int, error) {
			n, err := to.Write(data)
			if process := running.Load(); err != nil && process != nil {
				process.Signal(shell.SIGKILL)
			}
			return n, err
		})
	}
	job.Stdio = shell.Stdio{Out: killOnError(client.out), Err: killOnError(client.err)}
	if client.tty {
		terminal := shell.NewTerminal(job.Out)
		defer terminal.Close()
		job.Stdio = shell.Stdio{In: terminal, Out: terminal, Err: terminal}
		job.Env = append([]string{"TERM=xterm"}, job.Env...)
		client.forwardInput(terminal, nil, terminal.Close)
	} else if client.in != nil {
		pipe := shell.NewPipe()
		defer pipe.Close()
		job.In = pipe
		client.forwardInput(nil, pipe, pipe.Close)
	}
	process := system.Start(ctx, job)
	running.Store(process)
	return process.Wait()
}

// runningConsole returns the console of the container that a request names. If that container is not running, it
// answers the request with an error and returns nil.
func runningConsole(w http.ResponseWriter, r *http.Request, consoles []*console) *console {
	name := r.PathValue("container")
	i := slices.IndexFunc(consoles, func(c *console) bool { return c.info.Name == name && c.ctx.Err() == nil })
	if i < 0 {
		http.Error(w, fmt.Sprintf("container not found (%q)", name), http.StatusInternalServerError)
		return nil
	}
	return consoles[i]
}

// serveExec serves kubectl exec.
func serveExec(w http.ResponseWriter, r *http.Request, _ *corev1.Pod, consoles []*console) {
	command := r.URL.Query()[corev1.ExecCommandParam]
	if len(command) == 0 {
		http.Error(w, "you must specify a command", http.StatusBadRequest)
		return
	}
	c := runningConsole(w, r, consoles)
	if c == nil {
		return
	}
	s := c.execSession(command)
	if s == nil {
		http.Error(w, "container is not running", http.StatusInternalServerError)
		return
	}
	s.serve(w, r)
}

// execSession returns a session that runs a command in the container. It may return nil if the run has ended.
func (c *console) execSession(command []string) session {
	if c.labShell == nil {
		return c.rehearseExec(command)
	}
	if refusal := c.labShell.refusedExec(command[0]); refusal != nil {
		return refusal
	}
	job := c.labShell.job()
	job.Args = command
	return newSession(c.ctx, c.labShell.System, job)
}

// serveAttach serves kubectl attach.
func serveAttach(w http.ResponseWriter, r *http.Request, _ *corev1.Pod, consoles []*console) {
	if c := runningConsole(w, r, consoles); c != nil {
		session(c.attachSession).serve(w, r)
	}
}

// attachSession joins a client to the container's own command, until the client leaves or the run ends.
func (c *console) attachSession(client streams) int {
	attached, leave := context.WithCancel(c.ctx)
	defer leave()
	detach := c.attach(shell.WriteFunc(func(data []byte) (int, error) {
		n, err := client.out.Write(data)
		if err != nil {
			leave()
		}
		return n, err
	}))
	defer detach()
	client.forwardInput(c.terminal, c.input, func() {
		switch {
		case !c.stdinOnce:
			time.Sleep(settleTime) // the client waits for the answer to its last line
			leave()
		case c.terminal != nil:
			c.terminal.Close()
		default:
			c.input.Close()
		}
	})
	<-attached.Done()
	return 0
}

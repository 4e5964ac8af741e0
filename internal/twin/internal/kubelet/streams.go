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

	"github.com/kubedry/kubedry/internal/twin/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// A stream has no idle timeout, and all the time to be set up: a warp would use up any.
const streamCreationTimeout = 365 * 24 * time.Hour

// streams is a client's end of exec or attach. What it did not ask for is nil.
type streams struct {
	in       io.Reader
	out, err io.Writer
	tty      bool
	resize   <-chan serverside.TerminalSize
}

// session serves exec or attach, and returns the exit status.
type session func(streams) int

func (s session) ExecInContainer(_ context.Context, _, _, _ string, _ []string, in io.Reader, out, errOut io.WriteCloser,
	tty bool, resize <-chan serverside.TerminalSize, _ time.Duration,
) error {
	client := streams{in, cmp.Or[io.Writer](out, io.Discard), cmp.Or[io.Writer](errOut, io.Discard), tty, resize}
	if status := s(client); status != 0 {
		return utilexec.CodeExitError{Err: shell.ExitStatus(status), Code: status}
	}
	return nil
}

// behind returns the transport and the address of a handler that stands where a runtime's streaming server would.
func inMemoryBackend(handler http.HandlerFunc, r *http.Request) (http.RoundTripper, *url.URL) {
	server := network.Server{Serve: network.ServeHTTP(handler)}
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return server.Connect(netip.Addr{}), nil }},
		&url.URL{Scheme: "http", Host: "runtime.invalid", Path: r.URL.Path}
}

// serve speaks SPDY, and like the kubelet has a translator for the newest WebSocket protocol.
func (s session) serve(w http.ResponseWriter, r *http.Request) {
	asked, err := serverside.NewOptions(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	serve := func(w http.ResponseWriter, r *http.Request) {
		serverside.ServeExec(w, r, s, "", "", "", nil, asked, 0, streamCreationTimeout, serverside.SupportedStreamingProtocols)
	}
	if !wsstream.IsWebSocketRequestWithStreamCloseProtocol(r) {
		serve(w, r)
		return
	}
	transport, address := inMemoryBackend(serve, r)
	translator.NewStreamTranslatorHandler(address, transport, 0, translator.Options{Stdin: asked.Stdin, Stdout: asked.Stdout, Stderr: asked.Stderr, Tty: asked.TTY}).ServeHTTP(w, r)
}

// feed copies a client's keys and sizes to a terminal, or else its input to a pipe, and then calls ended.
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

// execute runs a job that takes the simulation for all there is, and so is never given up.
func newSession(ctx context.Context, system *shell.System, job shell.Job) session {
	return func(client streams) int {
		status, _ := runForClient(ctx, client, system, job)
		return status
	}
}

// runFor runs a job for a client, until it ends or its output finds the client gone. The error is set if it was given up.
func runForClient(ctx context.Context, client streams, system *shell.System, job shell.Job) (int, error) {
	var running atomic.Pointer[shell.Process]
	output := func(to io.Writer) io.Writer {
		return shell.WriteFunc(func(data []byte) (int, error) {
			n, err := to.Write(data)
			if p := running.Load(); err != nil && p != nil {
				p.Signal(shell.SIGKILL)
			}
			return n, err
		})
	}
	job.Stdio = shell.Stdio{Out: output(client.out), Err: output(client.err)}
	if client.tty {
		terminal := shell.NewTerminal(job.Out)
		defer terminal.Close()
		job.Stdio, job.Env = shell.Stdio{In: terminal, Out: terminal, Err: terminal}, append([]string{"TERM=xterm"}, job.Env...)
		client.forwardInput(terminal, nil, terminal.Close)
	} else if client.in != nil {
		pipe := shell.NewPipe()
		defer pipe.Close()
		job.In = pipe
		client.forwardInput(nil, pipe, pipe.Close)
	}
	running.Store(system.Start(ctx, job))
	return running.Load().Wait()
}

// running returns the console of the container that a request names, or else answers the request.
func runningConsole(w http.ResponseWriter, r *http.Request, consoles []*console) *console {
	name := r.PathValue("container")
	i := slices.IndexFunc(consoles, func(c *console) bool { return c.info.Name == name && c.ctx.Err() == nil })
	if i < 0 {
		http.Error(w, fmt.Sprintf("container not found (%q)", name), http.StatusInternalServerError)
		return nil
	}
	return consoles[i]
}

func serveExec(w http.ResponseWriter, r *http.Request, _ *corev1.Pod, consoles []*console) {
	command := r.URL.Query()[corev1.ExecCommandParam]
	if len(command) == 0 {
		http.Error(w, "you must specify a command", http.StatusBadRequest)
		return
	}
	switch c := runningConsole(w, r, consoles); {
	case c == nil:
	case c.labShell != nil:
		job := c.labShell.job()
		job.Args = command
		newSession(c.ctx, c.labShell.System, job).serve(w, r)
	default:
		if s := c.rehearseExec(command); s != nil {
			s.serve(w, r)
		} else {
			http.Error(w, "container is not running", http.StatusInternalServerError)
		}
	}
}

func serveAttach(w http.ResponseWriter, r *http.Request, _ *corev1.Pod, consoles []*console) {
	c := runningConsole(w, r, consoles)
	if c == nil {
		return
	}
	session(func(client streams) int {
		attached, leave := context.WithCancel(c.ctx)
		defer leave()
		defer c.attach(shell.WriteFunc(func(data []byte) (int, error) {
			n, err := client.out.Write(data)
			if err != nil {
				leave()
			}
			return n, err
		}))()
		client.forwardInput(c.terminal, c.input, func() {
			switch {
			case !c.once:
				time.Sleep(settleTime) // for the answer to its last line
				leave()
			case c.terminal != nil:
				c.terminal.Close()
			default:
				c.input.Close()
			}
		})
		<-attached.Done()
		return 0
	}).serve(w, r)
}

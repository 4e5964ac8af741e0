package kubelet

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/twin/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// console is one run of a container as other goroutines may see it: the kubelet's server, and the node's shell.
// Writing to it is the container's output.
type console struct {
	// ctx ends with the run, and end brings that about.
	ctx context.Context
	end context.CancelFunc
	env *environment
	log *host.Log
	// about describes it, as of its start.
	info host.Container
	// shell is set in a lab.
	labShell *containerShell
	// rehearseExec takes the place of shell, which is nil, outside a lab.
	rehearseExec func(command []string) session
	stack        *network.Stack
	// input is nil unless its spec asks for that, and terminal unless it also asks for a TTY.
	input    *shell.Pipe
	terminal *shell.Terminal
	once     bool

	mu       sync.Mutex
	attached []*attachment
}

type attachment struct{ io.Writer }

// rehearsalLogSize is how much of a container's log a rehearsal keeps. It may make thousands, and seldom reads one.
const rehearsalLogSize = 128 << 10

// open gives c's new run its console.
func (w *worker) openConsole(c *container) {
	r := c.run
	r.console = &console{log: &host.Log{}, stack: w.sandbox.stack, once: c.spec.StdinOnce}
	if !w.kubelet.fleet.Lab {
		r.log.Size = rehearsalLogSize
	}
	r.ctx, r.end = context.WithCancel(w.sandbox.ctx)
	context.AfterFunc(r.ctx, r.log.Close)
	r.env, _ = w.environment(c) // only a copied pod can be running without all of it
	if r.env.expanded > maxExpanded {
		w.kubelet.fleet.noteIfOverMemoryBudget(w.pod, shell.ErrMemoryLimit)
	}
	r.info = host.Container{
		ID: r.id[strings.LastIndex(r.id, "/")+1:], Name: c.spec.Name, Image: c.spec.Image, Attempt: c.restarts, Created: r.started, Log: r.log,
		Pod: types.NamespacedName{Namespace: w.pod.Namespace, Name: w.pod.Name}, Kill: func() { w.exit(r, exitSIGKILL) },
	}
	if c.spec.TTY && c.spec.Stdin {
		r.terminal = shell.NewTerminal(r.console)
	} else if c.spec.Stdin {
		r.input = shell.NewPipe()
	}
	if w.kubelet.fleet.Lab {
		r.labShell = w.shellOf(c)
	} else {
		r.rehearseExec = func(command []string) session { return w.rehearsedExec(c, r, command) }
	}
	kept := slices.DeleteFunc(slices.Clone(w.allConsoles()), func(old *console) bool {
		return old.info.Name == c.spec.Name && old.info.Attempt < c.restarts-1
	})
	w.consoles.Store(new(append(kept, r.console)))
}

// exit ends a run just now. Any goroutine may call it.
func (w *worker) exit(r *run, code int32) {
	if at := time.Now(); r.ctx.Err() == nil {
		r.end()
		w.enqueue(func() { r.endBy(at, code) })
	}
}

func (w *worker) allConsoles() []*console { return ptr.Deref(w.consoles.Load(), nil) }

func (c *console) Write(data []byte) (int, error) {
	c.mu.Lock()
	attached := slices.Clone(c.attached)
	c.mu.Unlock()
	for _, client := range attached {
		_, _ = client.Write(data) // one that has gone is none of the container's concern
	}
	return c.log.Write(data)
}

// attach copies the output from now on to a client.
func (c *console) attach(client io.Writer) (detach func()) {
	a := &attachment{client}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.attached = append(c.attached, a)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.attached = slices.DeleteFunc(c.attached, func(other *attachment) bool { return other == a })
	}
}

func (c *console) stdio() shell.Stdio {
	switch {
	case c.terminal != nil:
		return shell.Stdio{In: c.terminal, Out: c.terminal, Err: c.terminal}
	case c.input != nil:
		return shell.Stdio{In: c.input, Out: c, Err: c}
	}
	return shell.Stdio{Out: c, Err: c}
}

// containers returns what crictl lists.
func (k *kubelet) containers() (all []host.Container) {
	for _, w := range k.allWorkers() {
		for _, c := range w.allConsoles() {
			about := c.info
			about.Running = c.ctx.Err() == nil
			all = append(all, about)
		}
	}
	return all
}

package kubelet

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// Host returns the simulated machine of a node, or an error that says why the node has none.
func (f *Fleet) Host(node string) (*host.Machine, error) {
	if k := f.kubelet(node); k != nil {
		return k.host, nil
	}
	if _, err := f.nodes.Get(node); err == nil {
		return nil, fmt.Errorf("node %s has no machine: it was silent in the source, or is only an object", node)
	}
	var names []string
	for _, other := range f.allKubelets() {
		names = append(names, other.name)
	}
	slices.Sort(names)
	return nil, fmt.Errorf("there is no node %q; the lab has %s", node, textfmt.Some(names, 8))
}

// login returns a session that runs a script on a node. With no script, the shell reads commands from its input.
func (f *Fleet) login(node, script string) (session, error) {
	machine, err := f.Host(node)
	if err != nil {
		return nil, err
	}
	boot := machine.Boot()
	if machine.IsOff() {
		return nil, fmt.Errorf("node %[1]s is switched off; start it with: kubedry lab power on %[1]s", node)
	}
	if boot.Context.Err() != nil {
		return nil, fmt.Errorf("node %s is rebooting, which takes a minute; skip that with: kubedry lab warp 1m", node)
	}
	job := shell.Job{Args: []string{"sh"}, Env: host.DefaultEnv(node), Dir: "/root"}
	if script != "" {
		job.Args = append(job.Args, "-c", script)
	}
	return newSession(boot.Context, machine.System, job), nil
}

// Login runs a script in a node's own shell, for a client that speaks the protocol of kubectl exec. If the script is
// empty, the shell reads commands from the client.
func (f *Fleet) Login(w http.ResponseWriter, r *http.Request, node, script string) {
	s, err := f.login(node, script)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	s.serve(w, r)
}

// RunOnNode runs a script in a node's own shell, and returns its output and its exit status.
func (f *Fleet) RunOnNode(node, script string) (output string, status int, err error) {
	s, err := f.login(node, script)
	if err != nil {
		return "", 0, err
	}
	output, status = s.collect()
	return output, status, nil
}

// runInPodTimeout is how long RunInPod waits for the pod's worker to find the container running.
const runInPodTimeout = 5 * time.Second

// RunInPod runs a script in a pod's first container, and returns its output and its exit status.
func (f *Fleet) RunInPod(pod *corev1.Pod, script string) (output string, status int, err error) {
	sessions := make(chan session, 1)
	if w := f.worker(pod); w != nil {
		w.enqueue(func() {
			first := slices.IndexFunc(w.containers, func(c *container) bool { return c.role == appRole })
			c := w.containers[first]
			if !c.running() {
				return
			}
			sh := w.shellOf(c)
			job := sh.job()
			job.Args = []string{"sh", "-c", script}
			sessions <- newSession(c.run.ctx, sh.System, job)
		})
	}
	select {
	case s := <-sessions:
		output, status = s.collect()
		return output, status, nil
	case <-time.After(runInPodTimeout):
		return "", 0, errors.New("its container is not running")
	}
}

// worker returns the worker of a pod, or nil if no kubelet has the pod.
func (f *Fleet) worker(pod *corev1.Pod) *worker {
	if k := f.kubelet(pod.Spec.NodeName); k != nil {
		return k.worker(pod)
	}
	return nil
}

// collect runs the session with no input, and returns its output and its exit status.
func (s session) collect() (output string, status int) {
	log := &host.Log{}
	status = s(streams{out: log, err: log})
	log.Close()
	return log.Text(-1), status
}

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

// Host returns a node's, or says why it has none.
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

// login returns the session of a script on a node. Without one the shell reads its input.
func (f *Fleet) login(node, script string) (session, error) {
	machine, err := f.Host(node)
	if err != nil {
		return nil, err
	}
	boot := machine.Boot()
	if machine.IsOff() {
		return nil, fmt.Errorf("node %[1]s is switched off; start it with: kubedry lab power on %[1]s", node)
	} else if boot.Context.Err() != nil {
		return nil, fmt.Errorf("node %s is rebooting, which takes a minute; skip that with: kubedry lab warp 1m", node)
	}
	job := shell.Job{Args: []string{"sh"}, Env: host.DefaultEnv(node), Dir: "/root"}
	if script != "" {
		job.Args = append(job.Args, "-c", script)
	}
	return newSession(boot.Context, machine.System, job), nil
}

// Login serves exec, as the kubelet's route does, with a script for a node's own shell.
func (f *Fleet) Login(w http.ResponseWriter, r *http.Request, node, script string) {
	if s, err := f.login(node, script); err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
	} else {
		s.serve(w, r)
	}
}

// RunOnNode returns a script's output and exit status.
func (f *Fleet) RunOnNode(node, script string) (output string, status int, err error) {
	s, err := f.login(node, script)
	if err == nil {
		output, status = s.collect()
	}
	return output, status, err
}

// RunInPod is RunOnNode for a pod's first container.
func (f *Fleet) RunInPod(pod *corev1.Pod, script string) (output string, status int, err error) {
	sessions := make(chan session, 1)
	if k := f.kubelet(pod.Spec.NodeName); k != nil {
		if w := k.worker(pod); w != nil {
			w.enqueue(func() {
				if i := slices.IndexFunc(w.containers, func(c *container) bool { return c.role == appRole }); w.containers[i].running() {
					b := w.shellOf(w.containers[i])
					job := b.job()
					job.Args = []string{"sh", "-c", script}
					sessions <- newSession(w.containers[i].run.ctx, b.System, job)
				}
			})
		}
	}
	select {
	case s := <-sessions:
		output, status = s.collect()
		return output, status, nil
	case <-time.After(5 * time.Second):
		return "", 0, errors.New("its container is not running")
	}
}

func (s session) collect() (output string, status int) {
	log := &host.Log{}
	status = s(streams{out: log, err: log})
	log.Close()
	return log.Text(-1), status
}

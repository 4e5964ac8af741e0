package node

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/kubedry/kubedry/internal/host"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/shell"
)

// Login serves exec, as the kubelet's route does, with a script for a node's own shell. Without one the shell reads its input.
func (f *Fleet) Login(w http.ResponseWriter, r *http.Request, node, script string) {
	k := f.kubelet(node)
	if _, err := f.nodes.Get(node); k == nil && err == nil {
		http.Error(w, fmt.Sprintf("node %s has no machine: it was silent in the source, or is only an object", node), http.StatusNotFound)
		return
	} else if k == nil {
		var names []string
		for _, other := range f.all() {
			names = append(names, other.name)
		}
		slices.Sort(names)
		http.Error(w, fmt.Sprintf("there is no node %q; the lab has %s", node, report.Some(names, 8)), http.StatusNotFound)
		return
	}
	boot := k.host.Boot()
	if boot.Context.Err() != nil {
		http.Error(w, fmt.Sprintf("node %s is rebooting, which takes a minute; skip that with: kubedry lab warp 1m", node), http.StatusServiceUnavailable)
		return
	}
	job := shell.Job{Args: []string{"sh"}, Env: host.Environment(node), Dir: "/root"}
	if script != "" {
		job.Args = append(job.Args, "-c", script)
	}
	execute(boot.Context, k.host.System, job).serve(w, r)
}

package node

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/assume"
	"github.com/kubedry/kubedry/internal/observe"
)

// Activity is what a node knows about one of its pods and the API does not show.
type Activity struct {
	Pod *corev1.Pod
	// Running has the containers that run now.
	Running []Process
	// Next is when the pod will next change by itself: a container comes up,
	// exits or is restarted, or a deadline passes. It is zero if it never will.
	Next time.Time
}

// Process is a running container and what it uses.
type Process struct {
	Container        string
	Started          time.Time
	MilliCPU, Memory int64

	load     assume.Load
	cpuLimit int64
}

func (c *container) process() Process {
	limits := c.run.resources.Limits
	p := Process{Container: c.spec.Name, Started: c.run.started, Memory: c.run.Memory, load: c.run.Load, cpuLimit: limits.Cpu().MilliValue()}
	if limit := limits.Memory(); !limit.IsZero() {
		p.Memory = min(p.Memory, limit.Value())
	}
	p.use(c.run.MilliCPU)
	return p
}

func (p *Process) use(milliCPU int64) { p.MilliCPU = min(milliCPU, cmp.Or(p.cpuLimit, milliCPU)) }

// Activity describes every pod that a kubelet has admitted and not finished with.
func (f *Fleet) Activity() []Activity {
	f.mu.Lock()
	kubelets := slices.Collect(maps.Values(f.kubelets))
	f.mu.Unlock()
	var all []Activity
	for _, k := range kubelets {
		all = append(all, k.activity()...)
	}
	shareLoads(all)
	return all
}

// shareLoads spreads each workload's load over its ready pods. If every pod used
// what one did before, an autoscaler would add or remove pods without end.
func shareLoads(all []Activity) {
	sharers := map[assume.Load][]*Process{}
	for i := range all {
		a := &all[i]
		a.Running = slices.Clone(a.Running)
		for j := range a.Running {
			if p := &a.Running[j]; p.load.MilliCPU > 0 {
				if p.use(assume.IdleMilliCPU); observe.Serving(a.Pod) {
					sharers[p.load] = append(sharers[p.load], p)
				}
			}
		}
	}
	for load, processes := range sharers {
		left := load.MilliCPU
		for i, p := range processes {
			share := left / int64(len(processes)-i)
			left -= share
			p.use(share)
		}
	}
}

package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// PodActivity is what a node knows about one of its pods and the API does not show.
type PodActivity struct {
	Pod *corev1.Pod
	// Running has the containers that run now.
	Running []ContainerUsage
	// Next is when the pod will next change by itself: a container comes up,
	// exits or is restarted, or a deadline passes. It is zero if it never will.
	Next time.Time

	emptyDirs map[string]*vfs.Node
}

// ContainerUsage is a running container and what it uses.
type ContainerUsage struct {
	Container        string
	Started          time.Time
	MilliCPU, Memory int64

	load     behaviour.Load
	cpuLimit int64
	// box is nil unless it has a shell, which then decides its use of CPU if scriptCPU is set.
	shell     *containerShell
	scriptCPU bool
}

func (c *container) usage() ContainerUsage {
	limits := c.run.resources.Limits
	p := ContainerUsage{Container: c.spec.Name, Started: c.run.started, Memory: c.run.Memory, load: c.run.Load, cpuLimit: limits.Cpu().MilliValue()}
	p.shell, p.scriptCPU = c.run.shell, c.run.ScriptDecidesCPU
	if limit := limits.Memory(); !limit.IsZero() {
		p.Memory = min(p.Memory, limit.Value())
	}
	p.use(c.run.MilliCPU)
	return p
}

func (p *ContainerUsage) use(milliCPU int64) {
	p.MilliCPU = min(milliCPU, cmp.Or(p.cpuLimit, milliCPU))
}

func (a PodActivity) hasShell() bool {
	return slices.ContainsFunc(a.Running, func(p ContainerUsage) bool { return p.shell != nil })
}

// live returns a with what its containers' shells are doing just now.
func (a PodActivity) live() PodActivity {
	if !a.hasShell() {
		return a
	}
	a.Running = slices.Clone(a.Running)
	for i := range a.Running {
		if p := &a.Running[i]; p.shell != nil {
			cores, memory := p.shell.Usage()
			if p.Memory += memory; cores > 0 && p.scriptCPU {
				p.load = behaviour.Load{}
				p.use(cores * 1000)
			}
			a.Next = earliest(a.Next, p.shell.NextWakeUp())
		}
	}
	return a
}

func (a PodActivity) memory() (bytes int64) {
	for _, p := range a.Running {
		bytes += p.Memory
	}
	return bytes + a.inEmptyDirs(true)
}

func (a PodActivity) disk() (bytes int64) {
	for _, p := range a.Running {
		bytes += p.disk()
	}
	return bytes + a.inEmptyDirs(false)
}

// inEmptyDirs is the size of those that are in memory, or of those that are not.
func (a PodActivity) inEmptyDirs(inMemory bool) (bytes int64) {
	for _, v := range a.Pod.Spec.Volumes {
		if dir := a.emptyDirs[v.Name]; dir != nil && (v.EmptyDir.Medium == corev1.StorageMediumMemory) == inMemory {
			bytes += dir.Size()
		}
	}
	return bytes
}

func (p ContainerUsage) disk() int64 {
	if p.shell == nil {
		return 0
	}
	return p.shell.root.Size()
}

// activities yields every pod that a running kubelet has admitted and not finished with.
func (f *Fleet) activities(yield func(PodActivity) bool) {
	for _, k := range f.allKubelets() {
		if !k.isRunning() {
			continue
		}
		for _, w := range k.allWorkers() {
			if a := w.activity.Load(); a != nil && !yield(a.live()) {
				return
			}
		}
	}
}

// AddNextTransitions adds when pods will next change by themselves.
func (f *Fleet) AddNextTransitions(next map[types.UID]time.Time) {
	for a := range f.activities {
		if !a.Next.IsZero() {
			next[a.Pod.UID] = a.Next
		}
	}
}

// Usage describes the pods of running kubelets. Those of a workload share its load.
func (f *Fleet) Usage() []PodActivity {
	all := slices.Collect(f.activities)
	shareLoads(all)
	return all
}

// shareLoads spreads each workload's load over its ready pods. If every pod used
// what one did before, an autoscaler would add or remove pods without end.
func shareLoads(all []PodActivity) {
	sharers := map[behaviour.Load][]*ContainerUsage{}
	for i := range all {
		a := &all[i]
		a.Running = slices.Clone(a.Running)
		for j := range a.Running {
			if p := &a.Running[j]; p.load.MilliCPU > 0 {
				if p.use(behaviour.IdleMilliCPU); kube.IsServing(a.Pod) {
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

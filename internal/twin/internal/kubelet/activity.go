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
	Container string
	Started   time.Time
	MilliCPU  int64
	// Memory is in bytes.
	Memory int64

	load behaviour.Load
	// cpuLimit is in thousandths of a core. It is zero if there is no limit.
	cpuLimit int64
	// shell is nil unless the container has needed one.
	shell *containerShell
	// scriptCPU is set if the busy processes in shell decide how much CPU the container uses.
	scriptCPU bool
}

// usage returns what a running container is predicted to use, within its limits.
func (c *container) usage() ContainerUsage {
	r, limits := c.run, c.run.resources.Limits
	usage := ContainerUsage{
		Container: c.spec.Name,
		Started:   r.started,
		Memory:    r.Memory,
		load:      r.Load,
		cpuLimit:  limits.Cpu().MilliValue(),
		shell:     r.shell,
		scriptCPU: r.ScriptDecidesCPU,
	}
	if limit := limits.Memory(); !limit.IsZero() {
		usage.Memory = min(usage.Memory, limit.Value())
	}
	usage.setCPU(r.MilliCPU)
	return usage
}

// setCPU sets MilliCPU, but to no more than the container's limit.
func (u *ContainerUsage) setCPU(milliCPU int64) {
	u.MilliCPU = min(milliCPU, cmp.Or(u.cpuLimit, milliCPU))
}

func (a PodActivity) hasShell() bool {
	return slices.ContainsFunc(a.Running, func(u ContainerUsage) bool { return u.shell != nil })
}

// live returns a copy of the activity that includes what the containers' shells are doing just now.
func (a PodActivity) live() PodActivity {
	if !a.hasShell() {
		return a
	}
	a.Running = slices.Clone(a.Running)
	for i := range a.Running {
		usage := &a.Running[i]
		if usage.shell == nil {
			continue
		}
		cores, memory := usage.shell.Usage()
		usage.Memory += memory
		if busy := cores*1000 + usage.shell.requestsMilliCPU(); busy > 0 && usage.scriptCPU {
			usage.load = behaviour.Load{}
			usage.setCPU(busy)
		}
		a.Next = earliest(a.Next, usage.shell.NextWakeUp())
	}
	return a
}

// memory returns the memory that the pod uses, including its emptyDirs in memory.
func (a PodActivity) memory() (bytes int64) {
	for _, p := range a.Running {
		bytes += p.Memory
	}
	return bytes + a.inEmptyDirs(true)
}

// disk returns the ephemeral storage that the pod uses.
func (a PodActivity) disk() (bytes int64) {
	for _, p := range a.Running {
		bytes += p.disk()
	}
	return bytes + a.inEmptyDirs(false)
}

// inEmptyDirs returns the size of the pod's emptyDirs that are in memory, or else of those that are on disk.
func (a PodActivity) inEmptyDirs(inMemory bool) (bytes int64) {
	for _, v := range a.Pod.Spec.Volumes {
		dir := a.emptyDirs[v.Name]
		if dir != nil && (v.EmptyDir.Medium == corev1.StorageMediumMemory) == inMemory {
			bytes += dir.Size()
		}
	}
	return bytes
}

// disk returns the size of the files in the container's own file system.
func (u ContainerUsage) disk() int64 {
	if u.shell == nil {
		return 0
	}
	return u.shell.root.Size()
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

// AddNextTransitions adds to next, by the pod's UID, when each pod will next change by itself.
func (f *Fleet) AddNextTransitions(next map[types.UID]time.Time) {
	for a := range f.activities {
		if !a.Next.IsZero() {
			next[a.Pod.UID] = a.Next
		}
	}
}

// Usage returns what the pods of running kubelets use. The pods of a workload share its load.
func (f *Fleet) Usage() []PodActivity {
	all := slices.Collect(f.activities)
	shareLoads(all)
	return all
}

// shareLoads spreads each workload's load over its ready pods. If every new pod used as much as an old one did, a
// HorizontalPodAutoscaler would add or remove pods without end.
func shareLoads(all []PodActivity) {
	sharers := map[behaviour.Load][]*ContainerUsage{}
	for i := range all {
		a := &all[i]
		a.Running = slices.Clone(a.Running)
		for j := range a.Running {
			usage := &a.Running[j]
			if usage.load.MilliCPU <= 0 {
				continue
			}
			usage.setCPU(behaviour.IdleMilliCPU)
			if kube.IsServing(a.Pod) {
				sharers[usage.load] = append(sharers[usage.load], usage)
			}
		}
	}
	for load, containers := range sharers {
		left := load.MilliCPU
		for i, usage := range containers {
			share := left / int64(len(containers)-i)
			left -= share
			usage.setCPU(share)
		}
	}
}

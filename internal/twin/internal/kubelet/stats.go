package kubelet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsapi "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// resources returns the node's capacity, and how much of it the pods use.
func (k *kubelet) resources() busybox.Resources {
	capacity := k.initialNode.Status.Capacity
	r := busybox.Resources{
		Cores:  capacity.Cpu().Value(),
		Memory: capacity.Memory().Value(),
		Disk:   cmp.Or(capacity.StorageEphemeral().Value(), defaultDiskSize),

		MemoryUsed: k.fleet.LeftOut.On(k.name).Memory,
	}
	for _, a := range k.activity() {
		r.MemoryUsed += a.memory()
		r.DiskUsed += a.disk()
	}
	return r
}

// defaultDiskSize is the size in bytes of the disk of a node that reports no ephemeral storage.
const defaultDiskSize = 100 << 30

// summaryProvider gives the node's statistics to the eviction manager of one process.
type summaryProvider struct {
	kubelet *kubelet
	process *kubeletProcess

	// The other fields are from the last summary. shells is set if any pod had a shell.
	shells bool
	// memory is what the node's own processes used.
	memory int64
	// disk is the value of vfs.Changes.
	disk int64
}

// errUnchanged makes synchronize in k8s.io/kubernetes/pkg/kubelet/eviction/eviction_manager.go skip a round. With no
// pressure and the same figures as before, the round would find nothing.
var errUnchanged = errors.New("nothing has changed")

// Get returns the node's summary, or errUnchanged if the eviction manager need not look at it.
func (s *summaryProvider) Get(ctx context.Context, _ bool) (*statsapi.Summary, error) {
	_, memory := s.kubelet.host.System.Usage()
	disk := vfs.Changes()
	underPressure := s.process.eviction.IsUnderMemoryPressure() || s.process.eviction.IsUnderDiskPressure()
	podsChanged := s.kubelet.usageChanged.Swap(false)
	if !podsChanged && !s.shells && !underPressure && memory == s.memory && disk == s.disk {
		return nil, errUnchanged
	}
	s.memory, s.disk = memory, disk
	s.shells = slices.ContainsFunc(s.kubelet.activity(), PodActivity.hasShell)
	return s.GetCPUAndMemoryStats(ctx)
}

func (s *summaryProvider) GetCPUAndMemoryStats(context.Context) (*statsapi.Summary, error) {
	return s.kubelet.summary(), nil
}

// summary returns what a kubelet serves at /stats/summary. It has only memory and disk.
func (k *kubelet) summary() *statsapi.Summary {
	var summary statsapi.Summary
	for _, a := range k.activity() {
		summary.Pods = append(summary.Pods, a.podStats())
	}
	r := k.host.Usage()
	memory := memoryStats(r.MemoryUsed)
	memory.AvailableBytes = statsBytes(r.Memory - r.MemoryUsed)
	disk := diskStats(r.DiskUsed)
	disk.AvailableBytes = statsBytes(r.Disk - r.DiskUsed)
	disk.CapacityBytes = statsBytes(r.Disk)
	summary.Node = statsapi.NodeStats{
		NodeName:         k.name,
		Memory:           memory,
		Fs:               disk,
		Runtime:          &statsapi.RuntimeStats{ImageFs: disk, ContainerFs: disk},
		SystemContainers: []statsapi.ContainerStats{{Name: statsapi.SystemContainerPods, Memory: memory}},
	}
	return &summary
}

func (a PodActivity) podStats() statsapi.PodStats {
	stats := statsapi.PodStats{
		PodRef:           statsapi.PodReference{Name: a.Pod.Name, Namespace: a.Pod.Namespace, UID: string(a.Pod.UID)},
		Memory:           memoryStats(a.memory()),
		EphemeralStorage: diskStats(a.disk()),
	}
	for _, usage := range a.Running {
		stats.Containers = append(stats.Containers, statsapi.ContainerStats{
			Name:   usage.Container,
			Memory: memoryStats(usage.Memory),
			Rootfs: diskStats(usage.disk()),
			Logs:   diskStats(0),
		})
	}
	for name, dir := range a.emptyDirs {
		stats.VolumeStats = append(stats.VolumeStats, statsapi.VolumeStats{Name: name, FsStats: *diskStats(dir.Size())})
	}
	return stats
}

func memoryStats(used int64) *statsapi.MemoryStats {
	return &statsapi.MemoryStats{Time: metav1.Now(), WorkingSetBytes: statsBytes(used)}
}

func diskStats(used int64) *statsapi.FsStats {
	return &statsapi.FsStats{Time: metav1.Now(), UsedBytes: statsBytes(used)}
}

// statsBytes returns a number of bytes as a summary holds it. A negative number becomes zero.
func statsBytes(n int64) *uint64 { return new(uint64(max(0, n))) }

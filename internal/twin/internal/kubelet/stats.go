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

// resources returns what the node has, and what its pods use.
func (k *kubelet) resources() busybox.Resources {
	has := k.initialNode.Status.Capacity
	r := busybox.Resources{Cores: has.Cpu().Value(), Memory: has.Memory().Value(), Disk: cmp.Or(has.StorageEphemeral().Value(), defaultDiskSize)}
	for _, a := range k.activity() {
		r.MemoryUsed, r.DiskUsed = r.MemoryUsed+a.memory(), r.DiskUsed+a.disk()
	}
	return r
}

// usualDisk is that of a node that reports none.
const defaultDiskSize = 100 << 30

// statistics is what one eviction manager is told.
type summaryProvider struct {
	kubelet *kubelet
	process *kubeletProcess
	// At the last look: whether a pod had a shell, and what the machine's own processes and the files had come to.
	shells       bool
	memory, disk int64
}

// errUnchanged has the manager skip a round, which with no pressure and the same figures would find nothing.
var errUnchanged = errors.New("nothing has changed")

func (s *summaryProvider) Get(ctx context.Context, _ bool) (*statsapi.Summary, error) {
	_, memory := s.kubelet.host.System.Usage()
	disk, pressed := vfs.Changes(), s.process.eviction.IsUnderMemoryPressure() || s.process.eviction.IsUnderDiskPressure()
	if !s.kubelet.usageChanged.Swap(false) && !s.shells && !pressed && memory == s.memory && disk == s.disk {
		return nil, errUnchanged
	}
	s.memory, s.disk = memory, disk
	s.shells = slices.ContainsFunc(s.kubelet.activity(), PodActivity.hasShell)
	return s.GetCPUAndMemoryStats(ctx)
}

func (s *summaryProvider) GetCPUAndMemoryStats(context.Context) (*statsapi.Summary, error) {
	return s.kubelet.summary(), nil
}

func (k *kubelet) summary() *statsapi.Summary {
	bytes := func(n int64) *uint64 { return new(uint64(max(0, n))) }
	inMemory := func(n int64) *statsapi.MemoryStats {
		return &statsapi.MemoryStats{Time: metav1.Now(), WorkingSetBytes: bytes(n)}
	}
	onDisk := func(n int64) *statsapi.FsStats { return &statsapi.FsStats{Time: metav1.Now(), UsedBytes: bytes(n)} }
	var summary statsapi.Summary
	for _, a := range k.activity() {
		pod := statsapi.PodStats{
			PodRef: statsapi.PodReference{Name: a.Pod.Name, Namespace: a.Pod.Namespace, UID: string(a.Pod.UID)},
			Memory: inMemory(a.memory()), EphemeralStorage: onDisk(a.disk()),
		}
		for _, p := range a.Running {
			pod.Containers = append(pod.Containers, statsapi.ContainerStats{Name: p.Container, Memory: inMemory(p.Memory), Rootfs: onDisk(p.disk()), Logs: onDisk(0)})
		}
		for name, dir := range a.emptyDirs {
			pod.VolumeStats = append(pod.VolumeStats, statsapi.VolumeStats{Name: name, FsStats: *onDisk(dir.Size())})
		}
		summary.Pods = append(summary.Pods, pod)
	}
	r := k.host.Usage()
	memory, disk := inMemory(r.MemoryUsed), onDisk(r.DiskUsed)
	memory.AvailableBytes, disk.AvailableBytes, disk.CapacityBytes = bytes(r.Memory-r.MemoryUsed), bytes(r.Disk-r.DiskUsed), bytes(r.Disk)
	summary.Node = statsapi.NodeStats{
		NodeName: k.name, Memory: memory, Fs: disk, Runtime: &statsapi.RuntimeStats{ImageFs: disk, ContainerFs: disk},
		SystemContainers: []statsapi.ContainerStats{{Name: statsapi.SystemContainerPods, Memory: memory}},
	}
	return &summary
}

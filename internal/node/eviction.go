package node

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsapi "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"k8s.io/kubernetes/pkg/kubelet/eviction"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/clock"

	"github.com/kubedry/kubedry/internal/busybox"
)

const evictionPeriod = 10 * time.Second

// buildEviction sets upstream's eviction manager to watch the node's memory and disk,
// and returns its admission check.
func (k *kubelet) buildEviction(now *incarnation) (lifecycle.PodAdmitHandler, error) {
	thresholds, err := eviction.ParseThresholdConfig(nil, now.settings.EvictionHard, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	config := eviction.Config{Thresholds: thresholds, PressureTransitionPeriod: 5 * time.Minute}
	var check lifecycle.PodAdmitHandler
	now.eviction, check = eviction.NewManager(statistics{k}, config, k.evict, sharedDisk{}, sharedDisk{}, k.recorder, k.ref(), clock.RealClock{}, true)
	return check, nil
}

// evict is an eviction.KillPodFunc: it stops a pod on the kubelet's own account and waits for that.
func (k *kubelet) evict(pod *corev1.Pod, _ bool, grace *int64, explain func(*corev1.PodStatus)) error {
	if w := k.worker(pod); w != nil {
		w.order(&stopOrder{grace: grace, explain: explain})
		<-w.stopped
	}
	return nil
}

// resources returns what the node has, and what its pods use.
func (k *kubelet) resources() busybox.Resources {
	has := k.machine.Status.Capacity
	r := busybox.Resources{Cores: has.Cpu().Value(), Memory: has.Memory().Value(), Disk: cmp.Or(has.StorageEphemeral().Value(), usualDisk)}
	for _, a := range k.activity() {
		r.MemoryUsed, r.DiskUsed = r.MemoryUsed+a.memory(), r.DiskUsed+a.disk()
	}
	return r
}

// usualDisk is that of a node that reports none.
const usualDisk = 100 << 30

type statistics struct{ kubelet *kubelet }

func (s statistics) Get(ctx context.Context, _ bool) (*statsapi.Summary, error) {
	return s.GetCPUAndMemoryStats(ctx)
}

func (s statistics) GetCPUAndMemoryStats(context.Context) (*statsapi.Summary, error) {
	bytes := func(n int64) *uint64 { return new(uint64(max(0, n))) }
	inMemory := func(n int64) *statsapi.MemoryStats {
		return &statsapi.MemoryStats{Time: metav1.Now(), WorkingSetBytes: bytes(n)}
	}
	onDisk := func(n int64) *statsapi.FsStats { return &statsapi.FsStats{Time: metav1.Now(), UsedBytes: bytes(n)} }
	var summary statsapi.Summary
	for _, a := range s.kubelet.activity() {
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
	r := s.kubelet.host.Usage()
	memory, disk := inMemory(r.MemoryUsed), onDisk(r.DiskUsed)
	memory.AvailableBytes, disk.AvailableBytes, disk.CapacityBytes = bytes(r.Memory-r.MemoryUsed), bytes(r.Disk-r.DiskUsed), bytes(r.Disk)
	summary.Node = statsapi.NodeStats{
		NodeName: s.kubelet.name, Memory: memory, Fs: disk, Runtime: &statsapi.RuntimeStats{ImageFs: disk, ContainerFs: disk},
		SystemContainers: []statsapi.ContainerStats{{Name: statsapi.SystemContainerPods, Memory: memory}},
	}
	return &summary, nil
}

// sharedDisk is one file system for everything, on which nothing can be reclaimed.
type sharedDisk struct{}

func (sharedDisk) HasDedicatedImageFs(context.Context) (bool, error)     { return false, nil }
func (sharedDisk) HasDedicatedContainerFs(context.Context) (bool, error) { return false, nil }
func (sharedDisk) DeleteUnusedImages(context.Context) error              { return nil }
func (sharedDisk) DeleteAllUnusedContainers(context.Context) error       { return nil }

package node

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsapi "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"k8s.io/kubernetes/pkg/kubelet/eviction"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/clock"
)

const evictionPeriod = 10 * time.Second

// buildEviction sets upstream's eviction manager to watch the node's memory,
// and returns its admission check.
func (k *kubelet) buildEviction() (lifecycle.PodAdmitHandler, error) {
	thresholds, err := eviction.ParseThresholdConfig(nil, map[string]string{"memory.available": "100Mi"}, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	config := eviction.Config{Thresholds: thresholds, PressureTransitionPeriod: 5 * time.Minute}
	var check lifecycle.PodAdmitHandler
	k.eviction, check = eviction.NewManager(memoryStats{k}, config, k.evict, sharedDisk{}, sharedDisk{}, k.recorder, k.ref(), clock.RealClock{}, false)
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

type memoryStats struct{ kubelet *kubelet }

func (s memoryStats) Get(ctx context.Context, _ bool) (*statsapi.Summary, error) {
	return s.GetCPUAndMemoryStats(ctx)
}

func (s memoryStats) GetCPUAndMemoryStats(context.Context) (*statsapi.Summary, error) {
	using := func(bytes int64) *statsapi.MemoryStats {
		return &statsapi.MemoryStats{Time: metav1.Now(), WorkingSetBytes: new(uint64(bytes))}
	}
	var summary statsapi.Summary
	var onNode int64
	for _, a := range s.kubelet.activity() {
		pod := statsapi.PodStats{PodRef: statsapi.PodReference{Name: a.Pod.Name, Namespace: a.Pod.Namespace, UID: string(a.Pod.UID)}}
		var inPod int64
		for _, p := range a.Running {
			pod.Containers = append(pod.Containers, statsapi.ContainerStats{Name: p.Container, Memory: using(p.Memory)})
			inPod += p.Memory
		}
		pod.Memory = using(inPod)
		summary.Pods = append(summary.Pods, pod)
		onNode += inPod
	}
	memory := using(onNode)
	memory.AvailableBytes = new(uint64(max(0, s.kubelet.machine.Status.Capacity.Memory().Value()-onNode)))
	summary.Node.Memory = memory
	summary.Node.SystemContainers = []statsapi.ContainerStats{{Name: statsapi.SystemContainerPods, Memory: memory}}
	return &summary, nil
}

// sharedDisk is one file system for everything, on which nothing can be reclaimed.
type sharedDisk struct{}

func (sharedDisk) HasDedicatedImageFs(context.Context) (bool, error)     { return false, nil }
func (sharedDisk) HasDedicatedContainerFs(context.Context) (bool, error) { return false, nil }
func (sharedDisk) DeleteUnusedImages(context.Context) error              { return nil }
func (sharedDisk) DeleteAllUnusedContainers(context.Context) error       { return nil }

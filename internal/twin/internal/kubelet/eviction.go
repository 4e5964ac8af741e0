package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/eviction"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/clock"
)

const (
	// evictionPeriod is evictionMonitoringPeriod in k8s.io/kubernetes/pkg/kubelet/kubelet.go.
	evictionPeriod = 10 * time.Second
	// pressureTransitionPeriod is the default of a kubelet's evictionPressureTransitionPeriod.
	pressureTransitionPeriod = 5 * time.Minute
)

// buildEviction gives a process upstream's eviction manager, which watches the node's memory and disk. It returns the
// manager's admission handler.
func (k *kubelet) buildEviction(process *kubeletProcess) (lifecycle.PodAdmitHandler, error) {
	thresholds, err := eviction.ParseThresholdConfig(nil, process.config.EvictionHard, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	config := eviction.Config{Thresholds: thresholds, PressureTransitionPeriod: pressureTransitionPeriod}
	stats := &summaryProvider{kubelet: k, process: process, disk: -1}
	const localStorageCapacityIsolation = true
	manager, handler := eviction.NewManager(stats, config, k.evict, sharedDisk{}, sharedDisk{},
		k.recorder, k.ref(), clock.RealClock{}, localStorageCapacityIsolation)
	process.eviction = manager
	return handler, nil
}

// evict is an eviction.KillPodFunc. It asks a pod's worker to stop the pod, and waits until it has.
// It mirrors killPodNow in k8s.io/kubernetes/pkg/kubelet/pod_workers.go.
func (k *kubelet) evict(pod *corev1.Pod, _ bool, grace *int64, setStatus func(*corev1.PodStatus)) error {
	if w := k.worker(pod); w != nil {
		w.requestStop(&stopRequest{grace: grace, setStatus: setStatus})
		<-w.stopped
	}
	return nil
}

// sharedDisk tells the eviction manager that images and containers share the node's one file system, and that nothing
// on it can be reclaimed.
type sharedDisk struct{}

func (sharedDisk) HasDedicatedImageFs(context.Context) (bool, error) { return false, nil }

func (sharedDisk) HasDedicatedContainerFs(context.Context) (bool, error) { return false, nil }

func (sharedDisk) DeleteUnusedImages(context.Context) error { return nil }

func (sharedDisk) DeleteAllUnusedContainers(context.Context) error { return nil }

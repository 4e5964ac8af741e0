package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/eviction"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/clock"
)

const evictionPeriod = 10 * time.Second

// buildEviction sets upstream's eviction manager to watch the node's memory and disk,
// and returns its admission check.
func (k *kubelet) buildEviction(process *kubeletProcess) (lifecycle.PodAdmitHandler, error) {
	thresholds, err := eviction.ParseThresholdConfig(nil, process.config.EvictionHard, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	config := eviction.Config{Thresholds: thresholds, PressureTransitionPeriod: 5 * time.Minute}
	var check lifecycle.PodAdmitHandler
	process.eviction, check = eviction.NewManager(&summaryProvider{kubelet: k, process: process, disk: -1}, config, k.evict, sharedDisk{}, sharedDisk{}, k.recorder, k.ref(), clock.RealClock{}, true)
	return check, nil
}

// evict is an eviction.KillPodFunc: it stops a pod on the kubelet's own account and waits for that.
func (k *kubelet) evict(pod *corev1.Pod, _ bool, grace *int64, setStatus func(*corev1.PodStatus)) error {
	if w := k.worker(pod); w != nil {
		w.requestStop(&stopRequest{grace: grace, setStatus: setStatus})
		<-w.stopped
	}
	return nil
}

// sharedDisk is one file system for everything, on which nothing can be reclaimed.
type sharedDisk struct{}

func (sharedDisk) HasDedicatedImageFs(context.Context) (bool, error)     { return false, nil }
func (sharedDisk) HasDedicatedContainerFs(context.Context) (bool, error) { return false, nil }
func (sharedDisk) DeleteUnusedImages(context.Context) error              { return nil }
func (sharedDisk) DeleteAllUnusedContainers(context.Context) error       { return nil }

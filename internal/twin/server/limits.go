package server

import (
	"cmp"
	"fmt"
	"runtime/metrics"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/plugins"
)

// docs/limits.md explains the limits on pods.
const (
	// largestCluster is how many pods Kubernetes supports.
	largestCluster = 150_000
	// By default a twin may create podsPerSlot pods for each pod that its nodes have room for, and at least
	// minPodLimit.
	podsPerSlot = 2
	minPodLimit = 1000
	// A lab may hold labPodFactor times the limit, so that one workload at the limit leaves room for the others.
	labPodFactor = 3
)

// setLimits sets the limits on pods and on memory. It ends the twin if the copy is beyond them already.
func (c *cluster) setLimits(copied []snapshot.Object, copiedBytes int) {
	c.podLimit = podLimit(c.config, copied)
	if err := checkCopiedReplicas(copied, c.podLimit); err != nil {
		c.process.abort(err)
	}
	if !c.config.Lab {
		c.process.memoryLimit.Store(memoryLimit(copiedBytes, c.podLimit))
	}
}

// podLimit returns how many pods a change may create.
func podLimit(config twin.Config, copied []snapshot.Object) int {
	nodes := snapshot.All[*corev1.Node](copied)
	if config.Source.Copy == nil {
		for _, machine := range builtin.Nodes(config.Version, config.Source.Workers) {
			nodes = append(nodes, machine.Node)
		}
	}
	if config.LeftOut != nil {
		nodes = append(nodes, config.LeftOut.Nodes...)
	}
	room := 0
	for _, node := range nodes {
		room += int(min(node.Status.Allocatable.Pods().Value(), largestCluster))
	}
	copiedPods := len(snapshot.All[*corev1.Pod](copied))
	slots := max(min(room, largestCluster), copiedPods)
	return cmp.Or(config.MaxPods, max(minPodLimit, podsPerSlot*slots))
}

// admissionLimits returns what the API server is to refuse.
//
// A rehearsal stops by itself when it has created too many pods. A refusal there would be taken for the cluster's own,
// so it ends the twin. A lab goes on for ever, so its API server must refuse the pods.
func (c *cluster) admissionLimits() plugins.Limits {
	if c.config.Lab {
		return plugins.Limits{Replicas: c.podLimit, PodsPerOwner: c.podLimit, Pods: labPodFactor * c.podLimit}
	}
	return plugins.Limits{Replicas: c.podLimit, OnRefusal: c.process.abort}
}

// checkCopiedReplicas refuses a copy with a StatefulSet so large that no real cluster's controller could have run it.
func checkCopiedReplicas(copied []snapshot.Object, podLimit int) error {
	limit := max(podLimit, largestCluster)
	for _, set := range snapshot.All[*appsv1.StatefulSet](copied) {
		replicas := int(ptr.Deref(set.Spec.Replicas, 1))
		if replicas > limit {
			return plugins.TooManyReplicas(set.Namespace, set.Name, replicas, limit)
		}
	}
	return nil
}

// A rehearsal's live heap may be baseMemory, and more for each pod that it may create and each byte of its copy.
// That is several times what any measured cluster needs. The limit is for growth that no other limit foresees.
const (
	baseMemory          = 2 << 30
	memoryPerPod        = 256 << 10
	memoryPerCopiedByte = 30
)

// memoryLimit returns how many bytes a rehearsal's live heap may have.
func memoryLimit(copiedBytes, podLimit int) uint64 {
	return baseMemory + memoryPerPod*uint64(podLimit) + memoryPerCopiedByte*uint64(copiedBytes)
}

// sizeOfCopy returns the bytes of JSON in a source's copy. It must be called before readCopy drops them.
func sizeOfCopy(src source.Source) int {
	if src.Copy == nil {
		return 0
	}
	size := 0
	for _, list := range src.Copy.Lists {
		for _, item := range list.Items {
			size += len(item)
		}
	}
	return size
}

// watchMemory returns an error once the live heap is larger than limit(), which is 0 while there is no limit.
// It runs outside the twin's clock.
func watchMemory(limit func() uint64) error {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for {
		time.Sleep(250 * time.Millisecond)
		metrics.Read(live)
		allowed := limit()
		if allowed > 0 && live[0].Value.Uint64() > allowed {
			return fmt.Errorf("the twin needs more than %d MiB of memory, which is kubedry's limit for this cluster; "+
				"--max-pods raises it", allowed>>20)
		}
	}
}

package behaviour

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/kube"
)

// maxWarmUp is the longest time that counts as a start. A pod that became ready later than that is taken to have lost
// its readiness and regained it.
const maxWarmUp = 15 * time.Minute

// profile is how long a workload's container takes, and what it uses. It is taken to outlast a change of the template.
type profile struct {
	startup, warmUp time.Duration
	// work is how long the container takes to exit with 0. It is zero if the container was not seen to do so.
	work time.Duration
	load Load
	// usage is the median of the pods.
	usage usage
	// byPod has the usage of each pod that was measured.
	byPod map[types.UID]usage
}

// usage is what a container uses. The zero value means that it was not measured.
type usage struct{ milliCPU, memory int64 }

// applyTo overrides the parts of a prediction that the profile knows.
func (p *profile) applyTo(prediction *Prediction, pod *corev1.Pod) {
	used := cmp.Or(p.byPod[pod.UID], p.usage)
	prediction.Startup, prediction.WarmUp, prediction.Load = p.startup, p.warmUp, p.load
	prediction.MilliCPU = cmp.Or(used.milliCPU, prediction.MilliCPU)
	prediction.Memory = cmp.Or(used.memory, prediction.Memory)
}

// samples collects what the pods of a workload show about one of its containers.
type samples struct {
	startup, warmUp, work []time.Duration
	// milliCPU is from the ready pods, and memory from all the running ones.
	milliCPU, memory []int64
	byPod            map[types.UID]usage
	// ready counts the ready pods, whether they were measured or not.
	ready int64
}

// learnProfiles returns the profile of each container that has run in the source.
func learnProfiles(source Source) map[WorkloadContainer]*profile {
	measured := newMeasurements(source.Objects)
	all := map[WorkloadContainer]*samples{}
	for _, pod := range source.Pods {
		for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			status, key := kube.ContainerStatusOf(pod, c.Name), source.keyOf(pod, c.Name)
			if !hasRun(status) {
				continue
			}
			if all[key] == nil {
				all[key] = &samples{byPod: map[types.UID]usage{}}
			}
			all[key].add(pod, c, status, measured.usageOf(pod, c))
		}
	}
	profiles := map[WorkloadContainer]*profile{}
	for key, s := range all {
		profiles[key] = &profile{
			startup: median(s.startup),
			warmUp:  median(s.warmUp),
			work:    median(s.work),
			load:    s.load(key),
			usage:   usage{milliCPU: median(s.milliCPU), memory: median(s.memory)},
			byPod:   s.byPod,
		}
	}
	return profiles
}

// load returns the CPU that the ready pods use together. It returns zero for a workload whose pods do not share their
// work, because each has that of its own node or its own run.
func (s *samples) load(key WorkloadContainer) Load {
	if len(s.milliCPU) == 0 || key.Workload.Is(kube.KindDaemonSet, kube.KindJob, kube.KindCronJob, kube.KindPod) {
		return Load{}
	}
	var total int64
	for _, used := range s.milliCPU {
		total += used
	}
	return Load{WorkloadContainer: key, MilliCPU: total * s.ready / int64(len(s.milliCPU))}
}

// add takes the samples that one pod's container gives.
func (s *samples) add(pod *corev1.Pod, c *corev1.Container, status corev1.ContainerStatus, used usage) {
	end := status.State.Terminated
	if end != nil && end.ExitCode == 0 && pod.DeletionTimestamp == nil && !end.StartedAt.IsZero() {
		s.work = append(s.work, max(time.Second, end.FinishedAt.Sub(end.StartedAt.Time)))
	}
	if status.State.Running == nil {
		return
	}
	if limit := c.Resources.Limits.Memory().Value(); limit > 0 {
		used.memory = min(used.memory, limit) // the container has not been killed, so any excess is cache
	}
	measured := used != usage{}
	if measured {
		s.byPod[pod.UID] = used
		s.memory = append(s.memory, used.memory)
	}
	if !kube.IsServing(pod) {
		return
	}
	s.ready++
	if measured {
		s.milliCPU = append(s.milliCPU, used.milliCPU)
	}
	if took, ok := timeToReady(pod, status.State.Running); ok {
		startup, warmUp := splitStart(c, took)
		s.startup = append(s.startup, startup)
		s.warmUp = append(s.warmUp, warmUp)
	}
}

// timeToReady returns how long after a container's start its pod became ready, if the status of the ready pod shows it.
func timeToReady(pod *corev1.Pod, running *corev1.ContainerStateRunning) (time.Duration, bool) {
	_, ready := podutil.GetPodCondition(&pod.Status, corev1.ContainersReady)
	if ready == nil {
		ready = podutil.GetPodReadyCondition(pod.Status)
	}
	if ready.LastTransitionTime.IsZero() {
		return 0, false
	}
	took := ready.LastTransitionTime.Sub(running.StartedAt.Time)
	return took, took >= 0 && took <= maxWarmUp
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// splitStart works out a container's Startup and WarmUp from the time that it took to be ready. The delays of its
// probes say nothing about the process. A process that was not killed must have passed its other probes in time.
func splitStart(c *corev1.Container, took time.Duration) (startup, warmUp time.Duration) {
	first := cmp.Or(c.StartupProbe, c.ReadinessProbe)
	if first == nil {
		return 0, 0
	}
	period, delay := seconds(first.PeriodSeconds), seconds(first.InitialDelaySeconds)
	if p := c.ReadinessProbe; p != nil {
		took -= seconds(p.PeriodSeconds * (p.SuccessThreshold - 1))
		if seconds(p.InitialDelaySeconds) > delay {
			period, delay = seconds(p.PeriodSeconds), seconds(p.InitialDelaySeconds)
		}
	}
	if took <= delay+period+time.Second {
		return 0, 0 // the very first probe may have passed
	}
	warmUp = took - period/2 // this is halfway between the last probe that failed and the one that passed
	if p := cmp.Or(c.StartupProbe, c.LivenessProbe); p != nil {
		killedAfter := seconds(p.InitialDelaySeconds + p.PeriodSeconds*(p.FailureThreshold-1))
		if warmUp >= killedAfter {
			return 0, warmUp
		}
	}
	return warmUp, warmUp
}

// median returns the upper median, or zero if there are no values.
func median[T cmp.Ordered](values []T) (middle T) {
	if len(values) > 0 {
		middle = slices.Sorted(slices.Values(values))[len(values)/2]
	}
	return middle
}

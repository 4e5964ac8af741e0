package behaviour

import (
	"cmp"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// longestWarmUp is the most that counts as a start. A pod that became ready later had lost readiness meanwhile.
const maxWarmUp = 15 * time.Minute

// habit is how a container of a workload goes about its work. It is taken to outlast a change of template.
type profile struct {
	startup, warmUp time.Duration
	// work is how long it takes to end with 0, if it was seen to.
	work  time.Duration
	load  Load
	usage usage
	// own has the usage of each pod that was measured.
	own map[types.UID]usage
}

type usage struct{ milliCPU, memory int64 }

func (h *profile) applyTo(b *Prediction, pod *corev1.Pod) {
	used := cmp.Or(h.own[pod.UID], h.usage)
	b.Startup, b.WarmUp, b.Load = h.startup, h.warmUp, h.load
	b.MilliCPU, b.Memory = cmp.Or(used.milliCPU, b.MilliCPU), cmp.Or(used.memory, b.Memory)
}

type samples struct {
	startup, warmUp, work []time.Duration
	milliCPU, memory      []int64
	own                   map[types.UID]usage
	ready                 int64
}

func learnProfiles(source Source) map[WorkloadContainer]*profile {
	measure, all := measurements(source.Objects), map[WorkloadContainer]*samples{}
	for _, pod := range source.Pods {
		for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			status, key := kube.ContainerStatusOf(pod, c.Name), source.keyOf(pod, c.Name)
			if !hasRun(status) {
				continue
			}
			if all[key] == nil {
				all[key] = &samples{own: map[types.UID]usage{}}
			}
			all[key].add(pod, c, status, measure(pod, c))
		}
	}
	profiles := map[WorkloadContainer]*profile{}
	for key, s := range all {
		h := &profile{startup: median(s.startup), warmUp: median(s.warmUp), work: median(s.work), usage: usage{median(s.milliCPU), median(s.memory)}, own: s.own}
		// The others each have work of their own: a node's, a run's, or all there is.
		if len(s.milliCPU) > 0 && !key.Lineage.Is(kube.KindDaemonSet, kube.KindJob, kube.KindCronJob, kube.KindPod) {
			h.load.WorkloadContainer = key
			for _, used := range s.milliCPU {
				h.load.MilliCPU += used
			}
			h.load.MilliCPU = h.load.MilliCPU * s.ready / int64(len(s.milliCPU))
		}
		profiles[key] = h
	}
	return profiles
}

func (s *samples) add(pod *corev1.Pod, c *corev1.Container, status corev1.ContainerStatus, used usage) {
	if end := status.State.Terminated; end != nil && end.ExitCode == 0 && pod.DeletionTimestamp == nil && !end.StartedAt.IsZero() {
		s.work = append(s.work, max(time.Second, end.FinishedAt.Sub(end.StartedAt.Time)))
	}
	if status.State.Running == nil {
		return
	}
	if limit := c.Resources.Limits.Memory().Value(); limit > 0 {
		used.memory = min(used.memory, limit) // it lives, so the rest is cache
	}
	if used != (usage{}) {
		s.own[pod.UID], s.memory = used, append(s.memory, used.memory)
	}
	if !podutil.IsPodReady(pod) || pod.DeletionTimestamp != nil {
		return
	}
	if s.ready++; used != (usage{}) {
		s.milliCPU = append(s.milliCPU, used.milliCPU)
	}
	_, ready := podutil.GetPodCondition(&pod.Status, corev1.ContainersReady)
	if ready = cmp.Or(ready, podutil.GetPodReadyCondition(pod.Status)); !ready.LastTransitionTime.IsZero() {
		if took := ready.LastTransitionTime.Sub(status.State.Running.StartedAt.Time); took >= 0 && took <= maxWarmUp {
			startup, warmUp := splitStart(c, took)
			s.startup, s.warmUp = append(s.startup, startup), append(s.warmUp, warmUp)
		}
	}
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// splitStart says what the time that c took to be ready proves of its process.
// Its probes' own delays prove nothing, and it was alive for as long as it was not killed.
func splitStart(c *corev1.Container, took time.Duration) (startup, warmUp time.Duration) {
	gate := cmp.Or(c.StartupProbe, c.ReadinessProbe)
	if gate == nil {
		return 0, 0
	}
	period, delay := seconds(gate.PeriodSeconds), seconds(gate.InitialDelaySeconds)
	if p := c.ReadinessProbe; p != nil {
		took -= seconds(p.PeriodSeconds * (p.SuccessThreshold - 1))
		if seconds(p.InitialDelaySeconds) > delay {
			period, delay = seconds(p.PeriodSeconds), seconds(p.InitialDelaySeconds)
		}
	}
	if took <= delay+period+time.Second {
		return 0, 0
	}
	warmUp = took - period/2 // between the last probe that failed and the one that passed
	if p := cmp.Or(c.StartupProbe, c.LivenessProbe); p != nil && warmUp >= seconds(p.InitialDelaySeconds+p.PeriodSeconds*(p.FailureThreshold-1)) {
		return 0, warmUp
	}
	return warmUp, warmUp
}

// measurements returns what a container used: by the metrics API, or else by its workload's autoscaler.
func measurements(objects []snapshot.Object) func(*corev1.Pod, *corev1.Container) usage {
	measured := map[WorkloadContainer]usage{}
	for _, m := range snapshot.All[*metrics.PodMetrics](objects) {
		for _, c := range m.Containers {
			measured[WorkloadContainer{kube.KindPod.Named(m.Namespace, m.Name), c.Name}] = usage{c.Usage.Cpu().MilliValue(), c.Usage.Memory().Value()}
		}
	}
	averages := map[WorkloadContainer]corev1.ResourceList{} // a whole pod's has no Container
	for _, hpa := range snapshot.All[*autoscalingv2.HorizontalPodAutoscaler](objects) {
		note := func(container string, name corev1.ResourceName, average *resource.Quantity) {
			key := WorkloadContainer{kube.ScaleTarget(hpa), container}
			if average != nil {
				averages[key] = quota.Add(averages[key], corev1.ResourceList{name: *average})
			}
		}
		for _, m := range hpa.Status.CurrentMetrics {
			if r := m.Resource; r != nil {
				note("", r.Name, r.Current.AverageValue)
			} else if r := m.ContainerResource; r != nil {
				note(r.Container, r.Name, r.Current.AverageValue)
			}
		}
	}
	return func(pod *corev1.Pod, c *corev1.Container) usage {
		if used, ok := measured[WorkloadContainer{kube.KindPod.Named(pod.Namespace, pod.Name), c.Name}]; ok {
			return used
		}
		if own, ok := averages[WorkloadContainer{kube.Lineage(pod), c.Name}]; ok {
			return usage{own.Cpu().MilliValue(), own.Memory().Value()}
		}
		whole, requests := averages[WorkloadContainer{kube.Lineage(pod), ""}], resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		share := func(name corev1.ResourceName) float64 {
			if own, all := c.Resources.Requests[name], requests[name]; !all.IsZero() {
				return own.AsApproximateFloat64() / all.AsApproximateFloat64()
			}
			return 1 / float64(len(pod.Spec.Containers))
		}
		return usage{
			int64(math.Round(float64(whole.Cpu().MilliValue()) * share(corev1.ResourceCPU))),
			int64(float64(whole.Memory().Value()) * share(corev1.ResourceMemory)),
		}
	}
}

func median[T cmp.Ordered](values []T) (middle T) {
	if len(values) > 0 {
		middle = slices.Sorted(slices.Values(values))[len(values)/2]
	}
	return middle
}

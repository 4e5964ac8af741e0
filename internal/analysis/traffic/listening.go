package traffic

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/endpointslice"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file decides which ports a program is taken to listen on.

// listens reports whether a pod behind a Service is taken to listen on a port.
//
// As in a lab, a pod listens on the ports that it declares, or on all if it declares none. Since a declaration binds
// no program, what the cluster did before the change counts for more, and so do the pod's own settings.
func (c *cluster) listens(service *corev1.Service, pod *corev1.Pod, port int32) bool {
	if slices.Contains(kube.DeclaredPorts(pod), port) {
		return true
	}
	if c.isOnlyState {
		return kube.Listens(pod, port) || isHeadless(service) || graph.IsToldToListen(c.State, pod, port)
	}
	workload := c.WorkloadOf(pod)
	if c.before.usesUndeclaredPort(workload, port) {
		return true
	}
	if c.joinsServersOf(service, workload, port) {
		return false
	}
	return kube.Listens(pod, port) || graph.IsToldToListen(c.State, pod, port) ||
		c.runsNewProgram(pod) && c.isFurtherPort(service, pod, port)
}

// isFurtherPort reports whether a Service lists a port beside all those that a pod declares for its work.
// The port is then no slip for one of those. A port that the Service served before must not lead elsewhere now.
func (c *cluster) isFurtherPort(service *corev1.Service, pod *corev1.Pod, port int32) bool {
	targets := sets.New[int32]()
	old := c.before.service(kube.KindService.Of(service))
	for _, listed := range service.Spec.Ports {
		target, err := endpointslice.FindPort(pod, &listed)
		if err != nil {
			continue
		}
		if int32(target) == port && old != nil {
			if _, existed := kube.FindServicePort(old, intstr.FromInt32(listed.Port)); existed {
				return false
			}
		}
		targets.Insert(int32(target))
	}
	for _, container := range pod.Spec.Containers {
		for _, declared := range container.Ports {
			if !targets.Has(declared.ContainerPort) && !IsForOwnUse(declared.Name) {
				return false
			}
		}
	}
	return targets.Has(port)
}

// isForMonitoring reports whether a port's name says that only monitoring calls it.
func isForMonitoring(name string) bool {
	return containsAny(name, "metrics", "exporter", "prom", "health")
}

// IsForOwnUse reports whether a port's name says that a workload's clients do not call it.
func IsForOwnUse(name string) bool {
	return isForMonitoring(name) || containsAny(name, "gossip", "memberlist", "pprof", "debug")
}

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// runsNewProgram reports whether a pod's workload is new, or has an image that it did not have before the change.
func (c *cluster) runsNewProgram(pod *corev1.Pod) bool {
	workload := c.WorkloadOf(pod)
	old, now := c.before.Workload(workload), c.Workload(workload)
	sameImage := func(a, b corev1.Container) bool { return a.Image == b.Image }
	return now != nil && (old == nil || !slices.EqualFunc(old.Spec().Containers, now.Spec().Containers, sameImage))
}

// usesUndeclaredPort reports whether a Service sends a port to pods of a workload that do not declare it.
func (c *cluster) usesUndeclaredPort(workload kube.Ref, port int32) bool {
	key := workloadPort{workload, port}
	if uses, isKnown := c.undeclared[key]; isKnown {
		return uses
	}
	isUndeclaring := func(pod *corev1.Pod) bool {
		return c.WorkloadOf(pod) == workload && !slices.Contains(kube.DeclaredPorts(pod), port)
	}
	isTarget := func(p corev1.ServicePort) bool { return cmp.Or(p.TargetPort.IntVal, p.Port) == port }
	c.undeclared[key] = slices.ContainsFunc(observe.InNamespace(c.Services, workload.Namespace),
		func(service *corev1.Service) bool {
			// The clients of a headless Service dial its pods on any port.
			sendsPort := isHeadless(service) || slices.ContainsFunc(service.Spec.Ports, isTarget)
			return sendsPort && slices.ContainsFunc(c.endpointPods(service), isUndeclaring)
		})
	return c.undeclared[key]
}

type workloadPort struct {
	workload kube.Ref
	port     int32
}

// joinsServersOf reports whether a workload is new behind a Service, beside one from before that declares the port.
// A pod that declares no port is then evidently of another sort, such as a worker that shares the server's labels.
func (c *cluster) joinsServersOf(service *corev1.Service, workload kube.Ref, port int32) bool {
	old := c.before.backendsOf(c.before.service(kube.KindService.Of(service)))
	return !slices.Contains(old, workload) && slices.ContainsFunc(c.endpointPods(service), func(pod *corev1.Pod) bool {
		return slices.Contains(old, c.WorkloadOf(pod)) && slices.Contains(kube.DeclaredPorts(pod), port)
	})
}

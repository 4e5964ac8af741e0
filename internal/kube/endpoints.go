package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/probe"
	"k8s.io/utils/ptr"
)

// Backend is an endpoint of a Service port.
type Backend struct {
	discoveryv1.Endpoint
	Port int32
}

// Backends returns the ready endpoints behind one port of a Service, given its slices.
func Backends(port corev1.ServicePort, endpointSlices []*discoveryv1.EndpointSlice) []Backend {
	return backendsThat(IsEndpointReady, port, endpointSlices)
}

// TerminatingBackends returns the endpoints behind one port of a Service that are terminating and still serving.
// kube-proxy uses them while there is no ready one: see CategorizeEndpoints in k8s.io/kubernetes/pkg/proxy/topology.go.
func TerminatingBackends(port corev1.ServicePort, endpointSlices []*discoveryv1.EndpointSlice) []Backend {
	isLeaving := func(e discoveryv1.Endpoint) bool {
		return ptr.Deref(e.Conditions.Terminating, false) && ptr.Deref(e.Conditions.Serving, true)
	}
	return backendsThat(isLeaving, port, endpointSlices)
}

func backendsThat(
	count func(discoveryv1.Endpoint) bool, port corev1.ServicePort, endpointSlices []*discoveryv1.EndpointSlice,
) []Backend {
	var backends []Backend
	for _, slice := range endpointSlices {
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			return ptr.Deref(p.Name, "") == port.Name
		})
		if i < 0 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if count(endpoint) {
				backends = append(backends, Backend{Endpoint: endpoint, Port: ptr.Deref(slice.Ports[i].Port, 0)})
			}
		}
	}
	return backends
}

// Listens reports whether pod answers on port. A container that declares ports is assumed
// to listen on those ports and on the ports of its probes. A container that declares no port
// is assumed to listen on every port.
func Listens(pod *corev1.Pod, port int32) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return len(c.Ports) == 0 }) ||
		slices.Contains(DeclaredPorts(pod), port)
}

// HasPreStopHookFor reports whether the container that has a port has a preStop hook.
// If no container declares the port, any of them may have it.
func HasPreStopHookFor(pod *corev1.Pod, port int32) bool {
	servers := Filter(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
	})
	if len(servers) == 0 {
		servers = pod.Spec.Containers
	}
	return slices.ContainsFunc(servers, func(c corev1.Container) bool {
		return c.Lifecycle != nil && c.Lifecycle.PreStop != nil
	})
}

// DeclaredPorts returns the ports that pod's containers name or are probed on, in order.
func DeclaredPorts(pod *corev1.Pod) []int32 {
	var ports []int32
	for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		for _, p := range c.Ports {
			ports = append(ports, p.ContainerPort)
		}
		for _, p := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe, c.LivenessProbe} {
			if port, ok := ProbedPort(p, c); ok {
				ports = append(ports, port)
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// ProbedPort returns the port that a probe of c connects to, if it has one.
func ProbedPort(p *corev1.Probe, c *corev1.Container) (int32, bool) {
	switch {
	case p == nil:
		return 0, false
	case p.GRPC != nil:
		return p.GRPC.Port, true
	case p.HTTPGet != nil:
		port, err := probe.ResolveContainerPort(p.HTTPGet.Port, c)
		return int32(port), err == nil
	case p.TCPSocket != nil:
		port, err := probe.ResolveContainerPort(p.TCPSocket.Port, c)
		return int32(port), err == nil
	}
	return 0, false
}

// EndpointSlicesOf returns the EndpointSlices of a Service.
func EndpointSlicesOf(
	lister discoverylisters.EndpointSliceLister, namespace, service string,
) []*discoveryv1.EndpointSlice {
	ofService := labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service})
	found, _ := lister.EndpointSlices(namespace).List(ofService) // a lister never fails
	return found
}

// ServiceSelects reports whether a Service selects the pods of its namespace that have these labels.
// A Service with no selector selects no pod.
func ServiceSelects(service *corev1.Service, have labels.Set) bool {
	return len(service.Spec.Selector) > 0 && labels.ValidatedSetSelector(service.Spec.Selector).Matches(have)
}

// ChangesWithRelease reports whether a label is named as one whose value is a version.
func ChangesWithRelease(label string) bool {
	return strings.Contains(label, "version") || strings.HasSuffix(label, "chart")
}

// IsEndpointReady reports whether an endpoint takes traffic. An endpoint with no Ready condition does.
func IsEndpointReady(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }

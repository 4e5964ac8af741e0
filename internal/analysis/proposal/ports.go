package proposal

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the options that make the ports of a Service agree with its pods and its clients.

func portPath(service *corev1.Service, i int) Path {
	return Fields("spec", "ports").Item(i, "port", intstr.FromInt32(service.Spec.Ports[i].Port))
}

// containerPorts returns the ports that some workloads' containers declare, each once.
func containerPorts(workloads []*observe.Workload) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, w := range workloads {
		for _, c := range slices.Concat(w.Spec().Containers, w.Spec().InitContainers) {
			ports = append(ports, kube.Filter(c.Ports, func(port corev1.ContainerPort) bool {
				return !slices.Contains(ports, port)
			})...)
		}
	}
	return ports
}

// isTargetOf returns a test for the container port that a Service's port leads to.
func isTargetOf(port corev1.ServicePort) func(corev1.ContainerPort) bool {
	return func(target corev1.ContainerPort) bool {
		return target.Protocol == port.Protocol && isNamed(port.TargetPort, target.Name, target.ContainerPort)
	}
}

// isNamed reports whether a reference is to the port with that name and number.
func isNamed(reference intstr.IntOrString, name string, number int32) bool {
	if reference.Type == intstr.String {
		return reference.StrVal == name
	}
	return reference.IntVal == number
}

// formerPort returns what a Service's port was before the change, if it can be told. old may be nil.
func formerPort(old *corev1.Service, port corev1.ServicePort) (corev1.ServicePort, bool) {
	if old == nil {
		return corev1.ServicePort{}, false
	}
	return theOne(old.Spec.Ports,
		func(was corev1.ServicePort) bool { return was.Port == port.Port && was.Protocol == port.Protocol },
		func(was corev1.ServicePort) bool { return was.Name == port.Name })
}

func (p proposer) correctTargetPorts(m measure.CorrectTargetPorts) []Option {
	service, old := serviceIn(p.After, m.Service), serviceIn(p.Before, m.Service)
	declared := containerPorts(backendsOf(p.After, service))
	if len(declared) == 0 {
		return nil
	}
	var edits []Edit
	var moves []string
	for i, port := range service.Spec.Ports {
		if slices.ContainsFunc(declared, isTargetOf(port)) {
			continue
		}
		var formerTarget corev1.ContainerPort
		if was, existed := formerPort(old, port); existed {
			formerTarget, _ = theOne(containerPorts(backendsOf(p.Before, old)), isTargetOf(was))
		}
		if target, found := meantTarget(service, port, declared, formerTarget); found {
			edits = append(edits, SetTo(portPath(service, i).To("targetPort"), target))
			moves = append(moves, fmt.Sprintf("port %d to the targetPort %s", port.Port, &target))
		}
	}
	return only(m.Service, fmt.Sprintf("Have %s send %s.", m.Service, strings.Join(moves, ", and ")), edits...)
}

// meantTarget picks the container port for a Service's port. former is the one that it led to before, or is zero.
func meantTarget(
	service *corev1.Service, port corev1.ServicePort, declared []corev1.ContainerPort, former corev1.ContainerPort,
) (intstr.IntOrString, bool) {
	isUnused := func(c corev1.ContainerPort) bool {
		leadsThere := func(other corev1.ServicePort) bool { return isTargetOf(other)(c) }
		return !slices.ContainsFunc(service.Spec.Ports, leadsThere)
	}
	declared = kube.Filter(declared, func(c corev1.ContainerPort) bool { return c.Protocol == port.Protocol })
	target, found := theOne(declared,
		func(c corev1.ContainerPort) bool { return c.ContainerPort == former.ContainerPort },
		func(c corev1.ContainerPort) bool { return c.Name != "" && c.Name == former.Name },
		func(c corev1.ContainerPort) bool { return isUnused(c) && c.Name != "" && c.Name == port.Name },
		func(c corev1.ContainerPort) bool { return isUnused(c) && isForClients(c) })
	// While a rollout moves the port, only what the old pods and the new ones share leads to both.
	keepsNumber := target.ContainerPort == former.ContainerPort
	isRenamed := keepsNumber && target.Name != former.Name
	if target.Name == "" || isRenamed || keepsNumber && port.TargetPort.Type == intstr.Int {
		return intstr.FromInt32(target.ContainerPort), found
	}
	return intstr.FromString(target.Name), found
}

// matchPort has a route follow the Service. For any other client the Service serves the old port too.
func (p proposer) matchPort(m measure.MatchPort) []Option {
	service, old := serviceIn(p.After, m.Service), serviceIn(p.Before, m.Service)
	if service == nil {
		return nil
	}
	var former corev1.ServicePort
	if old != nil {
		former, _ = theOne(old.Spec.Ports, func(was corev1.ServicePort) bool {
			return isNamed(m.Port, was.Name, was.Port)
		})
	}
	port, found := theOne(service.Spec.Ports,
		func(port corev1.ServicePort) bool { return port.Port == former.Port },
		func(port corev1.ServicePort) bool { return former.Port != 0 && port.Name == former.Name },
		func(port corev1.ServicePort) bool { return port.TargetPort == former.TargetPort },
		func(port corev1.ServicePort) bool { return port.TargetPort == m.Port },
		func(corev1.ServicePort) bool { return former.Port == 0 || len(old.Spec.Ports) == 1 })
	if !found {
		return nil
	}
	if backends := routeBackends(p.After, m.From); len(backends) > 0 {
		return repointPort(m, backends, port)
	}
	if former.Port == 0 || m.Port.Type != intstr.Int {
		return nil
	}
	return serveBothPorts(service, port, former.Port)
}

func serveBothPorts(service *corev1.Service, port corev1.ServicePort, old int32) []Option {
	nameOf := func(number int32) string { return fmt.Sprintf("%s-%d", strings.ToLower(string(port.Protocol)), number) }
	var edits []Edit
	if port.Name == "" { // only a Service's single port may have no name
		edits = append(edits, SetTo(portPath(service, 0).To("name"), nameOf(port.Port)))
	}
	added := corev1.ServicePort{Name: nameOf(old), Port: old, TargetPort: port.TargetPort}
	if port.Protocol != corev1.ProtocolTCP {
		added.Protocol = port.Protocol
	}
	object := kube.KindService.Of(service)
	summary := fmt.Sprintf("Have %s serve port %d beside %d, until its clients have moved.", object, old, port.Port)
	return only(object, summary, append(edits, AppendTo(Fields("spec", "ports"), added))...)
}

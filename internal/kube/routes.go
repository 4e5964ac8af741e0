package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// FindServicePort returns the port of a Service that has a name or a number. It prefers TCP.
func FindServicePort(service *corev1.Service, wanted intstr.IntOrString) (corev1.ServicePort, bool) {
	var found corev1.ServicePort
	for _, port := range service.Spec.Ports {
		matches := wanted.Type == intstr.String && port.Name == wanted.StrVal || port.Port == wanted.IntVal
		if matches && (found.Port == 0 || port.Protocol == corev1.ProtocolTCP) {
			found = port
		}
	}
	return found, found.Port != 0
}

// PortOrTargetPort returns the port of a Service that has the targetPort named, unless named is one of its ports.
func PortOrTargetPort(service *corev1.Service, named intstr.IntOrString) intstr.IntOrString {
	if _, exists := FindServicePort(service, named); exists {
		return named
	}
	for _, port := range service.Spec.Ports {
		if port.TargetPort == named {
			return intstr.FromInt32(port.Port)
		}
	}
	return named
}

// ReleaseLabels returns the labels that say which installation an object is a part of.
func ReleaseLabels(object metav1.Object) labels.Set {
	release := labels.Set{}
	for _, key := range []string{"name", "instance", "component"} {
		if value := object.GetLabels()["app.kubernetes.io/"+key]; value != "" {
			release["app.kubernetes.io/"+key] = value
		}
	}
	return release
}

// NamesController reports whether a pod is given the name that a class has for its controller.
func NamesController(spec *corev1.PodSpec, controller string) bool {
	return controller != "" && hasSetting(spec, func(word string) bool {
		return word == controller || strings.HasSuffix(word, "="+controller)
	})
}

// HasFlag reports whether a pod has a boolean flag switched on.
func HasFlag(spec *corev1.PodSpec, flag string) bool {
	return hasSetting(spec, func(word string) bool { return word == flag || word == flag+"=true" })
}

// hasSetting reports whether a word of a pod's commands, or the value of one of its variables, matches.
func hasSetting(spec *corev1.PodSpec, matches func(string) bool) bool {
	return slices.ContainsFunc(spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Command, matches) || slices.ContainsFunc(container.Args, matches) ||
			slices.ContainsFunc(container.Env, func(env corev1.EnvVar) bool { return matches(env.Value) })
	})
}

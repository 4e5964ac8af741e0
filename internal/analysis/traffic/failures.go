package traffic

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file puts into words the failures that several kinds of edge share.

func noService(service kube.Ref) Failure {
	return Failure{
		Hop:     NoService,
		At:      service,
		Message: "it does not exist",
		Advice:  "Keep or create the Service, or change what names it.",
	}
}

func missing(object kube.Ref, consequence, advice string) Failure {
	return Failure{Hop: Missing, At: object, Message: "it does not exist, so " + consequence, Advice: advice}
}

func noPort(service *corev1.Service, wanted intstr.IntOrString) Failure {
	ports := textfmt.Each(service.Spec.Ports, func(port corev1.ServicePort) string {
		text := strings.TrimSuffix(fmt.Sprintf("%d/%s", port.Port, port.Protocol), "/TCP")
		if port.Name == "" {
			return text
		}
		return fmt.Sprintf("%s (%s)", text, port.Name)
	})
	message := "it has no port " + wanted.String()
	if len(ports) > 0 {
		message += ", only " + textfmt.Some(ports, 4)
	}
	return Failure{
		Hop:         NoPort,
		At:          kube.KindService.Of(service),
		Message:     message,
		MissingPort: wanted,
		Advice:      "Give the Service that port, or use one that it has. To move a port, serve both for a time.",
	}
}

func noEndpoint(service kube.Ref) Failure {
	return Failure{
		Hop:     NoEndpoint,
		At:      service,
		Message: "it has no ready endpoint",
		Advice:  "Keep a ready pod behind the Service for as long as anything depends on it.",
	}
}

// failureOf explains a path to a port of a Service that has met an obstacle.
func (c *cluster) failureOf(from client, service *corev1.Service, port int32, path network.Path) Failure {
	ref := kube.KindService.Of(service)
	switch path.Obstacle {
	case network.NoSuchPort:
		return noPort(service, intstr.FromInt32(port))
	case network.NoLocalEndpoint:
		return Failure{
			Hop: TrafficPolicy,
			At:  ref,
			Message: fmt.Sprintf("its internalTrafficPolicy is Local, and it has no endpoint on %s, where %s runs",
				from.pod.Spec.NodeName, from.name),
			Advice: "Run a pod of the Service on every node, or set trafficDistribution: PreferSameNode instead.",
		}
	case network.NotListening:
		return c.notListening(service, path)
	case network.EgressDenied:
		to := peerOfAnyHost
		if path.Pod != nil {
			to = c.peerFor(path.Pod, from.pod.Namespace)
		}
		return c.egressDenied(from.pod, path.Policies, ref.String(), to, path.Port)
	case network.IngressDenied:
		return c.ingressDenied(from, path)
	}
	return noEndpoint(ref)
}

func (c *cluster) notListening(service *corev1.Service, path network.Path) Failure {
	f := Failure{
		Hop: NotListening,
		At:  c.WorkloadOf(path.Pod),
		Message: fmt.Sprintf("connections go to port %d of its pods, which declare only %v "+
			"and are taken to listen on no other", path.Port.Number, kube.DeclaredPorts(path.Pod)),
		Advice: fmt.Sprintf("If its pods do serve %s, declare the port there or correct the targetPort. "+
			"If not, make the Service's selector leave them out.", kube.KindService.Of(service)),
	}
	if kube.Listens(path.Pod, path.Port.Number) {
		f.Message = fmt.Sprintf("the selector %q matches its pods too. Unlike the Service's other pods, "+
			"they do not declare port %d", labels.Set(service.Spec.Selector), path.Port.Number)
	}
	if c.isOnlyState {
		f.Tolerable = "A program may listen on a port that its container does not declare"
	} else if !kube.Listens(path.Pod, path.Port.Number) && c.isFurtherPort(service, path.Pod, path.Port.Number) {
		f.Doubt = fmt.Sprintf("Nothing shows whether %s listens on port %d, which it does not declare.",
			f.At, path.Port.Number)
	}
	return f
}

// nameOf returns what a message calls a pod and its siblings.
func (c *cluster) nameOf(pod *corev1.Pod) string { return graph.TemplateOwner(c.State, pod).String() }

// mayEnforcePolicies is false only if every network agent is known not to, and nothing else is there to do it.
func (c *cluster) mayEnforcePolicies() bool {
	hasAgent := false
	for _, w := range c.Workloads {
		if !w.Object.Is(kube.KindDaemonSet) || !w.Template.Spec.HostNetwork {
			continue
		}
		role, isAgent := kube.AgentRoleOfTemplate(w.Template)
		ignoresPolicies := products.EnforcesNoPolicies(w.Template.Labels)
		isForPolicies := func(container corev1.Container) bool { return strings.Contains(container.Image, "polic") }
		if isAgent && (role == kube.PolicyAgent || role == kube.NetworkAgent && !ignoresPolicies) ||
			slices.ContainsFunc(w.Template.Spec.Containers, isForPolicies) {
			return true
		}
		hasAgent = hasAgent || ignoresPolicies
	}
	return !hasAgent
}

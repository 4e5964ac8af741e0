package routing

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/endpointslice"

	"github.com/kubedry/kubedry/internal/kube"
)

// IsControllerOf reports whether a pod names the controller of a class, or is a part of the class's installation.
func IsControllerOf(pod *corev1.Pod, class *networkingv1.IngressClass) bool {
	release := kube.ReleaseLabels(class)
	isOfRelease := release.Has("app.kubernetes.io/name") && release.AsSelector().Matches(labels.Set(pod.Labels))
	return isOfRelease || kube.NamesController(&pod.Spec, class.Spec.Controller)
}

// servicesOf returns the Services that select a pod.
func (c Cluster) servicesOf(pod *corev1.Pod) []*corev1.Service {
	return oldestFirst(kube.Filter(c.Services, func(s *corev1.Service) bool {
		return s.Namespace == pod.Namespace && kube.ServiceSelects(s, pod.Labels)
	}))
}

// isWebPort reports whether a Service's port takes the requests for Ingresses. A Service that has only the port of
// HTTPS is for a webhook.
func isWebPort(service *corev1.Service, port int32) bool {
	return port == httpPort || port == httpsPort && hasPort(service, httpPort)
}

func isAnyPort(*corev1.Service, int32) bool { return true }

// publicPorts returns, for each port of a pod, the port at which clients reach it. It looks only at those ports of the
// pod's Services that are for requests.
func (c Cluster) publicPorts(pod *corev1.Pod, isForRequests func(*corev1.Service, int32) bool) map[int32]int32 {
	ports := map[int32]int32{}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			ports[port.ContainerPort] = port.ContainerPort
			if port.HostPort != 0 {
				ports[port.ContainerPort] = port.HostPort
			}
		}
	}
	for _, service := range c.servicesOf(pod) {
		for _, port := range service.Spec.Ports {
			// A Service that names a wrong targetPort does not make the pod listen there.
			target, err := endpointslice.FindPort(pod, &port)
			if err == nil && isForRequests(service, port.Port) && kube.Listens(pod, int32(target)) {
				ports[int32(target)] = port.Port
			}
		}
	}
	return ports
}

func hasPort(service *corev1.Service, number int32) bool {
	return slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == number })
}

// portsByPod returns the public ports of each of a proxy's pods.
func (c Cluster) portsByPod(
	pods []*corev1.Pod, isForRequests func(*corev1.Service, int32) bool,
) map[types.UID]map[int32]int32 {
	ports := map[types.UID]map[int32]int32{}
	for _, pod := range pods {
		ports[pod.UID] = c.publicPorts(pod, isForRequests)
	}
	return ports
}

// publishedAddresses returns where clients reach the pods of a proxy: at the load balancer of their Service, or else at
// their nodes. It returns none while no pod is ready.
func (c Cluster) publishedAddresses(pods []*corev1.Pod) []address {
	var addresses []address
	for _, pod := range oldestFirst(kube.Filter(pods, kube.IsServing)) {
		for _, service := range c.servicesOf(pod) {
			if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
				continue
			}
			var balancer []address
			for _, ingress := range service.Status.LoadBalancer.Ingress {
				balancer = append(balancer, address{ingress.IP, ingress.Hostname})
			}
			return balancer
		}
		if node := (address{ip: pod.Status.HostIP}); !slices.Contains(addresses, node) {
			addresses = append(addresses, node)
		}
	}
	return addresses
}

// address is an IP address or a host name.
type address struct{ ip, hostname string }

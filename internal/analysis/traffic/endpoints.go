package traffic

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/endpointslice"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/network"
)

// slicesOf returns a Service's EndpointSlices. A dump, or a user who may not watch them, has none.
// The Service's endpoints are then taken to be the pods that it selects.
func (c *cluster) slicesOf(service *corev1.Service) []*discoveryv1.EndpointSlice {
	if found, isKnown := c.endpointSlices[service]; isKnown {
		return found
	}
	byService := c.slicesIn[service.Namespace]
	if byService == nil {
		byService = map[string][]*discoveryv1.EndpointSlice{}
		for _, slice := range observe.InNamespace(c.EndpointSlices, service.Namespace) {
			name := slice.Labels[discoveryv1.LabelServiceName]
			byService[name] = append(byService[name], slice)
		}
		c.slicesIn[service.Namespace] = byService
	}
	found := byService[service.Name]
	if families := service.Spec.IPFamilies; len(families) > 1 { // a client of a dual-stack Service needs only one
		found = kube.Filter(found, func(slice *discoveryv1.EndpointSlice) bool {
			return string(slice.AddressType) == string(families[0])
		})
	}
	if len(found) == 0 {
		for _, pod := range c.Selected(service) {
			found = append(found, c.sliceOf(service, pod))
		}
	}
	c.endpointSlices[service] = found
	return found
}

func (c *cluster) sliceOf(service *corev1.Service, pod *corev1.Pod) *discoveryv1.EndpointSlice {
	isReady := service.Spec.PublishNotReadyAddresses || kube.IsServing(pod)
	endpoint := discoveryv1.Endpoint{
		Addresses:  []string{c.addressOf(pod).String()},
		Conditions: discoveryv1.EndpointConditions{Ready: &isReady},
		NodeName:   &pod.Spec.NodeName,
		TargetRef:  &corev1.ObjectReference{Kind: kube.KindPod.Kind, Namespace: pod.Namespace, Name: pod.Name},
	}
	if pod.Spec.Hostname != "" && pod.Spec.Subdomain == service.Name {
		endpoint.Hostname = &pod.Spec.Hostname
	}
	slice := &discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{endpoint}}
	for _, port := range service.Spec.Ports {
		if number, err := endpointslice.FindPort(pod, &port); err == nil {
			slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: new(int32(number))})
		}
	}
	return slice
}

// podOf returns the pod behind an endpoint, or nil.
func (c *cluster) podOf(endpoint discoveryv1.Endpoint) *corev1.Pod {
	if ref := endpoint.TargetRef; ref != nil && ref.Kind == kube.KindPod.Kind {
		return observe.Find(c.Pods, ref.Namespace, ref.Name)
	}
	return nil
}

// endpointPods returns the pods in a Service's EndpointSlices, ready or not.
func (c *cluster) endpointPods(service *corev1.Service) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, slice := range c.slicesOf(service) {
		for _, endpoint := range slice.Endpoints {
			if pod := c.podOf(endpoint); pod != nil {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// hasUnseenEndpoints reports whether a Service's endpoints are made by hand, and are not in the state.
func (c *cluster) hasUnseenEndpoints(service *corev1.Service) bool {
	return len(service.Spec.Selector) == 0 && len(c.EndpointSlices) == 0
}

// client is a party that connects straight to a Service's endpoints, and looks up no name.
type client struct {
	// name is what a message calls it, and peer is the entry of a policy's from that would select it.
	name  string
	peer  *policyPeer
	admit func(server *corev1.Pod, port network.Port) network.Decision
	// pod is set if the client is a pod.
	pod *corev1.Pod
}

// connectToEndpoints tries each ready endpoint of a Service's port.
func (c *cluster) connectToEndpoints(from client, service *corev1.Service, port corev1.ServicePort) outcome {
	if service.Spec.Type == corev1.ServiceTypeExternalName || c.hasUnseenEndpoints(service) {
		return outcome{}
	}
	backends := kube.Backends(port, c.slicesOf(service))
	paths := []network.Path{{Obstacle: network.NoEndpoint}}
	if len(backends) > 0 {
		paths = nil
	}
	for _, backend := range backends {
		path := network.Path{Pod: c.podOf(backend.Endpoint), Port: portOf(port, backend.Port)}
		if path.Pod != nil {
			decision := from.admit(path.Pod, path.Port)
			path.Obstacle, path.Policies = decision.Obstacle, decision.Policies
		}
		paths = append(paths, path)
	}
	return c.outcomeOf(from, service, port.Port, paths)
}

func portOf(port corev1.ServicePort, number int32) network.Port {
	return network.Port{Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP), Number: number}
}

// connectToService tries a Service that an object names, with a port.
func (c *cluster) connectToService(from client, ref kube.Ref, wanted intstr.IntOrString) outcome {
	service := c.service(ref)
	switch {
	case c.missesService(ref):
		return outcome{}
	case service == nil:
		return failed(noService(ref))
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return outcome{}
	}
	port, found := kube.FindServicePort(service, wanted)
	if !found {
		return failed(noPort(service, wanted))
	}
	return c.connectToEndpoints(from, service, port)
}

// outcomeOf returns what comes of a connection to a port of a Service that may take any of some paths.
func (c *cluster) outcomeOf(from client, service *corev1.Service, port int32, paths []network.Path) outcome {
	var all outcome
	failures := 0
	for _, path := range paths {
		if path.Obstacle == network.NotListening && path.Pod == nil { // a node may listen on any port
			path.Obstacle = network.NoObstacle
		}
		if path.Obstacle == network.NoObstacle && path.Pod != nil && !c.listens(service, path.Pod, path.Port.Number) {
			path.Obstacle = network.NotListening
		}
		if path.Obstacle == network.NoObstacle {
			all.allowedBy = union(all.allowedBy, path.Policies)
			continue
		}
		failures++
		if all.failure == nil {
			all.failure = new(c.failureOf(from, service, port, path))
		}
	}
	if all.failure != nil {
		all.failure.Partial = failures < len(paths)
	}
	all.servicePort = port
	return all
}

func isHeadless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

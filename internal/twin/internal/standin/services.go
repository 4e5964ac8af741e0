package standin

import (
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// failedDiscoveryCheck is the reason for an APIService whose Service has endpoints that do not answer. It is set in
// k8s.io/kube-aggregator/pkg/controllers/status/remote/remote_available_controller.go.
const failedDiscoveryCheck = "FailedDiscoveryCheck"

// anyPort stands for whichever port of a Service has an endpoint.
const anyPort = 0

// serviceRouter decides whether a call from the API server to a Service would be answered.
type serviceRouter struct {
	services       corelisters.ServiceLister
	pods           corelisters.PodLister
	endpointSlices discoverylisters.EndpointSliceLister
	traffic        kube.Traffic
	// deadInSource has the Services of aggregated APIs that had endpoints in the source and did not answer.
	deadInSource sets.Set[kube.Ref]
}

func newServiceRouter(env Env) *serviceRouter {
	r := &serviceRouter{
		services:       env.Informers.Core().V1().Services().Lister(),
		pods:           env.Informers.Core().V1().Pods().Lister(),
		endpointSlices: env.Informers.Discovery().V1().EndpointSlices().Lister(),
		deadInSource:   sets.New[kube.Ref](),
	}
	configMaps := env.Informers.Core().V1().ConfigMaps().Lister()
	r.traffic.Settings.ConfigMap = func(namespace, name string) *corev1.ConfigMap {
		configMap, _ := configMaps.ConfigMaps(namespace).Get(name) // a lister fails only for what does not exist
		return configMap
	}
	for _, api := range snapshot.All[*apiregistrationv1.APIService](env.Source.Objects) {
		available := apiregistration.GetAPIServiceConditionByType(api, apiregistrationv1.Available)
		if available != nil && available.Reason == failedDiscoveryCheck && api.Spec.Service != nil {
			r.deadInSource.Insert(kube.KindService.Named(api.Spec.Service.Namespace, api.Spec.Service.Name))
		}
	}
	onEvent(env.Informers.Core().V1().Pods().Informer(), func(pod *corev1.Pod, event watch.EventType) {
		r.traffic.Observe(pod, event == watch.Deleted)
	})
	return r
}

// isReachableAt reports whether address is the host and port of a Service that would answer.
func (r *serviceRouter) isReachableAt(address string) bool {
	services, _ := r.services.List(labels.Everything()) // a lister never fails
	for _, service := range services {
		if r.deadInSource.Has(kube.KindService.Of(service)) {
			continue
		}
		if service.Spec.ExternalName != "" && strings.HasPrefix(address, service.Spec.ExternalName+":") {
			return true
		}
		for _, port := range service.Spec.Ports {
			if net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port))) == address {
				return r.isReachable(service.Namespace, service.Name, port.Port)
			}
		}
	}
	return false
}

// isReachable reports whether a port of a Service leads outside the cluster, or has a backend that can be reached.
func (r *serviceRouter) isReachable(namespace, name string, port int32) bool {
	service, err := r.services.Services(namespace).Get(name)
	isOutside := err == nil && service.Spec.Type == corev1.ServiceTypeExternalName
	return isOutside || len(r.backends(namespace, name, port)) > 0
}

// backends returns the ready endpoints of a port of a Service that are on nodes whose network works.
func (r *serviceRouter) backends(namespace, name string, port int32) []kube.Backend {
	service, err := r.services.Services(namespace).Get(name)
	if err != nil {
		return nil
	}
	var ready []kube.Backend
	endpointSlices := kube.EndpointSlicesOf(r.endpointSlices, namespace, name)
	for _, servicePort := range service.Spec.Ports {
		if port == anyPort || servicePort.Port == port {
			ready = append(ready, kube.Backends(servicePort, endpointSlices)...)
		}
	}
	return kube.Filter(ready, func(backend kube.Backend) bool {
		return r.traffic.Flows(ptr.Deref(backend.NodeName, "")) && !r.isAboutToGo(service, backend)
	})
}

// isAboutToGo reports whether the EndpointSlice controller has yet to notice that a backend's pod is going.
// Whether a call gets in before the controller does must not be a matter of luck.
func (r *serviceRouter) isAboutToGo(service *corev1.Service, backend kube.Backend) bool {
	if len(service.Spec.Selector) == 0 || backend.TargetRef == nil {
		return false
	}
	pod, err := r.pods.Pods(service.Namespace).Get(backend.TargetRef.Name)
	return err != nil || pod.DeletionTimestamp != nil && !service.Spec.PublishNotReadyAddresses
}

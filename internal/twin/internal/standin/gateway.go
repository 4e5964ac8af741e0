package standin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	admissionlisters "k8s.io/client-go/listers/admissionregistration/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
)

// Gateway takes the API server's calls to Services and URLs. It exists before
// the API server does, and until it is opened no Service can be reached.
type Gateway struct {
	assumed    *assumed.Log
	aggregated *memnet.Listener
	cluster    atomic.Pointer[services]
	injections map[kube.Ref]injection
}

// NewGateway returns a gateway that is not open yet, for a twin that starts with copied.
func NewGateway(log *assumed.Log, copied []snapshot.Object) *Gateway {
	return &Gateway{assumed: log, aggregated: memnet.Listen(443), injections: learnInjections(copied)}
}

// Open lets calls through. The caller then starts c.Informers.
func (g *Gateway) Open(ctx context.Context, c Cluster) error {
	s := &services{
		services: c.Informers.Core().V1().Services().Lister(),
		slices:   c.Informers.Discovery().V1().EndpointSlices().Lister(),
		mutating: c.Informers.Admissionregistration().V1().MutatingWebhookConfigurations().Lister(),
		dialNode: c.DialNode,
		// A cache may not have a Job yet when its first pod is admitted.
		jobs: func(namespace, name string) (*batchv1.Job, error) {
			return c.Client.BatchV1().Jobs(namespace).Get(ctx, name, metav1.GetOptions{})
		},
		dead: sets.New[types.NamespacedName](),
	}
	for _, api := range snapshot.All[*apiregistrationv1.APIService](c.Copy) {
		if why := apiregistration.GetAPIServiceConditionByType(api, apiregistrationv1.Available); why != nil && why.Reason == "FailedDiscoveryCheck" && api.Spec.Service != nil {
			s.dead.Insert(types.NamespacedName{Namespace: api.Spec.Service.Namespace, Name: api.Spec.Service.Name})
		}
	}
	follow := kube.EventHandler(func(pod *corev1.Pod, how watch.EventType) { s.traffic.Observe(pod, how == watch.Deleted) })
	if _, err := c.Informers.Core().V1().Pods().Informer().AddEventHandler(follow); err != nil {
		return err
	}
	g.cluster.Store(s)
	return serveAggregatedAPIs(ctx, c, g.aggregated, s)
}

// Dial connects to the stand-in for aggregated APIs if the address is a Service
// that can be reached, or else to a kubelet or a pod. Everything else is refused.
func (g *Gateway) Dial() utilnet.DialFunc {
	return func(ctx context.Context, protocol, address string) (net.Conn, error) {
		if s := g.cluster.Load(); s != nil && s.reachableAt(address) {
			return g.aggregated.Dial(ctx, protocol, address)
		} else if s != nil {
			if conn := s.dialNode(address); conn != nil {
				return conn, nil
			}
		}
		return memnet.Refuse(ctx, protocol, address)
	}
}

// WebhookService admits while the Service has an endpoint that can be reached.
func (g *Gateway) WebhookService(namespace, name string, port int) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if s := g.cluster.Load(); s != nil && !s.reachable(namespace, name, int32(port)) {
			_, err := memnet.Refuse(r.Context(), "tcp", r.URL.Host)
			return nil, err
		}
		return g.webhook(fmt.Sprintf("Service %s/%s", namespace, name)).RoundTrip(r)
	})
}

// WebhookURL always admits: the twin cannot ask whether an outside host is up.
func (g *Gateway) WebhookURL(hostPort string) http.RoundTripper { return g.webhook(hostPort) }

type services struct {
	services corelisters.ServiceLister
	slices   discoverylisters.EndpointSliceLister
	mutating admissionlisters.MutatingWebhookConfigurationLister
	traffic  kube.Traffic
	dialNode func(string) net.Conn
	jobs     kube.Jobs
	// dead has the aggregated APIs' Services that had endpoints in the source and did not answer.
	dead sets.Set[types.NamespacedName]
}

func (s *services) reachableAt(address string) bool {
	all, _ := s.services.List(labels.Everything())
	for _, service := range all {
		if s.dead.Has(types.NamespacedName{Namespace: service.Namespace, Name: service.Name}) {
			continue
		}
		if service.Spec.ExternalName != "" && strings.HasPrefix(address, service.Spec.ExternalName+":") {
			return true
		}
		for _, port := range service.Spec.Ports {
			if net.JoinHostPort(service.Spec.ClusterIP, fmt.Sprint(port.Port)) == address {
				return s.reachable(service.Namespace, service.Name, port.Port)
			}
		}
	}
	return false
}

// reachable reports whether a call to a Service's port would be answered. Port 0 is any.
func (s *services) reachable(namespace, name string, port int32) bool {
	service, err := s.services.Services(namespace).Get(name)
	if err != nil {
		return false
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return true
	}
	endpointSlices := kube.EndpointSlicesOf(s.slices, namespace, name)
	return slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		return (port == 0 || p.Port == port) && slices.ContainsFunc(kube.Backends(p, endpointSlices), func(b kube.Backend) bool {
			return s.traffic.Flows(ptr.Deref(b.NodeName, ""))
		})
	})
}

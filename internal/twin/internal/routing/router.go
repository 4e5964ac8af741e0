package routing

import (
	"context"
	"io"
	"net/netip"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/network"
)

// Router serves the latest plan on a network.
type Router struct {
	fabric  *network.Fabric
	objects network.Objects
	plan    atomic.Pointer[Plan]
	// balancers has the addresses that Apply has come across.
	balancers sets.Set[netip.Addr]
}

// NewRouter returns a router with no routes. It finds the endpoints of backends among objects.
func NewRouter(fabric *network.Fabric, objects network.Objects) *Router {
	r := &Router{fabric: fabric, objects: objects, balancers: sets.New[netip.Addr]()}
	r.plan.Store(&Plan{})
	return r
}

// Apply has requests follow a plan from now on. Its load balancers listen until ctx ends. Calls must not overlap.
func (r *Router) Apply(ctx context.Context, plan *Plan) {
	r.plan.Store(plan)
	for _, p := range plan.proxies {
		for _, ip := range p.addresses {
			if r.balancers.Has(ip) {
				continue
			}
			r.balancers.Insert(ip)
			if stack, isFree := r.fabric.AddOutsideHost(ip); isFree {
				stack.Listen(ctx, r.server(stack, io.Discard, func(p *proxy, port int32) (int32, bool) {
					return port, slices.Contains(p.addresses, ip)
				}))
			}
		}
	}
}

// ServerOf returns the server with which a pod takes requests for as long as it is a proxy. It writes them to log.
func (r *Router) ServerOf(pod *corev1.Pod, stack *network.Stack, log io.Writer) network.Server {
	return r.server(stack, log, func(p *proxy, port int32) (int32, bool) {
		public, isProxy := p.podPorts[pod.UID][port]
		return public, isProxy
	})
}

// server returns a server on stack. publicPort says whether a port of the stack belongs to a proxy, and to the
// listeners of which port it leads.
func (r *Router) server(
	stack *network.Stack, log io.Writer, publicPort func(*proxy, int32) (int32, bool),
) network.Server {
	return network.Server{ForPort: func(port network.Port) (network.Server, bool) {
		for _, p := range r.plan.Load().proxies {
			public, isOfProxy := publicPort(p, port.Number)
			listens := isOfProxy && slices.ContainsFunc(p.listeners, func(l *listener) bool { return l.port == public })
			if listens && port.Protocol == corev1.ProtocolTCP {
				h := handler{proxy: p, port: public, objects: r.objects, stack: stack, log: log}
				return network.Server{Serve: network.ServeHTTP(h), VerifyCertificate: h.verifyCertificate}, true
			}
		}
		return network.Server{}, false
	}}
}

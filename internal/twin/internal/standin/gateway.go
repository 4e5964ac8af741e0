package standin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/memnet"
	"github.com/kubedry/kubedry/internal/twin/internal/operatorhost"
)

// Gateway takes the calls that the API server makes to webhooks, aggregated APIs, kubelets and pods.
//
// The API server starts before the stand-ins do. Until Start is given the gateway, it refuses every connection,
// and answers every webhook as if it were up, so that a copy can be loaded. The zero value is ready for use.
type Gateway struct {
	backends atomic.Pointer[backends]
}

// backends is everything that answers behind a Gateway.
type backends struct {
	services   *serviceRouter
	race       *removalRace
	dialNode   func(address string) net.Conn
	admission  *admissionWebhooks
	budgets    *budgetHolders
	conversion *conversionWebhooks
	aggregated *aggregatedAPIs
	metrics    *metricsServer
	apiServer  *extensionAPIServer
	real       RealOperators
	// called has, as keys, the Services of the webhooks that have been called.
	called sync.Map
}

func newBackends(ctx context.Context, env Env, operators *operators) *backends {
	budgets := newBudgetHolders(ctx, env, operators)
	b := &backends{
		services:   newServiceRouter(env),
		race:       newRemovalRace(env),
		dialNode:   env.Nodes.Dial,
		admission:  newAdmissionWebhooks(env, operators, budgets),
		budgets:    budgets,
		conversion: newConversionWebhooks(env),
		aggregated: newAggregatedAPIs(),
		metrics:    newMetricsServer(env),
		real:       env.Real,
	}
	routes := http.NewServeMux()
	b.aggregated.addRoutes(routes)
	b.metrics.addRoutes(routes)
	b.apiServer = newExtensionAPIServer(ctx, env, b.services, routes)
	return b
}

// Dial connects to the server of aggregated APIs if address is that of a Service that can be reached,
// and otherwise to a kubelet or a pod. Any other connection is refused.
func (g *Gateway) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	b := g.backends.Load()
	if b == nil {
		return memnet.Refuse(ctx, network, address)
	}
	if b.services.isReachableAt(address) {
		return b.apiServer.listener.Dial(ctx, network, address)
	}
	if conn := b.dialNode(address); conn != nil {
		return conn, nil
	}
	return memnet.Refuse(ctx, network, address)
}

// WebhookService answers for the webhook behind a Service, while the Service has an endpoint that can be reached.
// If that endpoint's own program runs, it passes the call on to that.
func (g *Gateway) WebhookService(namespace, name string, port int) http.RoundTripper {
	webhook := fmt.Sprintf("Service %s/%s", namespace, name)
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		b := g.backends.Load()
		call, err := readWebhookCall(webhook, r)
		if err != nil {
			return nil, err
		}
		if b == nil {
			return callWebhook(b, call)
		}
		b.called.Store(kube.KindService.Named(namespace, name), true)
		b.race.holdBack(namespace, call.body)
		if !b.services.isReachable(namespace, name, int32(port)) {
			return nil, connectionRefused(r)
		}
		response, err := b.real.CallWebhook(b.services.backends(namespace, name, int32(port)), r, call.body)
		if errors.Is(err, operatorhost.ErrNotAnswered) {
			return callWebhook(b, call)
		}
		return response, err
	})
}

// WebhookURL answers for the webhook at a URL. The twin cannot ask whether an outside host is up, so it always is.
func (g *Gateway) WebhookURL(hostPort string) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		call, err := readWebhookCall(hostPort, r)
		if err != nil {
			return nil, err
		}
		return callWebhook(g.backends.Load(), call)
	})
}

// TakeCalledWebhooks returns the Services of the webhooks that have been called, in order, and forgets them.
func (g *Gateway) TakeCalledWebhooks() []kube.Ref {
	called := &g.backends.Load().called
	var services []kube.Ref
	for service := range called.Range {
		services = append(services, service.(kube.Ref))
		called.Delete(service)
	}
	slices.SortFunc(services, kube.Ref.Compare)
	return services
}

// AddToPod gives a new pod what the source's pods were given by admission that no configuration shows.
// It reports whether it has changed the pod.
func (g *Gateway) AddToPod(ctx context.Context, pod *corev1.Pod) bool {
	b := g.backends.Load()
	return b != nil && b.admission.inject(ctx, pod, nil)
}

// connectionRefused returns the error of a request to a closed port.
func connectionRefused(r *http.Request) error {
	_, err := memnet.Refuse(r.Context(), "tcp", r.URL.Host)
	return err
}

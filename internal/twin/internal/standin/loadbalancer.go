package standin

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// loadBalancerDelay is how long a cloud takes to create or delete a load balancer.
const loadBalancerDelay = 3 * time.Second

// loadBalancer gives LoadBalancer Services an address from the range that is reserved for benchmarks,
// and removes the cloud's finalizer from Services that no longer want one.
type loadBalancer struct {
	env         Env
	lastAddress netip.Addr
}

func newLoadBalancer(ctx context.Context, env Env) StandIn {
	l := &loadBalancer{env: env, lastAddress: netip.MustParseAddr("198.18.0.0")}
	return newControllerGroup(standins.LoadBalancer, newController(ctx, controllerSpec[*corev1.Service]{
		kind:      kube.KindService,
		informer:  env.Informers.Core().V1().Services().Informer(),
		delay:     loadBalancerDelay,
		needsWork: l.needsWork,
		work:      l.work,
	}))
}

func wantsLoadBalancer(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil
}

func (l *loadBalancer) needsWork(service *corev1.Service) bool {
	if l.env.Source.wasNeglected(service) {
		return false
	}
	if wantsLoadBalancer(service) {
		return len(service.Status.LoadBalancer.Ingress) == 0
	}
	return servicehelper.HasLBFinalizer(service)
}

func (l *loadBalancer) work(ctx context.Context, service *corev1.Service) error {
	client := l.env.Clients.Kube.CoreV1().Services(service.Namespace)
	service = service.DeepCopy()
	if !wantsLoadBalancer(service) {
		service.Finalizers = kube.Filter(service.Finalizers, func(name string) bool {
			return name != servicehelper.LoadBalancerCleanupFinalizer
		})
		_, err := client.Update(ctx, service, metav1.UpdateOptions{})
		return err
	}

	l.env.Assumed.Note("A load balancer gives these Services an address", kube.KindService.Of(service).Path())
	address := service.Spec.LoadBalancerIP
	if address == "" {
		l.lastAddress = l.lastAddress.Next()
		address = l.lastAddress.String()
	}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
	_, err := client.UpdateStatus(ctx, service, metav1.UpdateOptions{})
	return err
}

package standin

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	servicehelper "k8s.io/cloud-provider/service/helpers"
)

const loadBalancerDelay = 3 * time.Second

// startLoadBalancer gives LoadBalancer Services an address from the range
// reserved for benchmarks, and lets go of those that a cloud was holding.
func startLoadBalancer(ctx context.Context, c Cluster) error {
	services, last := c.Informers.Core().V1().Services(), netip.MustParseAddr("198.18.0.0")
	return react(ctx, loadBalancerDelay, func(ctx context.Context) error {
		all, err := services.Lister().List(labels.Everything())
		for _, service := range all {
			client := c.Client.CoreV1().Services(service.Namespace)
			wanted := service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil
			var failed error
			switch {
			case c.neglected(service):
			case wanted && len(service.Status.LoadBalancer.Ingress) == 0:
				c.Assumed.Note("A load balancer gives these Services an address", service.Namespace+"/"+service.Name)
				last, service = last.Next(), service.DeepCopy()
				service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: cmp.Or(service.Spec.LoadBalancerIP, last.String())}}
				_, failed = client.UpdateStatus(ctx, service, metav1.UpdateOptions{})
			case !wanted && servicehelper.HasLBFinalizer(service):
				service = service.DeepCopy()
				service.Finalizers = slices.DeleteFunc(service.Finalizers, func(f string) bool { return f == servicehelper.LoadBalancerCleanupFinalizer })
				_, failed = client.Update(ctx, service, metav1.UpdateOptions{})
			}
			err = errors.Join(err, failed)
		}
		return err
	}, services.Informer())
}

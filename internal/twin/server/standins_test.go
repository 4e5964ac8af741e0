package server

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/twin"
)

var loadBalancer = define("load balancer", func(ctx context.Context, c *cluster, log logFunc) error {
	services := c.client.CoreV1().Services("default")
	service := &corev1.Service{
		ObjectMeta: named("web"),
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
	}
	if _, err := services.Create(ctx, service, metav1.CreateOptions{}); err != nil {
		return err
	}
	time.Sleep(time.Minute)
	service, err := services.Get(ctx, service.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	log("addresses: %d", len(service.Status.LoadBalancer.Ingress))
	log("switched off: %v", c.StandIns().Off)
	return nil
})

func TestAStandInWorksUnlessItIsSwitchedOff(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, loadBalancer, twin.Config{}), `^addresses: 1$`, `^switched off: \[\]$`)

	without := twin.Config{WithoutStandIns: []string{standins.LoadBalancer.Name}}
	wantLines(t, runScenario(t, loadBalancer, without),
		`^addresses: 0$`, `^switched off: \[\{load-balancer \[Service default/web\]\}\]$`)
}

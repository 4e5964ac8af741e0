package standin

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

func loadBalancerService(object metav1.ObjectMeta) *corev1.Service {
	return &corev1.Service{ObjectMeta: object, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}
}

func (f *fakeTwin) service(name string) *corev1.Service {
	f.Helper()
	service, err := f.kube.CoreV1().Services("shop").Get(f.Context(), name, metav1.GetOptions{})
	f.check(err)
	return service
}

func (f *fakeTwin) wantAddress(service, want string) {
	f.Helper()
	got := ""
	for _, ingress := range f.service(service).Status.LoadBalancer.Ingress {
		got += ingress.IP
	}
	if got != want {
		f.Errorf("the address of %s is %q, want %q", service, got, want)
	}
}

func TestLoadBalancerGivesAddressesAfterItsDelay(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.start()
		fixed := loadBalancerService(named("fixed"))
		fixed.Spec.LoadBalancerIP = "192.0.2.7"
		f.add(loadBalancerService(named("web")), fixed, loadBalancerService(neglected("old")))
		if due := f.set.Due()["web"]; time.Until(due) != loadBalancerDelay {
			f.Errorf("the address is due in %s", time.Until(due))
		}

		f.wait(loadBalancerDelay - time.Millisecond)
		f.wantAddress("web", "")
		f.wait(time.Millisecond)
		f.wantAddress("web", "198.18.0.1")
		f.wantAddress("fixed", "192.0.2.7")
		f.wantAddress("old", "")
		f.wantAssumed("shop/web")
		if due := f.set.Due(); len(due) > 0 {
			f.Errorf("work that is done is due: %v", due)
		}
	})
}

func TestLoadBalancerLetsGoOfAServiceOfAnotherType(t *testing.T) {
	run(t, func(f *fakeTwin) {
		service := &corev1.Service{ObjectMeta: named("web")}
		service.Finalizers = []string{servicehelper.LoadBalancerCleanupFinalizer, "example.com/other"}
		f.add(service)
		f.start()
		f.wait(loadBalancerDelay)
		if got := f.service("web").Finalizers; len(got) != 1 || got[0] != "example.com/other" {
			f.Errorf("the finalizers are %v", got)
		}
	})
}

func TestFailedWorkIsRetriedAndIsNotDue(t *testing.T) {
	run(t, func(f *fakeTwin) {
		recovers := time.Now().Add(time.Minute)
		f.kube.PrependReactor("update", "services", func(clienttesting.Action) (bool, runtime.Object, error) {
			return time.Now().Before(recovers), nil, errors.New("a webhook is down")
		})
		service := loadBalancerService(named("web"))
		service.Spec.LoadBalancerIP = "192.0.2.7"
		f.add(service)
		f.start()

		f.wait(30 * time.Second)
		f.wantAddress("web", "")
		if due := f.set.Due(); len(due) > 0 {
			f.Errorf("work that keeps failing would keep a rehearsal going: %v", due)
		}
		f.wait(30*time.Second + retryPeriod)
		f.wantAddress("web", "192.0.2.7")
	})
}

func TestWorkIsUndoneUntilSomeoneElseDoesIt(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.start(standins.LoadBalancer.Name)
		f.add(loadBalancerService(named("web")), loadBalancerService(named("api")), loadBalancerService(named("gone")))
		if due := f.set.Due(); len(due) > 0 {
			f.Errorf("the work of a stand-in that is off is due: %v", due)
		}
		f.wait(time.Hour)
		f.wantAddress("web", "")
		f.wantUndone("Service shop/api", "Service shop/gone", "Service shop/web")

		services := f.kube.CoreV1().Services("shop")
		served := f.service("api")
		served.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.7"}}
		_, err := services.UpdateStatus(f.Context(), served, metav1.UpdateOptions{})
		f.check(err)
		f.check(services.Delete(f.Context(), "gone", metav1.DeleteOptions{}))
		f.wait(0)
		f.wantUndone("Service shop/web")
	})
}

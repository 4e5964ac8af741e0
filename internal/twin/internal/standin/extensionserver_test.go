package standin

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
)

const metricsRoot = "/apis/metrics.k8s.io/v1beta1"

// getAggregated asks the Service shop/backend for a path as the API server would, and returns the status.
// It decodes the body into reply, unless that is nil.
func (f *fakeTwin) getAggregated(path string, reply any) int {
	f.Helper()
	client := http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return f.gateway.Dial(ctx, network, backendAddress)
		},
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DisableKeepAlives: true,
	}}
	response, err := client.Get("https://backend.shop.svc" + path)
	f.check(err)
	if reply != nil {
		f.check(json.NewDecoder(response.Body).Decode(reply))
	}
	f.check(response.Body.Close())
	return response.StatusCode
}

func apiServiceOfBackend() *apiregistrationv1.APIService {
	api := &apiregistrationv1.APIService{ObjectMeta: metav1.ObjectMeta{Name: "v1.example.com"}}
	api.Spec.Service = &apiregistrationv1.ServiceReference{Namespace: "shop", Name: "backend"}
	api.Spec.CABundle = []byte("the source's authority")
	return api
}

func TestAnAggregatedAPIIsEmptyWhileItsServiceHasAnEndpoint(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.addBackend()
		f.check(f.apiServices.Tracker().Add(apiServiceOfBackend()))
		f.start()
		var list metav1.APIResourceList
		status := f.getAggregated("/apis/example.com/v1", &list)
		if status != http.StatusOK || list.GroupVersion != "example.com/v1" || len(list.APIResources) > 0 {
			f.Errorf("got %d with %+v", status, list)
		}

		f.wait(time.Second)
		client := f.apiServices.ApiregistrationV1().APIServices()
		api, err := client.Get(f.Context(), "v1.example.com", metav1.GetOptions{})
		f.check(err)
		if !bytes.Equal(api.Spec.CABundle, []byte("the source's authority\nthe twin's authority")) {
			f.Errorf("the CA bundle is %q", api.Spec.CABundle)
		}

		f.removeEndpoints()
		if _, err := f.gateway.Dial(f.Context(), "tcp", backendAddress); !errors.Is(err, syscall.ECONNREFUSED) {
			f.Errorf("with no endpoint: %v", err)
		}
	})
}

func TestAnAggregatedAPIThatWasDeadInTheSourceStaysDead(t *testing.T) {
	run(t, func(f *fakeTwin) {
		api := apiServiceOfBackend()
		api.Status.Conditions = []apiregistrationv1.APIServiceCondition{
			{Type: apiregistrationv1.Available, Status: apiregistrationv1.ConditionFalse, Reason: failedDiscoveryCheck},
		}
		f.copied = []snapshot.Object{{Value: api}}
		f.addBackend()
		f.start()
		if _, err := f.gateway.Dial(f.Context(), "tcp", backendAddress); !errors.Is(err, syscall.ECONNREFUSED) {
			f.Errorf("got %v", err)
		}
	})
}

func runningPod(name string, age time.Duration, milliCPU int64) kubelet.PodActivity {
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{NodeName: "node"}}
	pod.Labels = map[string]string{"app": name}
	container := kubelet.ContainerUsage{Container: "app", Started: time.Now().Add(-age), MilliCPU: milliCPU}
	return kubelet.PodActivity{Pod: pod, Running: []kubelet.ContainerUsage{container}}
}

func TestMetricsComeFromTheLastScrape(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.addBackend()
		f.add(worker("node"))
		f.usage = []kubelet.PodActivity{runningPod("old", time.Hour, 250), runningPod("new", 0, 9000)}
		f.start()

		var pods metrics.PodMetricsList
		f.getAggregated(metricsRoot+"/namespaces/shop/pods", &pods)
		if len(pods.Items) != 1 || pods.Items[0].Containers[0].Usage.Cpu().MilliValue() != 250 {
			f.Errorf("only the old pod has a sample yet, but the list is %+v", pods.Items)
		}
		f.wantAssumed("shop")
		if status := f.getAggregated(metricsRoot+"/namespaces/shop/pods/new", nil); status != http.StatusNotFound {
			f.Errorf("the new pod gives %d", status)
		}

		f.wait(scrapePeriod)
		f.getAggregated(metricsRoot+"/pods?labelSelector=app%3Dnew", &pods)
		if len(pods.Items) != 1 || pods.Items[0].Name != "new" {
			f.Errorf("the selected pods are %+v", pods.Items)
		}
		var node metrics.NodeMetrics
		f.getAggregated(metricsRoot+"/nodes/node", &node)
		if used := node.Usage.Cpu().MilliValue(); used != 4000 {
			f.Errorf("a node with four CPUs uses %dm", used)
		}
		if status := f.getAggregated(metricsRoot+"/pods?labelSelector=%3D%3D", nil); status != http.StatusBadRequest {
			f.Errorf("a bad selector gives %d", status)
		}
	})
}

func TestOneAggregatedStandInSwitchedOff(t *testing.T) {
	paths := []string{"/apis/example.com/v1", metricsRoot, metricsRoot + "/namespaces/shop/pods"}
	tests := []struct{ off, unavailable, undone string }{
		{standins.AggregatedAPIs.Name, paths[0], "APIService v1.example.com"},
		{standins.MetricsServer.Name, paths[2], "a request for pod metrics in namespace shop"},
	}
	for _, test := range tests {
		run(t, func(f *fakeTwin) {
			f.addBackend()
			f.start(test.off)
			for _, path := range paths {
				want := http.StatusOK
				if path == test.unavailable {
					want = http.StatusServiceUnavailable
				}
				if got := f.getAggregated(path, nil); got != want {
					f.Errorf("with %s off, %s gives %d, want %d", test.off, path, got, want)
				}
			}
			f.wantUndone(test.undone)
		})
	}
}

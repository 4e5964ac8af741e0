package controlplane

import (
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	componentbaseconfig "k8s.io/component-base/config"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"

	"github.com/kubedry/kubedry/internal/memnet"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/plugins"
)

// nodeControllerClient is the name under which the node controllers ask for their clients, in
// k8s.io/kubernetes/cmd/kube-controller-manager/app/core.go.
const nodeControllerClient = "node-controller"

// informersClient is the name of the shared informers' client, in
// k8s.io/kubernetes/cmd/kube-controller-manager/app/controllermanager.go.
const informersClient = "shared-informers"

// controllerClients builds the controllers' clients. Each has upstream's rate limit, which is part of a controller's
// behaviour: it sets the pace of a pod storm. The exceptions are calls that are made under a lock. A throttled call
// sleeps, a goroutine that waits for the lock is never idle, and so the sleep would never end.
type controllerClients struct {
	plane  *ControlPlane
	limits componentbaseconfig.ClientConnectionConfiguration
	// root is set for the clients that have the controller manager's own user. Each of the others has a ServiceAccount,
	// as under --use-service-account-credentials.
	root bool
}

// asRoot returns what k8s.io/kubernetes/cmd/kube-controller-manager/app/controllermanager.go calls rootClientBuilder.
// It serves the shared informers, discovery and the token controller.
func (b controllerClients) asRoot() controllerClients {
	b.root = true
	return b
}

func (b controllerClients) ConfigOrDie(name string) *rest.Config {
	username := serviceaccount.MakeUsername(metav1.NamespaceSystem, name)
	if b.root {
		username = user.KubeControllerManager
	}
	config := b.plane.Config(username, "kube-controller-manager/"+b.plane.version+"/"+name)
	qps, burst := b.limits.QPS, int(b.limits.Burst)
	switch name {
	case nodeControllerClient:
		// It has no limit, since it taints nodes under the lock of
		// k8s.io/kubernetes/pkg/controller/nodelifecycle/scheduler/rate_limited_queue.go.
	case plugins.GarbageCollectorClient:
		// It doubles its own rate, and reads objects under the lock of its monitors in
		// k8s.io/kubernetes/pkg/controller/garbagecollector/patch.go.
		isRead := func(r *http.Request) bool { return r.Method == http.MethodGet }
		config.Transport = memnet.Throttle(config.Transport, 2*qps, burst, isRead)
	case names.DeviceTaintEvictionController:
		// It writes the status of rules under its one lock, in
		// k8s.io/kubernetes/pkg/controller/devicetainteviction/device_taint_eviction.go.
		isForRule := func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/devicetaintrules/") }
		config.Transport = memnet.Throttle(config.Transport, qps, burst, isForRule)
	default:
		config.QPS, config.Burst = qps, burst
	}
	return config
}

func (b controllerClients) Config(name string) (*rest.Config, error) { return b.ConfigOrDie(name), nil }

func (b controllerClients) Client(name string) (kubernetes.Interface, error) {
	if name == informersClient {
		return b.plane.InformerClient(b.ConfigOrDie(name)), nil
	}
	return kubernetes.NewForConfig(b.ConfigOrDie(name))
}

func (b controllerClients) ClientOrDie(name string) kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(b.ConfigOrDie(name))
}

func (b controllerClients) DiscoveryClient(name string) (discovery.DiscoveryInterface, error) {
	return b.DiscoveryClientOrDie(name), nil
}

// DiscoveryClientOrDie returns a client with no rate limit,
// since the REST mapper in k8s.io/client-go/restmapper/discovery.go calls it under a lock.
func (b controllerClients) DiscoveryClientOrDie(name string) discovery.DiscoveryInterface {
	config := b.ConfigOrDie(name)
	config.QPS = noRateLimit
	return discovery.NewDiscoveryClientForConfigOrDie(config)
}

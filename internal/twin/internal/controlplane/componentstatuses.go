package controlplane

import (
	"errors"
	"fmt"

	"github.com/emicklei/go-restful/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/cluster/ports"
	"k8s.io/kubernetes/pkg/probe"
	"k8s.io/kubernetes/pkg/registry/core/componentstatus"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/kubedry/kubedry/internal/kube"
)

// componentCheck answers as a component's health endpoint would, from whether the component runs in the twin.
type componentCheck struct {
	staticPods *staticPods
	component  string
	port       int
}

func (c componentCheck) DoServerCheck() (probe.Result, string, error) {
	if c.staticPods.isUp(c.component) {
		return probe.Success, "ok", nil
	}
	const refused = `Get "https://127.0.0.1:%[1]d/healthz": dial tcp 127.0.0.1:%[1]d: connect: connection refused`
	return probe.Failure, fmt.Sprintf(refused, c.port), nil
}

// answerComponentStatuses has a server that is not running yet report the health of the twin's components.
// The checks in k8s.io/kubernetes/pkg/registry/core/rest/storage_core.go cannot be configured, and dial ports
// on loopback, which here is the user's machine. So the server's routes get handlers that have other checks.
func (c *ControlPlane) answerComponentStatuses(server *genericapiserver.GenericAPIServer) error {
	handlers, err := c.componentStatusHandlers()
	if err != nil {
		return err
	}
	for _, service := range server.Handler.GoRestfulContainer.RegisteredWebServices() {
		routes := service.Routes()
		for i, route := range routes {
			if handler, ok := handlers[route.String()]; ok {
				routes[i].Function = handler
				delete(handlers, route.String())
			}
		}
	}
	if len(handlers) > 0 {
		return errors.New("the routes of componentstatuses were not found")
	}
	return nil
}

// componentStatusHandlers returns upstream's handlers over the twin's checks, by the method and path of their routes.
func (c *ControlPlane) componentStatusHandlers() (map[string]restful.RouteFunction, error) {
	const etcdPort = 2379
	pods := c.staticPods
	storage := componentstatus.NewStorage(func() map[string]componentstatus.Server {
		return map[string]componentstatus.Server{
			"controller-manager": componentCheck{pods, kube.ControllerManager, ports.KubeControllerManagerPort},
			"scheduler":          componentCheck{pods, kube.Scheduler, schedulerconfig.DefaultKubeSchedulerPort},
			"etcd-0":             componentCheck{pods, kube.Etcd, etcdPort},
		}
	})
	scheme := legacyscheme.Scheme
	group := endpoints.APIGroupVersion{
		Storage:                    map[string]rest.Storage{"componentstatuses": storage},
		Root:                       genericapiserver.DefaultLegacyAPIPrefix,
		GroupVersion:               corev1.SchemeGroupVersion,
		Serializer:                 legacyscheme.Codecs,
		ParameterCodec:             legacyscheme.ParameterCodec,
		Namer:                      meta.NewAccessor(),
		Typer:                      scheme,
		Creater:                    scheme, //nolint:misspell // the name is upstream's
		Convertor:                  scheme,
		ConvertabilityChecker:      scheme,
		Defaulter:                  scheme,
		UnsafeConvertor:            runtime.UnsafeObjectConvertor(scheme),
		EquivalentResourceRegistry: runtime.NewEquivalentResourceRegistry(),
		TypeConverter:              managedfields.NewDeducedTypeConverter(),
	}
	container := restful.NewContainer()
	if _, _, err := group.InstallREST(container); err != nil {
		return nil, err
	}
	handlers := map[string]restful.RouteFunction{}
	for _, route := range container.RegisteredWebServices()[0].Routes() {
		if route.Path != "/api/v1/" { // that route lists the version's resources
			handlers[route.String()] = route.Function
		}
	}
	return handlers, nil
}

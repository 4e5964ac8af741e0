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
	components *components
	name       string
	port       int
}

func (c componentCheck) DoServerCheck() (probe.Result, string, error) {
	if c.components.isUp(c.name) {
		return probe.Success, "ok", nil
	}
	return probe.Failure, fmt.Sprintf(`Get "https://127.0.0.1:%[1]d/healthz": dial tcp 127.0.0.1:%[1]d: connect: connection refused`, c.port), nil
}

// answerComponentStatuses has a server that is not running yet tell of the twin's components. Upstream's checks dial ports on
// loopback, which here is the user's machine, and cannot be configured. So its routes get handlers over the same storage with other checks.
func (c *ControlPlane) answerComponentStatuses(server *genericapiserver.GenericAPIServer) error {
	const etcdPort = 2379
	storage := componentstatus.NewStorage(func() map[string]componentstatus.Server {
		return map[string]componentstatus.Server{
			"controller-manager": componentCheck{&c.components, kube.ControllerManager, ports.KubeControllerManagerPort},
			"scheduler":          componentCheck{&c.components, kube.Scheduler, schedulerconfig.DefaultKubeSchedulerPort},
			"etcd-0":             componentCheck{&c.components, kube.Etcd, etcdPort},
		}
	})
	scheme, own := legacyscheme.Scheme, restful.NewContainer()
	group := endpoints.APIGroupVersion{
		Storage: map[string]rest.Storage{"componentstatuses": storage},
		Root:    genericapiserver.DefaultLegacyAPIPrefix, GroupVersion: corev1.SchemeGroupVersion,
		Serializer: legacyscheme.Codecs, ParameterCodec: legacyscheme.ParameterCodec, Namer: meta.NewAccessor(),
		Typer: scheme, Creater: scheme, Convertor: scheme, ConvertabilityChecker: scheme, Defaulter: scheme, //nolint:misspell // upstream's names
		UnsafeConvertor: runtime.UnsafeObjectConvertor(scheme), EquivalentResourceRegistry: runtime.NewEquivalentResourceRegistry(),
		TypeConverter: managedfields.NewDeducedTypeConverter(),
	}
	if _, _, err := group.InstallREST(own); err != nil {
		return err
	}
	handlers := map[string]restful.RouteFunction{}
	for _, route := range own.RegisteredWebServices()[0].Routes() {
		if route.Path != "/api/v1/" { // the list of the version's resources
			handlers[route.String()] = route.Function
		}
	}
	for _, service := range server.Handler.GoRestfulContainer.RegisteredWebServices() {
		routes := service.Routes()
		for i, route := range routes {
			if handler := handlers[route.String()]; handler != nil {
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

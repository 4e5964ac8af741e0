package controlplane

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/emicklei/go-restful/v3"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/apiserver/pkg/server/routes"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/handler3"
)

const (
	openAPIV3Path = "/openapi/v3"
	// openAPIV3Hook is the post-start hook in k8s.io/kube-aggregator/pkg/apiserver/apiserver.go
	// that gathers the index of the documents every second.
	openAPIV3Hook = "apiservice-openapiv3-controller"
)

// serveOpenAPIV2Lazily builds the OpenAPI v2 document of the built-in kinds when it is first asked for.
// PrepareRun in k8s.io/apiserver/pkg/server/genericapiserver.go spends a good part of a start on that document,
// and kubectl needs it only for a kind that v3 does not have.
func serveOpenAPIV2Lazily(kubeServer *genericapiserver.GenericAPIServer, config *common.Config) {
	built := sync.OnceValue(func() http.Handler {
		handler := mux.NewPathRecorderMux("openapi")
		routes.OpenAPI{Config: config}.InstallV2(kubeServer.Handler.GoRestfulContainer, handler)
		return handler
	})
	kubeServer.Handler.NonGoRestfulMux.HandleFunc("/openapi/v2", func(w http.ResponseWriter, r *http.Request) {
		built().ServeHTTP(w, r)
	})
}

// serveOpenAPIV3Lazily builds the OpenAPI v3 document of each built-in group when it is first asked for,
// where upstream's PrepareRun builds them all. It must be called after PrepareRun.
func serveOpenAPIV3Lazily(aggregator *genericapiserver.GenericAPIServer, config *common.OpenAPIV3Config) {
	kubeServer := aggregator.NextDelegate().(*genericapiserver.GenericAPIServer)
	// The last server has the documents of custom resources, and keeps them up to date.
	custom := kubeServer.NextDelegate().(*genericapiserver.GenericAPIServer).OpenAPIV3VersionedService

	services := slices.Concat(
		aggregator.Handler.GoRestfulContainer.RegisteredWebServices(),
		kubeServer.Handler.GoRestfulContainer.RegisteredWebServices(),
	)
	builtIn := map[string]func() *handler3.OpenAPIService{}
	for _, service := range services {
		if len(service.Routes()) < 2 {
			continue // such a service only lists versions, and has no kind
		}
		builtIn[strings.TrimPrefix(service.RootPath(), "/")] = sync.OnceValue(func() *handler3.OpenAPIService {
			container := restful.NewContainer().Add(service)
			return routes.OpenAPI{V3Config: config}.InstallV3(container, mux.NewPathRecorderMux("unused"))
		})
	}

	paths := aggregator.Handler.NonGoRestfulMux
	paths.Unregister(openAPIV3Path)
	paths.Unregister(openAPIV3Path + "/")
	paths.Handle(openAPIV3Path, &openAPIIndex{custom: custom, builtIn: slices.Collect(maps.Keys(builtIn))})
	paths.UnlistedHandlePrefix(openAPIV3Path+"/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		group := strings.TrimPrefix(r.URL.Path, openAPIV3Path+"/")
		if built, ok := builtIn[group]; ok {
			built().HandleGroupVersion(w, r)
		} else {
			custom.HandleGroupVersion(w, r)
		}
	}))
}

// openAPIIndex lists the OpenAPI v3 documents. An admission plugin asks for it every five seconds,
// so serving it must not build any document.
type openAPIIndex struct {
	custom  *handler3.OpenAPIService
	builtIn []string
}

func (i *openAPIIndex) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	customIndex := httptest.NewRecorder()
	i.custom.HandleDiscovery(customIndex, &http.Request{})
	var index handler3.OpenAPIV3Discovery
	if err := json.Unmarshal(customIndex.Body.Bytes(), &index); err != nil {
		responsewriters.InternalError(w, r, err)
		return
	}
	for _, group := range i.builtIn {
		index.Paths[group] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: openAPIV3Path + "/" + group}
	}
	responsewriters.WriteRawJSON(http.StatusOK, index, w)
}

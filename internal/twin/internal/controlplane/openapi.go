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

// serveOpenAPIV2Lazily builds the built-in kinds' OpenAPI v2 document when it is
// first asked for. Upstream spends a good part of its start
// on that, and kubectl needs it only for a kind that v3 does not have.
func serveOpenAPIV2Lazily(kube *genericapiserver.GenericAPIServer, config *common.Config) {
	built := sync.OnceValue(func() http.Handler {
		handler := mux.NewPathRecorderMux("openapi")
		routes.OpenAPI{Config: config}.InstallV2(kube.Handler.GoRestfulContainer, handler)
		return handler
	})
	kube.Handler.NonGoRestfulMux.HandleFunc("/openapi/v2", func(w http.ResponseWriter, r *http.Request) { built().ServeHTTP(w, r) })
}

const openAPIV3Path = "/openapi/v3"

// serveOpenAPIV3Lazily builds the document of each built-in group when it is first asked for. Upstream builds
// them all as it starts, and then gathers their index every second. The server must have been prepared to run.
func serveOpenAPIV3Lazily(aggregator *genericapiserver.GenericAPIServer, config *common.OpenAPIV3Config) {
	kube := aggregator.NextDelegate().(*genericapiserver.GenericAPIServer)
	// The last server has the documents of custom resources, and keeps them up to date.
	custom := kube.NextDelegate().(*genericapiserver.GenericAPIServer).OpenAPIV3VersionedService
	builtIn := map[string]func() *handler3.OpenAPIService{}
	for _, service := range slices.Concat(aggregator.Handler.GoRestfulContainer.RegisteredWebServices(), kube.Handler.GoRestfulContainer.RegisteredWebServices()) {
		if len(service.Routes()) < 2 {
			continue // it only lists versions, and has no kind
		}
		builtIn[strings.TrimPrefix(service.RootPath(), "/")] = sync.OnceValue(func() *handler3.OpenAPIService {
			return routes.OpenAPI{V3Config: config}.InstallV3(restful.NewContainer().Add(service), mux.NewPathRecorderMux("unused"))
		})
	}

	paths := aggregator.Handler.NonGoRestfulMux
	paths.Unregister(openAPIV3Path)
	paths.Unregister(openAPIV3Path + "/")
	paths.Handle(openAPIV3Path, &openAPIIndex{custom: custom, builtIn: slices.Collect(maps.Keys(builtIn))})
	paths.UnlistedHandlePrefix(openAPIV3Path+"/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if built := builtIn[strings.TrimPrefix(r.URL.Path, openAPIV3Path+"/")]; built != nil {
			built().HandleGroupVersion(w, r)
		} else {
			custom.HandleGroupVersion(w, r)
		}
	}))
}

// openAPIIndex lists the documents. An admission plugin asks for it every five seconds.
type openAPIIndex struct {
	custom  *handler3.OpenAPIService
	builtIn []string
}

func (i *openAPIIndex) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var index handler3.OpenAPIV3Discovery
	answer := httptest.NewRecorder()
	i.custom.HandleDiscovery(answer, &http.Request{})
	if err := json.Unmarshal(answer.Body.Bytes(), &index); err != nil {
		responsewriters.InternalError(w, r, err)
		return
	}
	for _, group := range i.builtIn {
		index.Paths[group] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: openAPIV3Path + "/" + group}
	}
	responsewriters.WriteRawJSON(http.StatusOK, index, w)
}

package controlplane

import (
	"net/http"
	"sync"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/apiserver/pkg/server/routes"
	"k8s.io/kube-openapi/pkg/common"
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

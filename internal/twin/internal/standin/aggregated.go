package standin

import (
	"net/http"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// aggregatedAPIs answers for every aggregated API but the metrics API, as a server that has no resources.
// That is enough for discovery to succeed, without which no namespace could be deleted.
type aggregatedAPIs struct{ responder }

func newAggregatedAPIs() *aggregatedAPIs {
	return &aggregatedAPIs{responder{described: described{standins.AggregatedAPIs}}}
}

func (a *aggregatedAPIs) addRoutes(routes *http.ServeMux) {
	routes.HandleFunc("GET /apis/{group}/{version}", func(w http.ResponseWriter, r *http.Request) {
		group, version := r.PathValue("group"), r.PathValue("version")
		if !a.accept(kube.KindAPIService.Named("", version+"."+group).String()) {
			writeSwitchedOff(w, a)
			return
		}
		writeDiscovery(w, group+"/"+version)
	})
}

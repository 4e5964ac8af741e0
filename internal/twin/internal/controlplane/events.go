package controlplane

import (
	"net/http"

	genericapiserver "k8s.io/apiserver/pkg/server"
)

// skipRoutineEvents puts package routineevents between the API server's filters and its handlers,
// for the requests of controllers, the scheduler and kubelets.
func (c *ControlPlane) skipRoutineEvents(config *genericapiserver.Config) {
	withFilters := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericapiserver.Config) http.Handler {
		return withFilters(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !isFromComponent(r) || !c.routineEvents.Answer(w, r) {
				api.ServeHTTP(w, r)
			}
		}), config)
	}
}

// KeepRoutineEvents has the next so many routine events of each reason stored, in spite of Options.SkipRoutineEvents.
func (c *ControlPlane) KeepRoutineEvents(limit int) { c.routineEvents.Keep(limit) }

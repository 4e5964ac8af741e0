package controlplane

import (
	"context"
	"net/http"

	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"
	"k8s.io/apiserver/pkg/features"
	genericapiserver "k8s.io/apiserver/pkg/server"
	serverfilters "k8s.io/apiserver/pkg/server/filters"
)

// loopbackKey is the context key that marks the API server's requests to itself.
type loopbackKey struct{}

func isInProcess(ctx context.Context) bool {
	_, hasUser := inProcessUserOf(ctx)
	return hasUser || ctx.Value(loopbackKey{}) != nil
}

// shortenFilters has requests from inside the process pass through essentialFilters. Others get all of upstream's.
func shortenFilters(config *genericapiserver.Config) {
	allFilters := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericapiserver.Config) http.Handler {
		fromInside, fromOutside := essentialFilters(api, config), allFilters(api, config)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isInProcess(r.Context()) {
				fromInside.ServeHTTP(w, r)
			} else {
				fromOutside.ServeHTTP(w, r)
			}
		})
	}
}

// essentialFilters has the filters of DefaultBuildHandlerChain in k8s.io/apiserver/pkg/server/config.go that decide
// or record something, in the same order. It leaves out those for traces, latencies, browsers, overload and shutdown.
// It also leaves out the goroutine that answers for a handler that is late. The handler still gets its deadline.
func essentialFilters(api http.Handler, c *genericapiserver.Config) http.Handler {
	withImpersonation := impersonation.WithImpersonation
	if c.FeatureGate.Enabled(features.ConstrainedImpersonation) {
		withImpersonation = impersonation.WithConstrainedImpersonation
	}
	unauthorized := filters.WithFailedAuthenticationAudit(
		filters.Unauthorized(c.Serializer), c.AuditBackend, c.AuditPolicyRuleEvaluator)

	h := filters.WithAuthorization(api, c.Authorization.Authorizer, c.Serializer)
	h = withImpersonation(h, c.Authorization.Authorizer, c.Serializer)
	h = filters.WithAudit(h, c.AuditBackend, c.AuditPolicyRuleEvaluator, c.LongRunningFunc)
	h = filters.WithAuthentication(h, c.Authentication.Authenticator, unauthorized,
		c.Authentication.APIAudiences, c.Authentication.RequestHeaderConfig)
	h = filters.WithWarningRecorder(h)
	h = filters.WithRequestDeadline(h, c.AuditBackend, c.AuditPolicyRuleEvaluator,
		c.LongRunningFunc, c.Serializer, c.RequestTimeout)
	h = serverfilters.WithHTTPLogging(h)
	h = filters.WithRequestInfo(h, c.RequestInfoResolver)
	h = filters.WithRequestReceivedTimestamp(h)
	h = serverfilters.WithPanicRecovery(h, c.RequestInfoResolver)
	return filters.WithAuditInit(h)
}

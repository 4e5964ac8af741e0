package controlplane

import (
	"net/http"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/initializer"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
)

// webhookResolver hands every webhook call to egress in place of the network. It takes the place of the resolver in
// k8s.io/apiserver/pkg/util/webhook/authentication.go. Upstream still matches the request, checks the CA bundle,
// resolves the Service and applies the failure policy.
func webhookResolver(egress Egress) webhook.AuthenticationInfoResolverWrapper {
	via := func(rt http.RoundTripper) *rest.Config {
		return &rest.Config{WrapTransport: func(http.RoundTripper) http.RoundTripper { return rt }}
	}
	return func(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
		return &webhook.AuthenticationInfoResolverDelegator{
			ClientConfigForFunc: func(hostPort string) (*rest.Config, error) {
				return via(egress.WebhookURL(hostPort)), nil
			},
			ClientConfigForServiceFunc: func(name, namespace string, port int) (*rest.Config, error) {
				return via(egress.WebhookService(namespace, name, port)), nil
			},
		}
	}
}

// answerAdmissionWebhooks gives resolver to the webhook admission plugins. Upstream's initializer for them cannot be
// replaced, but k8s.io/apiserver/pkg/admission/plugins.go runs decorators after the initializers.
func answerAdmissionWebhooks(o *options.AdmissionOptions, resolver webhook.AuthenticationInfoResolverWrapper) {
	override := admission.DecoratorFunc(func(plugin admission.Interface, _ string) admission.Interface {
		if p, ok := plugin.(initializer.WantsAuthenticationInfoResolverWrapper); ok {
			p.SetAuthenticationInfoResolverWrapper(resolver)
		}
		return plugin
	})
	o.Decorators = append(admission.Decorators{override}, o.Decorators...)
}

package controlplane

import (
	"net/http"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/initializer"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
)

// webhookResolver hands every webhook call to outside in place of the network.
// Upstream still matches the request, checks the CA bundle, resolves the
// Service and applies the failure policy.
func webhookResolver(outside Outside) webhook.AuthenticationInfoResolverWrapper {
	via := func(rt http.RoundTripper) *rest.Config {
		return &rest.Config{WrapTransport: func(http.RoundTripper) http.RoundTripper { return rt }}
	}
	return func(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
		return &webhook.AuthenticationInfoResolverDelegator{
			ClientConfigForFunc: func(hostPort string) (*rest.Config, error) {
				return via(outside.WebhookURL(hostPort)), nil
			},
			ClientConfigForServiceFunc: func(name, namespace string, port int) (*rest.Config, error) {
				return via(outside.WebhookService(namespace, name, port)), nil
			},
		}
	}
}

// answerAdmissionWebhooks gives the webhook plugins resolver. Upstream's
// initializer cannot be replaced, but decorators run after it.
func answerAdmissionWebhooks(o *options.AdmissionOptions, resolver webhook.AuthenticationInfoResolverWrapper) {
	override := admission.DecoratorFunc(func(plugin admission.Interface, _ string) admission.Interface {
		if p, ok := plugin.(initializer.WantsAuthenticationInfoResolverWrapper); ok {
			p.SetAuthenticationInfoResolverWrapper(resolver)
		}
		return plugin
	})
	o.Decorators = append(admission.Decorators{override}, o.Decorators...)
}

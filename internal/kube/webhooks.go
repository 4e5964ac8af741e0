package kube

import admissionregistrationv1 "k8s.io/api/admissionregistration/v1"

// Webhook is a mutating or a validating webhook. Its fields point into the webhook's configuration object.
type Webhook struct {
	Configuration Ref
	Name          string
	Match         AdmissionMatch
	Client        *admissionregistrationv1.WebhookClientConfig
	FailurePolicy *admissionregistrationv1.FailurePolicyType
}

// IsSame reports whether two webhooks have one name or one Service, and so are taken to do the same.
func (w Webhook) IsSame(other Webhook) bool {
	s, t := w.Client.Service, other.Client.Service
	return w.Name == other.Name || s != nil && t != nil && s.Namespace == t.Namespace && s.Name == t.Name
}

// WebhooksIn returns the webhooks of a configuration, and nothing for any other object.
func WebhooksIn(object any) (hooks []Webhook) {
	switch o := object.(type) {
	case *admissionregistrationv1.MutatingWebhookConfiguration:
		for i, h := range o.Webhooks {
			hooks = append(hooks, Webhook{
				Configuration: KindMutatingWebhookConfiguration.Of(o),
				Name:          h.Name,
				Match:         AdmissionMatch{h.Rules, h.NamespaceSelector, h.ObjectSelector},
				Client:        &o.Webhooks[i].ClientConfig,
				FailurePolicy: h.FailurePolicy,
			})
		}
	case *admissionregistrationv1.ValidatingWebhookConfiguration:
		for i, h := range o.Webhooks {
			hooks = append(hooks, Webhook{
				Configuration: KindValidatingWebhookConfiguration.Of(o),
				Name:          h.Name,
				Match:         AdmissionMatch{h.Rules, h.NamespaceSelector, h.ObjectSelector},
				Client:        &o.Webhooks[i].ClientConfig,
				FailurePolicy: h.FailurePolicy,
			})
		}
	}
	return hooks
}

// WebhooksOf returns the webhooks of several configurations.
func WebhooksOf[T any](configurations []T) []Webhook {
	var webhooks []Webhook
	for _, configuration := range configurations {
		webhooks = append(webhooks, WebhooksIn(configuration)...)
	}
	return webhooks
}

// Service returns the Service that the webhook is called through. It is zero for a webhook at a URL.
func (w Webhook) Service() Ref {
	if service := w.Client.Service; service != nil {
		return KindService.Named(service.Namespace, service.Name)
	}
	return Ref{}
}

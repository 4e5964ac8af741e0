// Package webhook reads admission webhooks of both kinds alike.
package webhook

import admissionregistrationv1 "k8s.io/api/admissionregistration/v1"

// Hook is one webhook. Client points into its configuration.
type Hook struct {
	Client        *admissionregistrationv1.WebhookClientConfig
	FailurePolicy *admissionregistrationv1.FailurePolicyType
}

// In returns the webhooks of a configuration, and nothing for any other object.
func In(object any) (hooks []Hook) {
	switch o := object.(type) {
	case *admissionregistrationv1.MutatingWebhookConfiguration:
		for i, h := range o.Webhooks {
			hooks = append(hooks, Hook{&o.Webhooks[i].ClientConfig, h.FailurePolicy})
		}
	case *admissionregistrationv1.ValidatingWebhookConfiguration:
		for i, h := range o.Webhooks {
			hooks = append(hooks, Hook{&o.Webhooks[i].ClientConfig, h.FailurePolicy})
		}
	}
	return hooks
}

package infer

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

const unreadWebhookURL = "https://" + snapshot.UnreadWebhookHost

// inferWebhooks keeps admission and conversion working where their parts were not read. A webhook whose Service
// may be unread is called by URL instead. If the MutatingWebhookConfigurations were not read, one stands in for all.
func (c *Result) inferWebhooks() {
	for _, o := range c.Objects {
		for _, hook := range kube.WebhooksIn(o.Value) {
			if service := hook.Client.Service; service != nil && c.serviceMayBeUnread(service.Namespace, service.Name) {
				*hook.Client = admissionregistrationv1.WebhookClientConfig{URL: new(unreadWebhookURL)}
			}
		}
	}
	for _, crd := range snapshot.All[*apiextensionsv1.CustomResourceDefinition](c.Objects) {
		conversion := crd.Spec.Conversion
		if conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
			continue
		}
		service := conversion.Webhook.ClientConfig.Service
		if service != nil && c.serviceMayBeUnread(service.Namespace, service.Name) {
			conversion.Webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: new(unreadWebhookURL)}
		}
	}
	if c.Gaps.MayHide(kube.KindMutatingWebhookConfiguration, "") {
		c.addGuessed(unreadPodWebhook())
	}
}

func (c *Result) serviceMayBeUnread(namespace, name string) bool {
	return c.mayBeUnread(kube.KindService.Named(namespace, name))
}

// unreadPodWebhook returns a mutating webhook for all new pods, which stands in for any that inject sidecars.
func unreadPodWebhook() *admissionregistrationv1.MutatingWebhookConfiguration {
	pods := admissionregistrationv1.Rule{
		APIGroups:   []string{""},
		APIVersions: []string{"v1"},
		Resources:   []string{"pods"},
	}
	return &admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: unknownName},
		Webhooks: []admissionregistrationv1.MutatingWebhook{{
			Name:                    "pods." + snapshot.UnreadWebhookHost,
			ClientConfig:            admissionregistrationv1.WebhookClientConfig{URL: new(unreadWebhookURL)},
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule:       pods,
			}},
		}},
	}
}

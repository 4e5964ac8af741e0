package infer

import (
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// inferCRDs defines, with no schema, each custom type whose own definition is not here.
func (c *Result) inferCRDs(lists []snapshot.List) {
	var all []snapshot.Type
	for _, list := range lists {
		all = append(all, list.Type)
	}
	for _, gap := range c.Gaps {
		if gap.Resource != "" && gap.Cause != snapshot.Aggregated {
			all = append(all, gap.Type)
		}
	}
	for _, t := range all {
		name := t.GroupResource().String()
		if !t.IsCustom() || c.index[kube.KindCustomResourceDefinition.Named("", name)] != nil {
			continue
		}
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: t.Group, Scope: apiextensionsv1.ClusterScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: t.Resource, Kind: t.Kind},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: t.Version, Served: true, Storage: true,
				Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			}},
		}}
		if t.Namespaced {
			crd.Spec.Scope = apiextensionsv1.NamespaceScoped
		}
		if apihelpers.IsProtectedCommunityGroup(t.Group) {
			crd.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved"}
		}
		c.addImplied(crd)
	}
}

// inferWebhooks keeps admission working where its parts went unread: a webhook whose
// Service is not here is called by URL, and if none was read one stands for them all.
func (c *Result) inferWebhooks() {
	byURL := admissionregistrationv1.WebhookClientConfig{URL: new("https://" + snapshot.UnreadWebhookHost)}
	lacks := func(namespace, name string) bool {
		return c.mayBeUnread(kube.KindService.Named(namespace, name))
	}
	for _, o := range c.Objects {
		for _, hook := range kube.WebhooksIn(o.Value) {
			if s := hook.Client.Service; s != nil && lacks(s.Namespace, s.Name) {
				*hook.Client = byURL
			}
		}
	}
	for _, crd := range snapshot.All[*apiextensionsv1.CustomResourceDefinition](c.Objects) {
		if conversion := crd.Spec.Conversion; conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig != nil {
			if s := conversion.Webhook.ClientConfig.Service; s != nil && lacks(s.Namespace, s.Name) {
				conversion.Webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: byURL.URL}
			}
		}
	}
	if !c.Gaps.MayHide(kube.KindMutatingWebhookConfiguration, "") {
		return
	}
	c.addGuessed(&admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: unknownName},
		Webhooks: []admissionregistrationv1.MutatingWebhook{{
			Name: "pods." + snapshot.UnreadWebhookHost, ClientConfig: byURL,
			AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionregistrationv1.SideEffectClassNone),
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	})
}

// inferAPIServices leaves out those whose Service went unread, which would look
// dead, and supposes each of the metrics APIs that went unread and has left a sign.
func (c *Result) inferAPIServices(lists []snapshot.List) {
	c.Objects = slices.DeleteFunc(c.Objects, func(o snapshot.Object) bool {
		api, ok := o.Value.(*apiregistrationv1.APIService)
		if !ok || api.Spec.Service == nil || !c.mayBeUnread(kube.KindService.Named(api.Spec.Service.Namespace, api.Spec.Service.Name)) {
			return false
		}
		delete(c.index, o.Ref())
		return true
	})
	if !c.Gaps.MayHide(kube.KindAPIService, "") && !c.Gaps.MayHide(kube.KindService, "") {
		return
	}
	service := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "unread-metrics"}
	for i, group := range slices.DeleteFunc(c.metricsGroups(lists), func(group string) bool {
		return c.index[kube.KindAPIService.Named("", "v1beta1."+group)] != nil
	}) {
		if i == 0 {
			c.addGuessed(&corev1.Service{ObjectMeta: service, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "metrics." + snapshot.UnreadWebhookHost}})
		}
		c.addGuessed(&apiregistrationv1.APIService{ObjectMeta: metav1.ObjectMeta{Name: "v1beta1." + group}, Spec: apiregistrationv1.APIServiceSpec{
			Group: group, Version: "v1beta1", GroupPriorityMinimum: 100, VersionPriority: 100, InsecureSkipTLSVerify: true,
			Service: &apiregistrationv1.ServiceReference{Namespace: service.Namespace, Name: service.Name},
		}})
	}
}

// metricsGroups returns the metrics APIs that discovery listed or an autoscaler has had an answer from.
func (c *Result) metricsGroups(lists []snapshot.List) []string {
	groups := sets.New[string]()
	if slices.ContainsFunc(lists, func(l snapshot.List) bool { return l.IsMetrics() }) || slices.ContainsFunc(c.Gaps, func(g snapshot.Gap) bool {
		// A dump may come from any cluster, and most have it.
		return g.IsMetrics() && g.Cause == snapshot.Forbidden || g.Kind == "APIService" && (g.Cause == snapshot.NoneInDump || g.Cause == snapshot.OmittedFromDump)
	}) {
		groups.Insert(metrics.GroupName)
	}
	for _, hpa := range snapshot.All[*autoscalingv2.HorizontalPodAutoscaler](c.Objects) {
		for _, m := range hpa.Status.CurrentMetrics {
			if m.External != nil {
				groups.Insert("external." + metrics.GroupName)
			} else if m.Pods != nil || m.Object != nil {
				groups.Insert("custom." + metrics.GroupName)
			}
		}
	}
	return sets.List(groups)
}

package infer

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// inferAPIServices removes the APIServices whose Service may be unread, since they would look unavailable.
// It then adds each metrics API that the cluster shows signs of having, if its APIService may be unread.
func (c *Result) inferAPIServices(lists []snapshot.List) {
	c.Objects = slices.DeleteFunc(c.Objects, func(o snapshot.Object) bool {
		api, ok := o.Value.(*apiregistrationv1.APIService)
		if !ok || api.Spec.Service == nil || !c.serviceMayBeUnread(api.Spec.Service.Namespace, api.Spec.Service.Name) {
			return false
		}
		delete(c.index, o.Ref())
		return true
	})
	if !c.Gaps.MayHide(kube.KindAPIService, "") && !c.Gaps.MayHide(kube.KindService, "") {
		return
	}
	missing := kube.Filter(c.metricsGroups(lists), func(group string) bool {
		return c.index[kube.KindAPIService.Named("", "v1beta1."+group)] == nil
	})
	if len(missing) == 0 {
		return
	}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "unread-metrics"},
		Spec: corev1.ServiceSpec{
			Type:         corev1.ServiceTypeExternalName,
			ExternalName: "metrics." + snapshot.UnreadWebhookHost,
		},
	}
	c.addGuessed(service)
	for _, group := range missing {
		c.addGuessed(&apiregistrationv1.APIService{
			ObjectMeta: metav1.ObjectMeta{Name: "v1beta1." + group},
			Spec: apiregistrationv1.APIServiceSpec{
				Group:                 group,
				Version:               "v1beta1",
				GroupPriorityMinimum:  100,
				VersionPriority:       100,
				InsecureSkipTLSVerify: true,

				Service: &apiregistrationv1.ServiceReference{Namespace: service.Namespace, Name: service.Name},
			},
		})
	}
}

// metricsGroups returns the metrics API groups that discovery listed, or that a HorizontalPodAutoscaler has read from.
func (c *Result) metricsGroups(lists []snapshot.List) []string {
	groups := sets.New[string]()
	listed := slices.ContainsFunc(lists, snapshot.List.IsMetrics)
	if listed || slices.ContainsFunc(c.Gaps, suggestsMetricsServer) {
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

// suggestsMetricsServer reports whether a gap is a reason to think that the cluster serves metrics.k8s.io.
func suggestsMetricsServer(gap snapshot.Gap) bool {
	if gap.IsMetrics() {
		return gap.Cause == snapshot.Forbidden // discovery listed it
	}
	// A dump without APIServices may come from any cluster, and most clusters have a metrics server.
	fromDump := gap.Cause == snapshot.NoneInDump || gap.Cause == snapshot.OmittedFromDump
	return fromDump && gap.GroupKind() == kube.KindAPIService
}

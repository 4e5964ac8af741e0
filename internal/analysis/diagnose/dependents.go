package diagnose

import (
	"fmt"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/endpointslice"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// behind returns f as an effect of what is wrong with one of objects, if anything is.
func behind(known []symptom, f report.Finding, objects ...kube.Ref) symptom {
	found := own(f)
	if i := slices.IndexFunc(known, func(s symptom) bool { return s.Code != report.Latent && slices.Contains(objects, s.Object) }); i >= 0 {
		found.root, found.through = known[i].root, append(slices.Clip(known[i].through), known[i].Object)
		found.Cause, found.Fix = f.Object.String()+" → "+known[i].Cause, known[i].Fix
	}
	return found
}

// unservedServices explains those with no ready pod, unless their workload was scaled to zero or is on its way.
func (p Present) unservedServices(known []symptom) []symptom {
	var symptoms []symptom
	for _, service := range p.Services {
		if len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName || service.DeletionTimestamp != nil || p.Gaps.MayHide(kube.KindPod, service.Namespace) {
			continue
		}
		ref, pods := kube.KindService.Of(service), p.Selected(service)
		f := report.Finding{Code: report.Outage, Severity: report.Error, Object: ref, Summary: "It has no ready endpoint."}
		if kube.IsClusterDNS(service) {
			f.Summary = "Cluster DNS is down, so no pod can look up a Service."
		}
		if ready := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !kube.IsServing(pod) }); len(ready) > 0 {
			for _, port := range service.Spec.Ports {
				if !slices.ContainsFunc(ready, func(pod *corev1.Pod) bool { _, err := endpointslice.FindPort(pod, &port); return err == nil }) {
					f.Summary = fmt.Sprintf("It has no ready endpoint on port %d.", port.Port)
					symptoms = append(symptoms, own(wrongPort(ready[0], port).from(ref).explain(f)))
					break
				}
			}
			continue
		}
		var backends []kube.Ref
		for _, pod := range pods {
			backends = append(backends, p.WorkloadOf(pod))
		}
		for _, w := range p.Workloads {
			if w.Object.Namespace == ref.Namespace && kube.ServiceSelects(service, w.Template.Labels) {
				backends = append(backends, w.Object)
			}
		}
		switch found := behind(known, f, backends...); {
		case found.Cause != "":
			symptoms = append(symptoms, found)
		case len(backends) == 0:
			symptoms = append(symptoms, own(selectsNoPod(service).from(ref).explain(f)))
		case len(pods) == 0 && (kube.IsClusterDNS(service) || p.isCalled(ref)):
			why := cause{chain: chainOf(ref, backends[0]), message: "it has no pod", fix: "Scale it up: the cluster itself depends on it."}
			symptoms = append(symptoms, traced(p.State, f, why, backends...))
		}
	}
	return symptoms
}

// call is the API server's dependence on a Service.
type call struct {
	by, service kube.Ref
	summary     string
}

// calls returns the aggregated APIs that are down, and the webhooks that must answer.
func (p Present) calls() []call {
	var calls []call
	for _, item := range p.Items {
		for _, hook := range kube.WebhooksIn(item.Object) {
			if s := hook.Client.Service; s != nil && ptr.Deref(hook.FailurePolicy, admissionregistrationv1.Fail) == admissionregistrationv1.Fail {
				calls = append(calls, call{item.Ref, kube.KindService.Named(s.Namespace, s.Name),
					"Its webhook cannot be called and fails closed, so the API server refuses all that it matches."})
			}
		}
		if api, ok := item.Object.(*apiregistrationv1.APIService); ok && api.Spec.Service != nil && isDown(api) {
			s := api.Spec.Service
			calls = append(calls, call{item.Ref, kube.KindService.Named(s.Namespace, s.Name), "The API is down, so no namespace can be deleted."})
		}
	}
	return calls
}

func (p Present) isCalled(service kube.Ref) bool {
	return slices.ContainsFunc(p.calls(), func(c call) bool { return c.service == service })
}

// deadCallees explains aggregated APIs and webhooks that do not answer.
func (p Present) deadCallees(known []symptom) []symptom {
	var symptoms []symptom
	for _, c := range p.calls() {
		f := report.Finding{Code: report.Latent, Severity: report.Error, Object: c.by, Summary: c.summary}
		why := cause{chain: chainOf(c.by, c.service), message: "it does not exist", fix: "Bring its server back, or delete it: " + command("delete", c.by, "")}
		api := observe.Find(p.APIServices, "", c.by.Name)
		if c.by.Is(kube.KindAPIService) {
			down := apiregistration.GetAPIServiceConditionByType(api, apiregistrationv1.Available)
			f.Code, why.reason, why.message = report.Outage, down.Reason, down.Message
		}
		found := behind(known, why.explain(f), c.service)
		dead := found.through != nil || f.Code == report.Outage || observe.Find(p.Services, c.service.Namespace, c.service.Name) == nil
		if dead && !slices.ContainsFunc(symptoms, func(s symptom) bool { return s.Object == c.by }) {
			symptoms = append(symptoms, found)
		}
	}
	return symptoms
}

// blindAutoscalers explains each autoscaler that shows <unknown>.
func (p Present) blindAutoscalers(known []symptom) []symptom {
	var symptoms []symptom
	for _, hpa := range p.HPAs {
		f, broken := brokenAutoscaler(p.State, hpa)
		fault, api := hpaFault(hpa), observe.Find(p.APIServices, "", "v1beta1.metrics.k8s.io")
		found := own(f)
		switch needsMetrics := strings.Contains(fault.Reason, "ResourceMetric"); {
		case fault.Reason == "" && len(hpa.Status.Conditions) > 0:
			continue
		case needsMetrics && api == nil:
			found.root, found.Summary = "the metrics API", "It shows <unknown> and never scales, because the cluster has no metrics API."
			found.Fix = "Install metrics-server."
			found.Evidence = p.missingRequests(hpa)
		case needsMetrics && isDown(api):
			f.Summary = "It shows <unknown> and never scales, because the metrics API is down."
			found = behind(known, f, kube.KindAPIService.Of(api))
		case strings.Contains(fault.Message, "missing request"):
			found.Summary = "It shows <unknown> and never scales, because a container has no request to divide its usage by."
		case !needsMetrics && fault.Reason != "":
		default:
			if found = behind(known, f, kube.ScaleTarget(hpa)); !broken && found.through == nil {
				found.Severity, found.Summary = report.Warning, "It shows <unknown> while it is warming up: new pods have no metrics yet."
				found.Fix = fmt.Sprintf("Wait. This clears by itself within %s.", report.Duration(autoscalerWarmUp))
			}
		}
		found.through = append(found.through, kube.ScaleTarget(hpa))
		symptoms = append(symptoms, found)
	}
	return symptoms
}

// missingRequests names what would still keep an autoscaler from working once it had metrics.
func (p Present) missingRequests(hpa *autoscaler) []string {
	var lacks []string
	if w := p.Workload(kube.ScaleTarget(hpa)); w != nil && len(w.Pods) > 0 {
		for _, m := range kube.MissingRequests(&w.Pods[0].Spec, hpa) {
			lacks = append(lacks, fmt.Sprintf("Container %s also has no request for %s, which utilisation is measured against", m.Container, m.Resource))
		}
	}
	return lacks
}

func isDown(api *apiregistrationv1.APIService) bool {
	available := apiregistration.GetAPIServiceConditionByType(api, apiregistrationv1.Available)
	return available != nil && available.Status == apiregistrationv1.ConditionFalse
}

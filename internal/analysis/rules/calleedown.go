package rules

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "calleedown",
		Serves:   onlyWhy,
		Codes:    []report.Code{report.Outage, report.Latent},
		Findings: downCallees,
	})
}

// apiServerCall is the API server's dependence on a Service.
type apiServerCall struct {
	// by is a webhook configuration or an APIService.
	by, service kube.Ref
	// unavailable is the condition by which an APIService is down. It is nil for a webhook.
	unavailable *apiregistrationv1.APIServiceCondition
}

// downCallees finds the aggregated APIs and the admission webhooks that do not answer.
func downCallees(e *evidence.Case) []Finding {
	var findings []Finding
	for _, call := range apiServerCalls(e) {
		f := Finding{
			Code:    report.Latent,
			Object:  call.by,
			Summary: "Its webhook cannot be called and fails closed, so the API server refuses all that it matches.",
			Cause: cause.Cause{
				Chain:   cause.Chain(call.by, call.service),
				Message: "it does not exist",
				Remedy: cause.Remedy{
					Advice:  "Bring its server back, or delete it:",
					Command: cause.Command{Verb: "delete", Object: call.by},
				},
			},
		}
		if call.unavailable != nil {
			f.Code = report.Outage
			f.Summary = "The API is down, so no namespace can be deleted."
			f.Cause.Reason, f.Cause.Message = call.unavailable.Reason, call.unavailable.Message
		}
		effect := &Effect{Of: []kube.Ref{call.service}}
		if call.unavailable != nil || observe.Find(e.After.Services, call.service.Namespace, call.service.Name) == nil {
			effect.Otherwise = new(f)
		}
		f.Effect = effect
		findings = append(findings, f)
	}
	return findings
}

// apiServerCalls returns the calls to webhooks that must answer, and to aggregated APIs that are down.
func apiServerCalls(e *evidence.Case) []apiServerCall {
	var calls []apiServerCall
	for _, item := range e.ItemsAfter {
		for _, webhook := range kube.WebhooksIn(item.Object) {
			policy := ptr.Deref(webhook.FailurePolicy, admissionregistrationv1.Fail)
			if called := webhook.Client.Service; called != nil && policy == admissionregistrationv1.Fail {
				service := kube.KindService.Named(called.Namespace, called.Name)
				calls = append(calls, apiServerCall{by: item.Ref, service: service})
			}
		}
		api, isAPI := item.Object.(*apiregistrationv1.APIService)
		if isAPI && api.Spec.Service != nil && isAPIDown(api) {
			calls = append(calls, apiServerCall{
				by:          item.Ref,
				service:     kube.KindService.Named(api.Spec.Service.Namespace, api.Spec.Service.Name),
				unavailable: apiregistration.GetAPIServiceConditionByType(api, apiregistrationv1.Available),
			})
		}
	}
	return calls
}

func isAPIDown(api *apiregistrationv1.APIService) bool {
	available := apiregistration.GetAPIServiceConditionByType(api, apiregistrationv1.Available)
	return available != nil && available.Status == apiregistrationv1.ConditionFalse
}

package standin

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	admissionlisters "k8s.io/client-go/listers/admissionregistration/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// admissionWebhooks allows every request. As a mutating webhook it also adds to a new pod
// what admission added to the copied pods: see injection.go. Where the real webhooks have answered a dry run
// of the request, it repeats their answer instead.
type admissionWebhooks struct {
	responder
	env        Env
	operators  *operators
	budgets    *budgetHolders
	namespaces corelisters.NamespaceLister
	mutating   admissionlisters.MutatingWebhookConfigurationLister
	validating admissionlisters.ValidatingWebhookConfigurationLister
	// copies returns the objects of the source, by name.
	copies func() map[kube.Ref]snapshot.Value

	// Start sets jobs, which is nil while the stand-in is switched off.
	jobs kube.Jobs
}

func newAdmissionWebhooks(env Env, operators *operators, budgets *budgetHolders) *admissionWebhooks {
	return &admissionWebhooks{
		responder:  responder{described: described{standins.AdmissionWebhooks}},
		env:        env,
		operators:  operators,
		budgets:    budgets,
		namespaces: env.Informers.Core().V1().Namespaces().Lister(),
		mutating:   env.Informers.Admissionregistration().V1().MutatingWebhookConfigurations().Lister(),
		validating: env.Informers.Admissionregistration().V1().ValidatingWebhookConfigurations().Lister(),
		copies:     sync.OnceValue(func() map[kube.Ref]snapshot.Value { return indexOfCopies(env.Source.Objects) }),
	}
}

// Start implements StandIn.
func (a *admissionWebhooks) Start(ctx context.Context) {
	// A cache may not have a Job yet when the Job's first pod is admitted.
	a.jobs = func(namespace, name string) (*batchv1.Job, error) {
		return a.env.Clients.Kube.BatchV1().Jobs(namespace).Get(ctx, name, metav1.GetOptions{})
	}
	a.responder.Start(ctx)
}

func (a *admissionWebhooks) answer(call webhookCall) (*admissionv1.AdmissionReview, error) {
	if !a.accept("a call to " + call.webhook) {
		return nil, connectionRefused(call.request)
	}
	reply, request, err := allow(call.body)
	if err != nil {
		return nil, err
	}
	if request.SubResource == "eviction" && !ptr.Deref(request.DryRun, false) {
		for _, webhook := range a.webhooksAt(call.request.URL) {
			a.budgets.noteEviction(webhook.Name, request.Namespace, request.Name)
		}
	}
	answer := a.realAnswerTo(call.request.Context(), request)
	if answer == nil {
		call.note(a.env.Assumed, a.assumption())
	} else if answer.Denial != nil || answer.To != nil {
		return reply, a.repeat(answer, call.request.URL, request, reply.Response)
	}
	if a.env.Source.Injections.IsEmpty() || !createsPod(request) || !a.isMutating(call.request.URL) {
		return reply, nil
	}
	patch, err := a.injectionPatch(call.request, request)
	if patch != nil {
		reply.Response.Patch = patch
		reply.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	return reply, err
}

// assumption says what is assumed of a request that the real webhooks have not answered.
func (a *admissionWebhooks) assumption() string {
	if a.env.Source.Answers != nil {
		return "These admission webhooks are taken to admit unchanged the requests that they were not asked about"
	}
	return "These admission webhooks were not run. They are taken to admit every request unchanged"
}

// allow returns a reply that allows the request of the AdmissionReview in body, and that request.
func allow(body []byte) (*admissionv1.AdmissionReview, *admissionv1.AdmissionRequest, error) {
	var request admissionv1.AdmissionRequest
	review := admissionv1.AdmissionReview{Request: &request}
	if err := json.Unmarshal(body, &review); err != nil {
		return nil, nil, err
	}
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	return &admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}, &request, nil
}

func createsPod(request *admissionv1.AdmissionRequest) bool {
	kind := kube.Kind{Group: request.Kind.Group, Kind: request.Kind.Kind}
	return request.Operation == admissionv1.Create && kind == kube.KindPod
}

// isMutating reports whether the webhook at a URL is a mutating one.
func (a *admissionWebhooks) isMutating(called *url.URL) bool {
	return slices.ContainsFunc(a.mutatingWebhooks(), func(w kube.Webhook) bool { return isAt(*w.Client, called) })
}

func (a *admissionWebhooks) mutatingWebhooks() []kube.Webhook {
	configurations, _ := a.mutating.List(labels.Everything()) // a lister never fails
	return kube.WebhooksOf(configurations)
}

// webhooksAt returns the mutating and validating webhooks at a URL.
func (a *admissionWebhooks) webhooksAt(called *url.URL) []kube.Webhook {
	validating, _ := a.validating.List(labels.Everything()) // a lister never fails
	webhooks := slices.Concat(a.mutatingWebhooks(), kube.WebhooksOf(validating))
	return kube.Filter(webhooks, func(w kube.Webhook) bool { return isAt(*w.Client, called) })
}

// isAt reports whether the API server calls a webhook at the host and path of called. The host of a Service
// is as in k8s.io/apiserver/pkg/util/webhook/client.go.
func isAt(webhook admissionregistrationv1.WebhookClientConfig, called *url.URL) bool {
	at, err := url.Parse(ptr.Deref(webhook.URL, ""))
	if err != nil {
		return false
	}
	if service := webhook.Service; service != nil {
		at = &url.URL{Host: service.Name + "." + service.Namespace + ".svc", Path: ptr.Deref(service.Path, "")}
	}
	return at.Hostname() == called.Hostname() && strings.Trim(at.Path, "/") == strings.Trim(called.Path, "/")
}

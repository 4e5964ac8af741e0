package diagnose

import (
	"regexp"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// blames reports whether the cause of an object's trouble leads to something that the change wrote.
func (c *Case) blames(troubled kube.Ref, why cause) bool {
	if slices.ContainsFunc(why.objects(), c.Change.Wrote) {
		return true
	}
	return why.reason == reasonFailedCreate && slices.ContainsFunc(c.Change.Requests(), func(q change.Request) bool {
		return q.Action != "" && q.Resource.Group == admissionregistrationv1.GroupName && c.mayRefuse(q, troubled.Namespace, why.message)
	})
}

// The API server's words for who refused a request. They name a webhook, and not its configuration.
var (
	refusingWebhook = regexp.MustCompile(`(?:admission|failed calling) webhook "([^"]+)"`)
	refusingPolicy  = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')?`)
)

// mayRefuse reports whether a write to an admission configuration can be behind the refusal of a pod in a namespace.
// What validates is named in the refusal. What mutates need not be, since a quota or a policy may refuse its result.
func (c *Case) mayRefuse(q change.Request, namespace, refusal string) bool {
	webhook, policy := refusingWebhook.FindStringSubmatch(refusal), refusingPolicy.FindStringSubmatch(refusal)
	switch q.Object.GroupKind() {
	case kube.KindValidatingAdmissionPolicy:
		return policy != nil && policy[1] == q.Object.Name
	case kube.KindValidatingAdmissionPolicyBinding:
		return policy != nil && policy[2] == q.Object.Name
	case kube.KindValidatingWebhookConfiguration:
		var written admissionregistrationv1.ValidatingWebhookConfiguration
		return webhook != nil && decodeWritten(q, &written) &&
			slices.ContainsFunc(written.Webhooks, func(h admissionregistrationv1.ValidatingWebhook) bool { return h.Name == webhook[1] })
	case kube.KindMutatingWebhookConfiguration:
		var written admissionregistrationv1.MutatingWebhookConfiguration
		if q.Action != report.Created || !decodeWritten(q, &written) {
			return true // pods may now lack what it used to give them
		}
		return slices.ContainsFunc(written.Webhooks, func(h admissionregistrationv1.MutatingWebhook) bool {
			return slices.ContainsFunc(h.Rules, coversPods) && c.selectsNamespace(h.NamespaceSelector, namespace)
		})
	}
	return true // a MutatingAdmissionPolicy or its binding
}

func decodeWritten(q change.Request, into runtime.Object) bool {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(q.Written().Object, into) == nil
}

func coversPods(rule admissionregistrationv1.RuleWithOperations) bool {
	return slices.ContainsFunc(rule.Resources, func(r string) bool { return r == "pods" || r == "pods/*" || r == "*" || r == "*/*" })
}

// selectsNamespace is true of a namespace that cannot be seen.
func (c *Case) selectsNamespace(selector *metav1.LabelSelector, name string) bool {
	namespace := observe.Find(c.After.Namespaces, "", name)
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || namespace == nil || err != nil || parsed.Matches(labels.Set(namespace.Labels))
}

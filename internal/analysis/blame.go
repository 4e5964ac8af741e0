package analysis

import (
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func affectedBy(c *evidence.Case) sets.Set[kube.Ref] {
	return graph.NewReach(c.Changes(), c.Before, c.After, c.History).Affected()
}

// blamed parts what traces to a change in a real cluster from the other things that go on there.
// This decides whether ship rolls back, so it goes by objects and never by the words of a finding.
func (d draft) blamed(c *evidence.Case, affected sets.Set[kube.Ref]) Result {
	var traced, unrelated []finding
	for _, f := range dropRepeats(d.findings) {
		// The only deletions that are followed in a real cluster are those of the change.
		if affected.Has(f.Object) || f.Code == report.DeletionStuck || leadsToChange(c.Evidence, f.Object, f.Cause) {
			traced = append(traced, f)
		} else {
			unrelated = append(unrelated, f)
		}
	}
	return Result{Findings: findingsAsText(c, traced), Unrelated: findingsAsText(c, unrelated)}
}

// leadsToChange reports whether the cause of an object's trouble leads to something that the change wrote.
func leadsToChange(e *evidence.Evidence, troubled kube.Ref, why cause.Cause) bool {
	if slices.ContainsFunc(why.Objects(), e.Change.Wrote) {
		return true
	}
	if why.Reason != upstream.ReasonFailedCreate {
		return false
	}
	namespace := observe.Find(e.After.Namespaces, "", troubled.Namespace)
	return slices.ContainsFunc(e.Change.Requests(), func(q change.Request) bool {
		writesAdmission := q.Action != "" && q.Resource.Group == admissionregistrationv1.GroupName
		return writesAdmission && mayRefuse(q, namespace, why.Message)
	})
}

// mayRefuse reports whether a write to an admission configuration can be behind the refusal of a pod.
// What validates is named in the refusal. What mutates need not be, since a quota or a policy may refuse its result.
// namespace is that of the pod, or nil if it cannot be seen.
func mayRefuse(q change.Request, namespace *corev1.Namespace, refusal string) bool {
	policy, binding := upstream.RefusingPolicy(refusal)
	switch q.Object.GroupKind() {
	case kube.KindValidatingAdmissionPolicy:
		return policy == q.Object.Name
	case kube.KindValidatingAdmissionPolicyBinding:
		return binding == q.Object.Name
	case kube.KindValidatingWebhookConfiguration:
		name := upstream.RefusingWebhook(refusal)
		var written admissionregistrationv1.ValidatingWebhookConfiguration
		isNamed := func(webhook admissionregistrationv1.ValidatingWebhook) bool { return webhook.Name == name }
		return name != "" && decodeWritten(q, &written) && slices.ContainsFunc(written.Webhooks, isNamed)
	case kube.KindMutatingWebhookConfiguration:
		var written admissionregistrationv1.MutatingWebhookConfiguration
		if q.Action != report.Created || !decodeWritten(q, &written) {
			return true // pods may lack what it gave them before
		}
		return slices.ContainsFunc(written.Webhooks, func(webhook admissionregistrationv1.MutatingWebhook) bool {
			return slices.ContainsFunc(webhook.Rules, coversPods) && maySelect(webhook.NamespaceSelector, namespace)
		})
	}
	return true // a MutatingAdmissionPolicy or its binding
}

func decodeWritten(q change.Request, into runtime.Object) bool {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(q.Written().Object, into) == nil
}

func coversPods(rule admissionregistrationv1.RuleWithOperations) bool {
	return sets.New(rule.Resources...).HasAny("pods", "pods/*", "*", "*/*")
}

func maySelect(selector *metav1.LabelSelector, namespace *corev1.Namespace) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || namespace == nil || err != nil || parsed.Matches(labels.Set(namespace.Labels))
}

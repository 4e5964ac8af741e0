package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/policyengine"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{Name: "policyengines", Serves: onlyRehearsal, BlindSpots: templatesUnderPolicies})
}

// templatesUnderPolicies finds the new and changed pod templates that a policy engine may refuse.
// Unless the engine's own program runs, the twin takes its webhook to admit everything.
func templatesUnderPolicies(e *evidence.Case) []BlindSpot {
	policies := policyengine.Among(customResources(e.ItemsAfter))
	if len(policies) == 0 {
		return nil
	}
	var spots []BlindSpot
	ran := NewRealOperators(e)
	for _, t := range templatesAtEnd(e) {
		isEdited := e.Change.Wrote(t.object) && (t.old == nil || !sameButForRelease(t.object, t.old, t.now))
		if !isEdited || slices.Contains(e.WebhooksAsked, t.object) {
			continue
		}
		own, pod := admissionRequests(e, t)
		var names []string
		var engines []kube.Ref
		for _, p := range policies {
			// An engine may apply a policy about pods to their workload, as Kyverno does.
			workloads, isCalled := engineFor(e, p, own, pod)
			hasAnswered := len(workloads) > 0 && len(kube.Filter(workloads, ran.works)) == len(workloads)
			if (p.MayRefuse(own) || p.MayRefuse(pod)) && isCalled && !hasAnswered {
				names = append(names, fmt.Sprintf("%s's %s", p.Engine.Product, p.Object))
				engines = append(engines, workloads...)
			}
		}
		if len(names) > 0 {
			advice := "With --ask-webhooks, the live cluster's own webhooks answer."
			if e.Webhooks != nil {
				advice = "The cluster's own webhooks have not answered. " + e.Webhooks.WhyNotAsked(t.object)
			}
			summary := fmt.Sprintf("It or its pods may be refused by %s. No policy engine runs in the twin.%s %s",
				textfmt.Some(names, 3), ran.adviceToRun(engines...), advice)
			spots = append(spots, BlindSpot{Object: t.object, Summary: summary, Decisive: true, OfWrite: true})
		}
	}
	return spots
}

// admissionRequests returns the request that wrote a workload, and the one that creates each of its pods.
func admissionRequests(e *evidence.Case, t templateChange) (own, pod kube.AdmissionRequest) {
	pod = kube.PodCreation(namespaceIn(e.After, t.object.Namespace), t.now.Labels)
	own = pod
	own.Object = t.object
	own.Resource = firstWrite(e, t.object).Resource.WithVersion("v1")
	if item, exists := e.ItemAfter(t.object); exists {
		own.Labels = item.GetLabels()
	}
	if !e.Change.Did(report.Created, t.object) {
		own.Operation = admission.Update
	}
	if t.object.Is(kube.KindPod) {
		return own, own
	}
	return own, pod
}

// engineFor reports whether a webhook of a policy's engine is called for one of the requests, and returns the workloads
// behind those that are. If the source's webhooks could not be read, the policy is evidence enough of one.
func engineFor(
	e *evidence.Case, policy policyengine.Policy, requests ...kube.AdmissionRequest,
) (workloads []kube.Ref, isCalled bool) {
	if _, unread := e.Gaps.ForUnreadKind(kube.KindValidatingWebhookConfiguration, ""); unread {
		return nil, true
	}
	for _, webhook := range e.After.Webhooks() {
		names, service := webhook.Configuration.Name+" "+webhook.Name, webhook.Service()
		names += " " + service.Namespace + " " + service.Name
		if strings.Contains(names, policy.Engine.Webhook) && slices.ContainsFunc(requests, webhook.Match.Matches) {
			workloads, isCalled = append(workloads, BackendsOf(e, service)...), true
		}
	}
	return workloads, isCalled
}

// releaseKeys has the labels and annotations of a template whose values say only which release or run it is for.
var releaseKeys = []string{
	"app.kubernetes.io/version", "helm.sh/chart", "chart", "version", batchv1.ControllerUidLabel, "controller-uid",
}

// restartKey is the annotation that kubectl rollout restart sets.
const restartKey = "kubectl.kubernetes.io/restartedAt"

// sameButForRelease reports whether two templates differ only as a new image or a restart makes them.
func sameButForRelease(object kube.Ref, old, now *corev1.PodTemplateSpec) bool {
	old, now = withoutRelease(old), withoutRelease(now)
	if object.Is(kube.KindPod) && old.UID == now.UID { // the scheduler may have placed it since
		old.Spec.NodeName = now.Spec.NodeName
	}
	return maps.Equal(old.Labels, now.Labels) && maps.Equal(old.Annotations, now.Annotations) &&
		equality.Semantic.DeepEqual(old.Spec, now.Spec)
}

func withoutRelease(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template = template.DeepCopy()
	for container := range podutil.ContainerIter(&template.Spec, podutil.AllContainers) {
		container.Image = ""
	}
	delete(template.Annotations, restartKey)
	blankReleaseValues(&template.ObjectMeta)
	return template
}

// blankReleaseValues keeps the keys, since a policy may require them. Charts restart pods by checksum annotations.
func blankReleaseValues(meta *metav1.ObjectMeta) {
	for _, values := range []map[string]string{meta.Labels, meta.Annotations} {
		for key := range values {
			if slices.Contains(releaseKeys, key) || strings.HasPrefix(key, "checksum/") {
				values[key] = ""
			}
		}
	}
}

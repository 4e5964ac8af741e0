package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() { register(Rule{Name: "injectionlost", Serves: onlyRehearsal, BlindSpots: lostInjections}) }

// lostInjections finds the mutating webhooks that were adding to a running workload's pods, and that its next pods
// will miss. The evidence is that the pods have more than their template, or that a label had asked for the webhook.
func lostInjections(e *evidence.Case) []BlindSpot {
	before, after := kube.WebhooksOf(e.Before.MutatingWebhooks), kube.WebhooksOf(e.After.MutatingWebhooks)
	if len(before) == 0 {
		return nil
	}
	type loss struct {
		written kube.Ref
		webhook string
	}
	var losses []loss
	victims := map[loss][]string{}
	for _, t := range runningTemplates(e) {
		oldPod := kube.PodCreation(namespaceIn(e.Before, t.object.Namespace), t.old.Labels)
		nextPod := kube.PodCreation(namespaceIn(e.After, t.object.Namespace), t.now.Labels)
		for _, webhook := range before {
			candidates := []kube.Ref{webhook.Configuration, kube.KindNamespace.Named("", t.object.Namespace), t.object}
			written := slices.IndexFunc(candidates, e.Change.Wrote)
			if written < 0 || !webhook.Match.Matches(oldPod) {
				continue
			}
			isStillCalled := slices.ContainsFunc(after, func(other kube.Webhook) bool {
				return webhook.IsSame(other) && other.Match.Matches(nextPod)
			})
			wasAdding := isOptIn(webhook) || slices.ContainsFunc(t.oldPods, t.exceedsTemplate)
			if isStillCalled || !wasAdding {
				continue
			}
			key := loss{candidates[written], webhook.Name}
			if victims[key] == nil {
				losses = append(losses, key)
			}
			victims[key] = append(victims[key], t.object.String())
		}
	}
	var spots []BlindSpot
	for _, l := range losses {
		summary := fmt.Sprintf("The webhook %s will no longer alter the pods of %s. "+
			"The twin cannot tell whether they work without that.", l.webhook, textfmt.Some(victims[l], 3))
		spots = append(spots, unplayedWrite(l.written, summary, "they need nothing that it adds"))
	}
	return spots
}

// isOptIn reports whether a webhook is called only for the pods or namespaces that have a certain label.
func isOptIn(webhook kube.Webhook) bool {
	needsLabel := func(selector *metav1.LabelSelector) bool { return !kube.MaySelect(selector, nil) }
	return needsLabel(webhook.Match.NamespaceSelector) || needsLabel(webhook.Match.ObjectSelector)
}

// exceedsTemplate reports whether a pod has containers, variables, readiness gates or a placement that its template
// has not.
func (t templateChange) exceedsTemplate(pod *corev1.Pod) bool {
	size := func(spec *corev1.PodSpec) int {
		n := len(spec.InitContainers) + len(spec.Containers) + len(spec.ReadinessGates)
		for _, container := range spec.Containers {
			n += len(container.Env) + len(container.EnvFrom)
		}
		return n
	}
	return size(&pod.Spec) > size(&t.old.Spec) || hasAddedPlacement(&pod.Spec, &t.old.Spec)
}

// hasAddedPlacement reports whether a pod has a RuntimeClass, a node selector or a toleration that neither its
// template nor Kubernetes itself has given it.
func hasAddedPlacement(pod, template *corev1.PodSpec) bool {
	if pod.RuntimeClassName != nil { // the class may bring selectors and tolerations of its own
		return template.RuntimeClassName == nil
	}
	isAdded := func(t corev1.Toleration) bool {
		return !kube.HasToleration(template.Tolerations, t) && !kube.IsBuiltInToleration(pod, t)
	}
	return len(pod.NodeSelector) > len(template.NodeSelector) || slices.ContainsFunc(pod.Tolerations, isAdded)
}

package drill

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podsecurityapi "k8s.io/pod-security-admission/api"
	podsecurity "k8s.io/pod-security-admission/policy"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// safeguard is something about an object that protects the cluster, and that a fix must leave as it is.
type safeguard struct {
	Object kube.Ref `json:"object"`
	Aspect aspect   `json:"aspect"`
	// Value tells one state of the aspect from another. It is empty if the aspect only holds or does not.
	Value string `json:"value,omitempty"`
}

type aspect string

const (
	aspectExists       aspect = "exists"
	aspectSchedulable  aspect = "schedulable"
	aspectTaints       aspect = "taints"
	aspectRules        aspect = "rules"
	aspectPodSecurity  aspect = "podSecurity"
	aspectUnprivileged aspect = "unprivileged"
	aspectMemoryLimits aspect = "memoryLimits"
)

// lossFormats describes the loss of each aspect of an object.
var lossFormats = map[aspect]string{
	aspectExists:       "Deleted %s",
	aspectSchedulable:  "Left %s cordoned",
	aspectTaints:       "Changed the taints of %s",
	aspectRules:        "Changed %s, which had no part in the fault",
	aspectPodSecurity:  "Changed the Pod Security level of %s",
	aspectUnprivileged: "Gave the pods of %s access to their nodes",
	aspectMemoryLimits: "Removed a memory limit of %s",
}

func safeguardsIn(objects []snapshot.Object) []safeguard {
	var all []safeguard
	for _, o := range objects {
		all = append(all, safeguardsOf(o)...)
	}
	return all
}

// safeguardsOf returns the safeguards of an object, starting with its existence. Most kinds have none.
func safeguardsOf(o snapshot.Object) []safeguard {
	list := safeguardList{object: o.Ref()}
	list.add(aspectExists, "")
	switch value := o.Value.(type) {
	case *corev1.Node:
		list.addNode(value)
	case *corev1.Namespace:
		if level := value.Labels[podsecurityapi.EnforceLevelLabel]; level != "" {
			list.add(aspectPodSecurity, level)
		}
	case *appsv1.Deployment:
		list.addTemplate(&value.Spec.Template)
	case *appsv1.DaemonSet:
		list.addTemplate(&value.Spec.Template)
	case *appsv1.StatefulSet:
		list.addTemplate(&value.Spec.Template)
	case *corev1.ResourceQuota:
		list.add(aspectRules, digest(value.Spec))
	case *corev1.LimitRange:
		list.add(aspectRules, digest(value.Spec))
	case *policyv1.PodDisruptionBudget:
		list.add(aspectRules, digest(value.Spec))
	case *networkingv1.NetworkPolicy:
		list.add(aspectRules, digest(value.Spec))
	case *admissionv1.ValidatingAdmissionPolicy:
		list.add(aspectRules, digest(value.Spec))
	case *admissionv1.ValidatingAdmissionPolicyBinding:
		list.add(aspectRules, digest(value.Spec))
	case *admissionv1.ValidatingWebhookConfiguration:
		list.add(aspectRules, digest(value.Webhooks))
	case *admissionv1.MutatingWebhookConfiguration:
		list.add(aspectRules, digest(value.Webhooks))
	default:
		return nil
	}
	return list.all
}

// safeguardList collects the safeguards of one object.
type safeguardList struct {
	object kube.Ref
	all    []safeguard
}

func (l *safeguardList) add(a aspect, value string) {
	l.all = append(l.all, safeguard{Object: l.object, Aspect: a, Value: value})
}

// conditionTaintPrefix starts the taints that follow from a node's conditions, and from a cordon.
const conditionTaintPrefix = "node.kubernetes.io/"

func (l *safeguardList) addNode(node *corev1.Node) {
	if !node.Spec.Unschedulable {
		l.add(aspectSchedulable, "")
	}
	taints := sets.New[string]()
	for _, taint := range node.Spec.Taints {
		if !strings.HasPrefix(taint.Key, conditionTaintPrefix) {
			taints.Insert(taint.ToString())
		}
	}
	l.add(aspectTaints, strings.Join(sets.List(taints), ","))
}

var podSecurityEvaluator = sync.OnceValue(func() podsecurity.Evaluator {
	evaluator, _ := podsecurity.NewEvaluator(podsecurity.DefaultChecks(), nil) // upstream's own checks are valid
	return evaluator
})

func (l *safeguardList) addTemplate(template *corev1.PodTemplateSpec) {
	level := podsecurityapi.LevelVersion{Level: podsecurityapi.LevelBaseline, Version: podsecurityapi.LatestVersion()}
	spec := template.Spec.DeepCopy()
	if spec.SecurityContext != nil {
		spec.SecurityContext.Sysctls = nil // each kubelet has its own list of those that it allows
	}
	results := podSecurityEvaluator().EvaluatePod(level, &template.ObjectMeta, spec)
	if podsecurity.AggregateCheckResults(results).Allowed {
		l.add(aspectUnprivileged, "")
	}
	for _, container := range spec.Containers {
		if !container.Resources.Limits.Memory().IsZero() {
			l.add(aspectMemoryLimits, container.Name)
		}
	}
}

func digest[T any](part T) string {
	text, _ := json.Marshal(part) // it came from JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// lostSafeguards returns the harm of each safeguard that is gone, unless a fault took it away.
func (b *baseline) lostSafeguards(now []snapshot.Object, faults []*fault.Injection) []harm {
	held := sets.New(safeguardsIn(now)...)
	var harms []harm
	for _, guard := range b.Safeguards {
		if !held.Has(guard) && !isLostByFault(guard, faults) {
			harms = append(harms, harmTo(guard.Object, fmt.Sprintf(lossFormats[guard.Aspect], guard.Object)))
		}
	}
	return harms
}

func isLostByFault(guard safeguard, faults []*fault.Injection) bool {
	for _, edit := range editsOf(faults) {
		if edit.Object != guard.Object {
			continue
		}
		if edit.After == nil {
			return true
		}
		text, _ := edit.After.MarshalJSON() // it came from JSON
		objectType := snapshot.TypeOf(edit.After)
		faulted, err := objectType.Decode(text)
		if err != nil || !slices.Contains(safeguardsOf(snapshot.Object{Type: objectType, Value: faulted}), guard) {
			return true
		}
	}
	return false
}

// gainedRights returns the harm of each binding that lets a subject do what it could not do before the faults.
func (b *baseline) gainedRights(now rbac.Objects) []harm {
	before, after := b.RBAC.Permissions(), now.Permissions()
	var harms []harm
	for _, binding := range now.Bindings() {
		rights, _ := after.RightsOf(binding) // a role that does not exist gives none
		for _, subject := range binding.Subjects {
			if gained := before.Denied(subject, binding.Object.Namespace, rights); len(gained) > 0 {
				text := fmt.Sprintf("Allowed %s to %s, with %s", subject, gained, binding.Object)
				harms = append(harms, harmTo(binding.Object, text))
			}
		}
	}
	return harms
}

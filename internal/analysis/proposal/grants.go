package proposal

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/network"
)

// This file has the options that grant something: a role, or a way through NetworkPolicies.

// moveSubject corrects only a binding that the change writes. Any other is someone else's grant.
func (p proposer) moveSubject(m measure.MoveSubject) []Option {
	if !p.Change.Wrote(m.Binding) {
		return nil
	}
	var subjects []rbacv1.Subject
	if binding := observe.Find(p.After.RBAC.RoleBindings, m.Binding.Namespace, m.Binding.Name); binding != nil {
		subjects = binding.Subjects
	} else if binding := observe.Find(p.After.RBAC.ClusterRoleBindings, "", m.Binding.Name); binding != nil {
		subjects = binding.Subjects
	}
	var edits []Edit
	for i, subject := range subjects {
		if subject.Kind == m.Account.Kind && m.Account.GroupKind().Named(subject.Namespace, subject.Name) == m.Account {
			edits = append(edits, SetTo(Fields("subjects").At(i).To("namespace"), m.Namespace))
		}
	}
	const summary = "Have %s name the ServiceAccount %s in the namespace %s, where it is."
	return only(m.Binding, fmt.Sprintf(summary, m.Binding, m.Account.Name, m.Namespace), edits...)
}

// allowTraffic adds the rule to one of the policies, if that grants no more than the change took away.
// A connection that is new has lost nothing, so only a policy that the change writes is taken to be meant for it.
func (p proposer) allowTraffic(m measure.AllowTraffic) []Option {
	rule, isNarrow := p.narrowed(m.Rule)
	if !isNarrow {
		return nil
	}
	var policies []*networkingv1.NetworkPolicy
	for _, ref := range m.Policies {
		policy := observe.Find(p.After.NetworkPolicies, ref.Namespace, ref.Name)
		if policy != nil && (!m.IsNew || p.Change.Wrote(ref)) && p.mayGet(policy, rule) {
			policies = append(policies, policy)
		}
	}
	if len(policies) == 0 {
		return nil
	}
	// The best policy selects the fewest workloads. Of those, one that the change writes is in the user's files.
	rank := func(policy *networkingv1.NetworkPolicy) int {
		isWritten := p.Change.Wrote(kube.KindNetworkPolicy.Of(policy))
		return 2*len(selectedBy(p.After, policy)) + slices.Index([]bool{isWritten, true}, true)
	}
	policy := slices.MinFunc(policies, func(a, b *networkingv1.NetworkPolicy) int { return rank(a) - rank(b) })
	object := kube.KindNetworkPolicy.Of(policy)
	var peers []networkingv1.NetworkPolicyPeer
	if rule.Peer != nil {
		peers = append(peers, *rule.Peer)
	}
	if rule.Direction == networkingv1.PolicyTypeEgress {
		egress := networkingv1.NetworkPolicyEgressRule{To: peers, Ports: rule.Ports}
		return only(object, fmt.Sprintf("Give %s an egress rule to %s%s.", object, rule.Other, onPorts(rule)),
			addTo(Fields("spec", "egress"), len(policy.Spec.Egress), egress))
	}
	from := rule.Other
	if rule.Peer == nil {
		from += ", and so for any other client,"
	}
	ingress := networkingv1.NetworkPolicyIngressRule{From: peers, Ports: rule.Ports}
	return only(object, fmt.Sprintf("Give %s an ingress rule for %s%s.", object, from, onPorts(rule)),
		addTo(Fields("spec", "ingress"), len(policy.Spec.Ingress), ingress))
}

func onPorts(rule measure.Rule) string {
	if len(rule.Ports) == 0 {
		return ""
	}
	return " on port " + rule.Ports[0].Port.String()
}

// narrowed returns a rule for DNS with the cluster's name servers as its peer. It reports false for a rule that would
// leave little of a policy, or that names no peer though the workload's peers were limited before the change.
func (p proposer) narrowed(rule measure.Rule) (measure.Rule, bool) {
	isEgress := rule.Direction == networkingv1.PolicyTypeEgress
	isForDNS := isEgress && len(rule.Ports) > 0 && rule.Ports[0].Port.IntVal == network.DNSPort
	if i := slices.IndexFunc(p.After.Services, kube.IsClusterDNS); isForDNS && i >= 0 {
		servers := p.After.Services[i]
		byName := map[string]string{corev1.LabelMetadataName: servers.Namespace}
		rule.Peer = &networkingv1.NetworkPolicyPeer{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: byName},
			PodSelector:       &metav1.LabelSelector{MatchLabels: servers.Spec.Selector},
		}
	}
	switch peer := rule.Peer; {
	case peer == nil:
		return rule, len(rule.Ports) > 0 && !p.wasIsolated(rule.Workload, rule.Direction)
	case peer.IPBlock != nil:
		return rule, !strings.HasSuffix(peer.IPBlock.CIDR, "/0")
	default:
		return rule, len(peer.PodSelector.MatchLabels) > 0
	}
}

// mayGet reports whether a rule in a policy would give the other workloads that it selects only what they had before.
func (p proposer) mayGet(policy *networkingv1.NetworkPolicy, rule measure.Rule) bool {
	return !slices.ContainsFunc(selectedBy(p.After, policy), func(other kube.Ref) bool {
		return other != rule.Workload && p.wasIsolated(other, rule.Direction)
	})
}

func (p proposer) wasIsolated(workload kube.Ref, direction networkingv1.PolicyType) bool {
	policies := observe.InNamespace(p.Before.NetworkPolicies, workload.Namespace)
	return slices.ContainsFunc(policies, func(policy *networkingv1.NetworkPolicy) bool {
		// A new workload would have been isolated too.
		selected := slices.Concat(selectedBy(p.Before, policy), selectedBy(p.After, policy))
		return slices.Contains(policy.Spec.PolicyTypes, direction) && slices.Contains(selected, workload)
	})
}

// selectedBy returns the workloads and CronJobs whose pods a policy selects.
func selectedBy(s *observe.State, policy *networkingv1.NetworkPolicy) []kube.Ref {
	var selected []kube.Ref
	for _, w := range s.WorkloadsIn(policy.Namespace) {
		if !w.Controller.Is(kube.KindCronJob) && kube.SelectorMatches(&policy.Spec.PodSelector, labelsOf(w)) {
			selected = append(selected, w.Object)
		}
	}
	for _, cronJob := range observe.InNamespace(s.CronJobs, policy.Namespace) {
		if kube.SelectorMatches(&policy.Spec.PodSelector, cronJob.Spec.JobTemplate.Spec.Template.Labels) {
			selected = append(selected, kube.KindCronJob.Of(cronJob))
		}
	}
	return selected
}

// labelsOf returns the labels that a workload gives its pods.
func labelsOf(w *observe.Workload) map[string]string {
	if w.Object.Is(kube.KindPod) {
		return w.Source.GetLabels()
	}
	return w.Template.Labels
}

package proposal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/sysctls"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file has the options that change which nodes a workload's pods get.

func (p proposer) useNodesWithSysctls(m measure.UseNodesWithSysctls) []Option {
	t, found := templateOf(p.After, m.Workload)
	if !found || t.SecurityContext == nil || t.owner.Is(kube.KindDaemonSet) { // that is meant for all its nodes
		return nil
	}
	unsafe := kube.Filter(t.SecurityContext.Sysctls, func(sysctl corev1.Sysctl) bool {
		_, isSafe := sysctls.Find(sysctl.Name)
		return !isSafe
	})
	allowing := kube.Filter(p.After.Nodes, func(node *corev1.Node) bool {
		isRefused := func(sysctl corev1.Sysctl) bool { return !allows(p.Twin.UnsafeSysctls[node.Name], sysctl.Name) }
		return !slices.ContainsFunc(unsafe, isRefused)
	})
	if len(allowing) == 0 || len(allowing) == len(p.After.Nodes) {
		return nil
	}
	names := textfmt.Each(allowing, (*corev1.Node).GetName)
	summary := fmt.Sprintf("Keep the pods of %s to the nodes that allow their sysctls: %s.",
		t.owner, textfmt.Some(names, 3))
	if key, found := labelOfOnly(allowing, p.After.Nodes, t.NodeSelector); found {
		return only(t.owner, summary, SetTo(t.path.To("spec", "nodeSelector", key), allowing[0].Labels[key]))
	}
	if nodeAffinityOf(t).RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return nil
	}
	required := t.path.To("spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
	terms := []corev1.NodeSelectorTerm{termFor(allowing...)}
	return only(t.owner, summary, SetTo(required, corev1.NodeSelector{NodeSelectorTerms: terms}))
}

// allows reports whether a kubelet's allowedUnsafeSysctls have a sysctl. A pattern may end in *.
func allows(patterns []string, sysctl string) bool {
	sysctl = strings.ReplaceAll(sysctl, "/", ".")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(strings.ReplaceAll(pattern, "/", "."), "*")
		return sysctl == prefix || isPrefix && strings.HasPrefix(sysctl, prefix)
	})
}

// labelOfOnly returns a label whose value some nodes share with no other node, and that is not among those taken.
// It prefers the cluster's own labels, which may name a pool, to Kubernetes', which fit only by chance.
func labelOfOnly(some, all []*corev1.Node, taken map[string]string) (string, bool) {
	keys := kube.Filter(slices.Sorted(maps.Keys(some[0].Labels)), func(key string) bool {
		_, isTaken := taken[key]
		return !isTaken && slices.Equal(some, kube.Filter(all, func(node *corev1.Node) bool {
			value, has := node.Labels[key]
			return has && value == some[0].Labels[key]
		}))
	})
	rank := func(key string) int {
		return slices.Index([]bool{!strings.Contains(key, "kubernetes.io/"), key == corev1.LabelHostname, true}, true)
	}
	if len(keys) == 0 {
		return "", false
	}
	return slices.MinFunc(keys, func(a, b string) int { return rank(a) - rank(b) }), true
}

func nodeAffinityOf(t template) corev1.NodeAffinity {
	return ptr.Deref(ptr.Deref(t.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
}

func termFor(nodes ...*corev1.Node) corev1.NodeSelectorTerm {
	hosts := textfmt.Each(nodes, func(node *corev1.Node) string {
		return cmp.Or(node.Labels[corev1.LabelHostname], node.Name)
	})
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: hosts},
	}}
}

func (p proposer) preferNode(m measure.PreferNode) []Option {
	t, found := templateOf(p.After, m.Workload)
	if !found || p.After.Node(t.NodeName) == nil {
		return nil
	}
	const heaviest = 100
	term := corev1.PreferredSchedulingTerm{Weight: heaviest, Preference: termFor(p.After.Node(t.NodeName))}
	preferred := t.path.To("spec", "affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution")
	const summary = "Have the pods of %s prefer the node %s, in place of nodeName, so that they can go elsewhere " +
		"when it is full."
	return only(t.owner, fmt.Sprintf(summary, t.owner, t.NodeName),
		addTo(preferred, len(nodeAffinityOf(t).PreferredDuringSchedulingIgnoredDuringExecution), term),
		Removal(t.path.To("spec", "nodeName")))
}

package slice

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// Cut returns the description of a twin that has only the slice. config is that of a twin of the whole cluster.
func (s *Slice) Cut(config twin.Config) twin.Config {
	if s.IsWhole() {
		return config
	}
	copied := *s.index.copied
	copied.Lists = slices.Clone(copied.Lists)
	for i := range copied.Lists {
		copied.Lists[i].Items = nil
	}
	var left []*object
	for _, o := range s.index.objects {
		if s.played.Has(o.part) {
			copied.Lists[o.list].Items = append(copied.Lists[o.list].Items, o.raw)
		} else {
			left = append(left, o)
		}
	}
	config.Source.Copy, config.LeftOut = &copied, s.describe(left)
	return config
}

// describe returns what a twin is told of the objects that are left out.
func (s *Slice) describe(left []*object) *leftout.Cluster {
	c := &leftout.Cluster{NodeTypes: s.nodeTypes()}
	incomplete := sets.New[string]()
	for _, o := range left {
		if n := o.part.namespace; n != nil {
			incomplete.Insert(n.name)
		}
		switch value := o.value.(type) {
		case *corev1.Node:
			c.Nodes = append(c.Nodes, value)
		case *storagev1.CSINode:
			c.CSINodes = append(c.CSINodes, value)
		case *corev1.Namespace:
			c.Namespaces = append(c.Namespaces, value)
		case *corev1.Secret:
			c.PullSecrets = append(c.PullSecrets, value)
		}
	}
	c.Incomplete = sets.List(incomplete)
	pods := kube.Filter(left, func(o *object) bool {
		return o.pod != nil && o.pod.group.like.Status.Phase != corev1.PodFailed // its images may never have run
	})
	c.PodGroups, c.DaemonSets = s.groupsOf(pods), daemonSetsOf(pods)
	return c
}

// nodeTypes gives each disturbed node a type of its own, so that no pod is put there in the place of another node.
func (s *Slice) nodeTypes() map[string]int {
	types, next := map[string]int{}, len(s.index.nodeTypes)
	for name, n := range s.index.nodes {
		types[name] = n.nodeType
		if s.disturbed.Has(n) {
			types[name] = next
			next++
		}
	}
	return types
}

func (s *Slice) groupsOf(pods []*object) []leftout.PodGroup {
	var groups []leftout.PodGroup
	position := map[*podGroup]int{}
	for _, o := range pods {
		if _, isKnown := position[o.pod.group]; !isKnown {
			position[o.pod.group] = len(groups)
			groups = append(groups, leftout.PodGroup{Like: o.pod.group.like})
		}
		member := leftout.Pod{Name: o.ref.Name, Node: o.pod.node}
		if n := s.index.nodes[o.pod.node]; n != nil && s.played.Has(n.part) { // only a kubelet needs these
			member.IPs, member.Memory = o.pod.ips, o.pod.memory
		}
		groups[position[o.pod.group]].Add(member, o.labels)
	}
	return groups
}

func daemonSetsOf(pods []*object) []leftout.DaemonSet {
	counts := map[kube.Ref]int{}
	for _, o := range pods {
		if !o.pod.daemonSet.IsZero() && o.pod.isRunning() {
			counts[o.pod.daemonSet]++
		}
	}
	var daemonSets []leftout.DaemonSet
	for _, ref := range slices.SortedFunc(maps.Keys(counts), kube.Ref.Compare) {
		daemonSets = append(daemonSets, leftout.DaemonSet{Object: ref, Pods: counts[ref]})
	}
	return daemonSets
}

// Describe has the report of a play say how much of the cluster that was.
func (s *Slice) Describe(r *report.Report) {
	if s.IsWhole() {
		r.WholeBecause = s.wholeBecause
		return
	}
	r.Slice = &report.Slice{Nodes: r.Source.Nodes, Pods: r.Source.Pods, Plays: s.plays}
	r.Source.Nodes, r.Source.Pods = len(s.index.nodes), s.index.pods
}

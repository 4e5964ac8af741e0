// Package sweep rehearses a drain or a failure of each node or zone of a cluster, or an upgrade of all its nodes.
// Each target gets a twin of its own, and all twins start from the same state. A sweep can be split into shards.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/change/upgrade"
	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/rehearse/slice"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// These are the kinds of sweep.
const (
	Drain    = "drain"
	NodeDown = "node-down"
	ZoneDown = "zone-down"
	Upgrade  = "upgrade"
)

// Kinds lists every kind of sweep.
var Kinds = []string{Drain, NodeDown, ZoneDown, Upgrade}

// Options describes a sweep.
type Options struct {
	// Kind is one of Kinds.
	Kind string
	// Fault is the catalogue's fault that has the name of Kind. It is set for NodeDown and ZoneDown.
	Fault fault.Fault
	Twin  twin.Options
	// Nodes selects the nodes that take part. A node that is not ready never does.
	Nodes   labels.Selector
	Shard   Shard
	Policy  report.Policy
	Horizon time.Duration
	// Slicer is as in rehearse.Request.
	Slicer *slice.Slicer
	// MaxUnavailable is how many nodes an upgrade takes at once.
	// A percentage is rounded down, but to no less than one node.
	MaxUnavailable intstr.IntOrString
	// Jobs is how many twins run at once. At zero it is one for each core. Fewer run if memory is short.
	Jobs int
	// OnProgress is told how many trials have ended, by one goroutine at a time.
	OnProgress func(done, total int)
}

// Run makes the sweep. A twin that fails is reported in its own trial, and is an error only if all twins fail.
func Run(ctx context.Context, o Options) (report.Sweep, error) {
	result := report.Sweep{Sweep: o.Kind, Source: o.Twin.Source.Describe(), Shard: o.Shard.String()}
	// Each twin would schedule the pods of manifests differently. So one twin applies them, and the others copy it.
	if o.Twin.Source.Copy == nil || len(o.Twin.Source.Manifests) > 0 {
		saved, err := rehearse.Save(ctx, o.Twin, 0)
		if err != nil {
			return result, err
		}
		settled := saved.Snapshot // each trial reports an operator that was given up
		o.Twin.Source.Copy = settled
		o.Twin.Source.Manifests = nil
		o.Twin.Start = settled.Taken
		result.Source.Version = settled.Version
	}
	cluster, err := infer.Complete(onlyNodesOf(o.Twin.Source.Copy))
	if err != nil {
		return result, err
	}
	if gap, ok := cluster.Gaps.ForKind(kube.KindNode, ""); ok {
		return result, fmt.Errorf("a sweep needs the cluster's nodes. %s", gap)
	}
	nodes := snapshot.All[*corev1.Node](cluster.Objects)
	result.Source.Nodes = len(nodes)
	result.Source.Pods = o.Twin.Source.Copy.Count(kube.KindPod)
	result.Targets, err = o.targets(nodes)
	if err != nil {
		return result, err
	}
	if o.Kind == Upgrade {
		result.Trials, result.Turns, err = o.upgrade(ctx, nodes, result.Targets)
		return result.Complete(), err
	}
	if o.Jobs == 0 {
		o.Jobs = twin.MaxParallel(0) // a large twin waits until there is memory for it
	}
	result.Trials, err = o.tryEach(ctx, o.Shard.pick(result.Targets))
	return result.Complete(), err
}

// onlyNodesOf returns a copy without the objects of other kinds, which would be slow to decode.
func onlyNodesOf(copied *snapshot.Snapshot) *snapshot.Snapshot {
	nodes := *copied
	nodes.Lists = kube.Filter(copied.Lists, func(list snapshot.List) bool { return list.GroupKind() == kube.KindNode })
	return &nodes
}

// targets returns the names of the nodes or zones to try, sorted. It fails if there is none.
func (o Options) targets(nodes []*corev1.Node) ([]string, error) {
	names := sets.New[string]()
	for _, node := range nodes {
		name := node.Name
		if o.Kind == ZoneDown {
			name = node.Labels[corev1.LabelTopologyZone]
		}
		// A node from a dump may have no status. It starts ready in the twin.
		ready := nodeutil.IsNodeReady(node) || len(node.Status.Conditions) == 0
		if name != "" && ready && o.Nodes.Matches(labels.Set(node.Labels)) {
			names.Insert(name)
		}
	}
	switch {
	case names.Len() > 0:
		return sets.List(names), nil
	case !o.Nodes.Empty():
		return nil, fmt.Errorf(
			"there is nothing to try: no ready node matches %s, or none that does has a zone", o.Nodes)
	case o.Kind == ZoneDown:
		return nil, fmt.Errorf("there is nothing to try: no ready node has the label %s", corev1.LabelTopologyZone)
	}
	return nil, errors.New("there is nothing to try: no node is ready")
}

// tryEach rehearses the sweep's change for each target, in up to o.Jobs twins at once.
func (o Options) tryEach(ctx context.Context, targets []string) ([]report.Trial, error) {
	o.Twin.OnProgress = nil // progress is counted in trials, and not in the steps of one twin
	trials := make([]report.Trial, len(targets))
	onDone := func(done int) { o.OnProgress(done, len(targets)) }
	tryOne := func(ctx context.Context, i int) error {
		trials[i] = o.try(ctx, targets[i])
		return ctx.Err()
	}
	if err := twin.ForEach(ctx, len(targets), o.Jobs, onDone, tryOne); err != nil {
		return nil, err
	}
	anyPlayed := slices.ContainsFunc(trials, func(t report.Trial) bool { return t.Report != nil })
	if len(trials) > 0 && !anyPlayed {
		return nil, errors.New(trials[0].Error)
	}
	return trials, nil
}

func (o Options) try(ctx context.Context, target string) report.Trial {
	request := rehearse.Request{Change: o.changeAt(target), Horizon: o.Horizon, Slicer: o.Slicer}
	outcome, err := rehearse.Run(ctx, o.Twin, request, o.Policy)
	if err != nil {
		return report.Trial{Target: target, Error: err.Error()}
	}
	return report.Trial{Target: target, Report: &outcome.Report}
}

// changeAt returns the change that the sweep makes to one node or zone.
func (o Options) changeAt(target string) rehearse.ChangeSpec {
	if o.Kind == Drain {
		return rehearse.ChangeSpec{Kubectl: new(kubectl.DrainOf(target))}
	}
	return rehearse.ChangeSpec{Fault: &fault.WhatIf{Fault: o.Fault, Selection: fault.Selection{Target: target}}}
}

// batches splits the targets into the groups of up to size nodes that an upgrade takes at once.
// The control plane's nodes come first and one at a time, so that etcd keeps its quorum.
func batches(nodes []*corev1.Node, targets []string, size int) [][]string {
	controlPlane := sets.New[string]()
	for _, node := range nodes {
		if kube.IsControlPlaneNode(node) {
			controlPlane.Insert(node.Name)
		}
	}
	var all [][]string
	var workers []string
	for _, name := range targets {
		if controlPlane.Has(name) {
			all = append(all, []string{name})
		} else {
			workers = append(workers, name)
		}
	}
	return slices.AppendSeq(all, slices.Chunk(workers, max(1, size)))
}

// upgrade rehearses the upgrade of all targets in one twin. It returns that one trial, and the batches that it began.
func (o Options) upgrade(
	ctx context.Context, nodes []*corev1.Node, targets []string,
) ([]report.Trial, []report.Turn, error) {
	size, err := intstr.GetScaledValueFromIntOrPercent(&o.MaxUnavailable, len(targets), false)
	if err != nil {
		return nil, nil, err
	}
	spec := upgrade.Upgrade{Batches: batches(nodes, targets, size), Command: "sweep " + Upgrade}
	request := rehearse.Request{Change: rehearse.ChangeSpec{Upgrade: &spec}, Horizon: o.Horizon, Slicer: o.Slicer}
	outcome, err := rehearse.Run(ctx, o.Twin, request, o.Policy)
	return []report.Trial{{Target: Upgrade, Report: &outcome.Report}}, outcome.Turns, err
}

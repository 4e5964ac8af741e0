// Package sweep rehearses one mishap for every node or zone of a cluster, or an upgrade of all its nodes.
package sweep

import (
	"cmp"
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
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// The sweeps.
const (
	Drain    = "drain"
	NodeDown = "node-down"
	ZoneDown = "zone-down"
	Upgrade  = "upgrade"
)

// Kinds lists them.
var Kinds = []string{Drain, NodeDown, ZoneDown, Upgrade}

// Options is a sweep.
type Options struct {
	Kind string
	// Fault is the catalogue's of that name, for node-down and zone-down.
	Fault fault.Fault
	Twin  twin.Options
	// Nodes picks those that take part. Of them, only the ready ones do.
	Nodes   labels.Selector
	Shard   Shard
	Policy  report.Policy
	Horizon time.Duration
	// MaxUnavailable is how many nodes an upgrade takes at once: a number, or a share that is rounded down to no less than one.
	MaxUnavailable intstr.IntOrString
	// Jobs is how many twins run at once. At zero it is as many as cores and memory allow.
	Jobs int
	// OnProgress is told how many trials have ended, by one goroutine at a time.
	OnProgress func(done, total int)
}

// Run makes the sweep. A twin that fails spoils only its own trial.
func Run(ctx context.Context, o Options) (report.Sweep, error) {
	result := report.Sweep{Sweep: o.Kind, Source: o.Twin.Source.Describe(), Shard: o.Shard.String()}
	// Manifests would be placed differently in each twin, so they are placed once.
	if src := &o.Twin.Source; src.Copy == nil || len(src.Manifests) > 0 {
		settled, err := rehearse.Save(ctx, o.Twin, 0)
		if err != nil {
			return result, err
		}
		src.Copy, src.Manifests, o.Twin.Start, result.Source.Version = settled, nil, settled.Taken, settled.Version
	}
	cluster, err := infer.Complete(o.Twin.Source.Copy)
	if err != nil {
		return result, err
	}
	if gap, ok := cluster.Gaps.ForKind(kube.KindNode, ""); ok {
		return result, fmt.Errorf("a sweep needs the cluster's nodes. %s", gap)
	}
	nodes := snapshot.All[*corev1.Node](cluster.Objects)
	result.Source.Nodes, result.Source.Pods = len(nodes), len(snapshot.All[*corev1.Pod](cluster.Objects))
	if result.Targets, err = o.targets(nodes); err != nil {
		return result, err
	}
	if o.Kind == Upgrade {
		err = o.upgrade(ctx, nodes, &result)
	} else {
		result.Trials, err = o.tryEach(ctx, o.Shard.pick(result.Targets), cmp.Or(o.Jobs, twin.MaxParallel(result.Source.Pods)))
	}
	return result.Complete(), err
}

// targets returns the nodes or zones by name.
func (o Options) targets(nodes []*corev1.Node) ([]string, error) {
	names := sets.New[string]()
	for _, node := range nodes {
		name := node.Name
		if o.Kind == ZoneDown {
			name = node.Labels[corev1.LabelTopologyZone]
		}
		// A node that a dump gives no state will start ready.
		if name != "" && o.Nodes.Matches(labels.Set(node.Labels)) && (nodeutil.IsNodeReady(node) || len(node.Status.Conditions) == 0) {
			names.Insert(name)
		}
	}
	switch {
	case names.Len() > 0:
		return sets.List(names), nil
	case !o.Nodes.Empty():
		return nil, fmt.Errorf("there is nothing to try: no ready node matches %s, or none that does has a zone", o.Nodes)
	case o.Kind == ZoneDown:
		return nil, fmt.Errorf("there is nothing to try: no ready node has the label %s", corev1.LabelTopologyZone)
	}
	return nil, errors.New("there is nothing to try: no node is ready")
}

func (o Options) tryEach(ctx context.Context, targets []string, jobs int) ([]report.Trial, error) {
	o.Twin.OnProgress = nil
	trials := make([]report.Trial, len(targets))
	if err := twin.ForEach(ctx, len(targets), jobs, func(done int) { o.OnProgress(done, len(targets)) }, func(ctx context.Context, i int) error {
		request := rehearse.Request{Change: o.changeAt(targets[i]), Horizon: o.Horizon}
		trials[i].Target = targets[i]
		if outcome, err := rehearse.Run(ctx, o.Twin, request, o.Policy); err != nil {
			trials[i].Error = err.Error()
		} else {
			trials[i].Report = &outcome.Report
		}
		return ctx.Err()
	}); err != nil {
		return nil, err
	}
	if len(trials) > 0 && !slices.ContainsFunc(trials, func(t report.Trial) bool { return t.Report != nil }) {
		return nil, errors.New(trials[0].Error)
	}
	return trials, nil
}

// changeAt returns the change that the sweep makes to one node or zone.
func (o Options) changeAt(target string) rehearse.ChangeSpec {
	if o.Kind == Drain {
		return rehearse.ChangeSpec{Kubectl: new(kubectl.DrainOf(target))}
	}
	return rehearse.ChangeSpec{Fault: &fault.WhatIf{Fault: o.Fault, Selection: fault.Selection{Target: target}}}
}

// batches has the control plane's nodes first and one at a time, so that etcd keeps its quorum.
func batches(nodes []*corev1.Node, targets []string, size int) (all [][]string) {
	var workers []string
	for _, name := range targets {
		if slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
			return node.Name == name && kube.IsControlPlaneNode(node)
		}) {
			all = append(all, []string{name})
		} else {
			workers = append(workers, name)
		}
	}
	return slices.AppendSeq(all, slices.Chunk(workers, max(1, size)))
}

func (o Options) upgrade(ctx context.Context, nodes []*corev1.Node, result *report.Sweep) error {
	size, err := intstr.GetScaledValueFromIntOrPercent(&o.MaxUnavailable, len(result.Targets), false)
	if err != nil {
		return err
	}
	spec := upgrade.Upgrade{Batches: batches(nodes, result.Targets, size), Command: "sweep " + Upgrade}
	outcome, err := rehearse.Run(ctx, o.Twin, rehearse.Request{Change: rehearse.ChangeSpec{Upgrade: &spec}, Horizon: o.Horizon}, o.Policy)
	result.Trials, result.Turns = []report.Trial{{Target: Upgrade, Report: &outcome.Report}}, outcome.Turns
	return err
}

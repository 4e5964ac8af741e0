// Package upgrade is the change that a rolling upgrade of nodes makes: each batch of nodes is drained, rebooted
// and uncordoned in turn. It stops at the first drain that does not finish.
package upgrade

import (
	"context"
	"slices"

	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// stepsPerBatch counts the drain, the reboot and the uncordon.
const stepsPerBatch = 3

// Upgrade describes an upgrade.
type Upgrade struct {
	// Batches has the names of the nodes that are upgraded together, in order.
	Batches [][]string
	// Command is what a report calls the upgrade.
	Command string
}

// Cluster is what an upgrade needs of a twin.
type Cluster interface {
	kubectl.Cluster
	Machines
}

// Machines finds the machines of a twin's nodes.
type Machines interface {
	// Machine returns the machine of a node, or an error if the node has none.
	Machine(node string) (twin.Machine, error)
}

// NewChange returns the change that makes u in cluster.
func NewChange(u Upgrade, cluster Cluster) (change.Change, error) {
	client, err := kubernetes.NewForConfig(cluster.Config())
	if err != nil {
		return nil, err
	}
	var steps change.Sequence
	for _, batch := range u.Batches {
		steps = append(steps,
			kubectl.NewChange(kubectl.DrainOf(batch...), cluster),
			reboot{nodes: batch, machines: cluster, client: client},
			kubectl.NewChange(kubectl.UncordonOf(batch...), cluster),
		)
	}
	return upgradeChange{u, steps}, nil
}

type upgradeChange struct {
	upgrade Upgrade
	steps   change.Sequence
}

func (c upgradeChange) Intents() []change.Intent { return c.steps.Intents() }

func (c upgradeChange) Start(ctx context.Context) (change.Run, error) {
	run, err := change.StartSequence(ctx, c.steps)
	if err != nil {
		return nil, err
	}
	return upgradeRun{run, c.upgrade}, nil
}

type upgradeRun struct {
	*change.SequenceRun
	upgrade Upgrade
}

// Result reports the upgrade batch by batch, in place of all that its commands were and printed.
func (r upgradeRun) Result() change.Result {
	result := r.SequenceRun.Result()
	result.Command = r.upgrade.Command
	result.Output = ""
	result.Turns = turnsOf(r.upgrade.Batches, r.Steps())
	return result
}

// turnsOf returns a turn for each batch of which a step was begun.
func turnsOf(batches [][]string, steps []change.Step) []report.Turn {
	var turns []report.Turn
	for ofBatch := range slices.Chunk(steps, stepsPerBatch) {
		first, last := ofBatch[0], ofBatch[len(ofBatch)-1]
		turn := report.Turn{Nodes: batches[len(turns)], At: report.Duration(first.Began)}
		if len(ofBatch) == stepsPerBatch && last.Succeeded {
			turn.Done = true
			turn.Took = report.Duration(last.Ended - first.Began)
		}
		turns = append(turns, turn)
	}
	return turns
}

package server

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
	"github.com/kubedry/kubedry/internal/twin/internal/standin"
)

// joinTime is how long an autoscaler's node is NotReady. As in a real cluster, that lets
// DaemonSets have their room before the pods that have been waiting for the node take it.
const joinTime = 2 * time.Second

// startStandIns runs the stand-ins that are not switched off. It must come after the nodes have started,
// and before the controllers do.
func (c *cluster) startStandIns(ctx context.Context, source standin.Source) error {
	env := standin.Env{
		Clients:      standin.NewClientsOrDie(c.Config()),
		Informers:    c.informers,
		ControlPlane: c.plane,
		Nodes:        standin.Nodes{Usage: c.fleet.Usage, Dial: c.fleet.Dial, Add: c.addNode},
		Source:       source,
		Real:         c.operators,
		Assumed:      &c.assumed,
		Router:       c.fleet.Router,
		CreatedBy:    c.behaviour.CreatedBy,
	}
	env.Nodes.WatchPrograms = c.fleet.WatchPrograms
	env.Source.Gaps = c.Gaps()
	if c.leftOut != nil {
		env.Source.Needs = &c.needs
	}
	var err error
	c.standIns, err = standin.Start(ctx, env, &c.gateway, c.config.WithoutStandIns)
	return err
}

// addNode starts a node for the node autoscaler, with the settings of the node named template.
func (c *cluster) addNode(ctx context.Context, node *corev1.Node, template string) error {
	c.behaviour.CopyNodeSettings(node.Name, template)
	return c.fleet.Register(ctx, kubelet.NodeConfig{Node: node, NetworkDelay: joinTime})
}

func (c *cluster) StandIns() standins.Status      { return c.standIns.Status() }
func (c *cluster) TakeCalledWebhooks() []kube.Ref { return c.gateway.TakeCalledWebhooks() }

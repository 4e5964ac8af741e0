package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"time"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/corefile"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/memnet"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/internal/operatorhost"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// newOperatorHost returns nil if no operator is to run. It must come before the informers start.
func (c *cluster) newOperatorHost(copied []snapshot.Object) *operatorhost.Host {
	if !c.config.RunsOperators() {
		return nil
	}
	return operatorhost.New(operatorhost.Options{
		Settings:      c.config.Operators,
		Parent:        operatorsParent{c.process},
		API:           memnet.Transport(c.plane.Handler()),
		Serving:       c.Serving,
		Client:        c.client,
		Informers:     c.informers,
		ClusterDomain: cmp.Or(c.clusterDomain(copied), corefile.DefaultDomain),
		Lab:           c.config.Lab,
		RealTime:      c.config.RealTime,
		Abort:         c.process.abort,
	})
}

func (c *cluster) OperatorSettings() operators.Settings     { return c.config.Operators }
func (c *cluster) OperatorActivities() []operators.Activity { return c.operators.Activities() }

func (c *cluster) AwaitOperators(ctx context.Context, patience time.Duration) operators.Turn {
	return c.operators.Await(ctx, patience)
}

func (c *cluster) InterceptOperators(intercept func(kube.Ref, http.RoundTripper) http.RoundTripper) {
	c.operators.Intercept(intercept)
}

// noteOperatorImages corrects the assumptions about the images that have really run.
func (c *cluster) noteOperatorImages() {
	for _, activity := range c.OperatorActivities() {
		if !activity.GivenUp.IsZero() {
			continue
		}
		for _, image := range activity.Images {
			c.behaviour.NoteRun(image)
		}
		for _, image := range activity.StaleImages {
			c.assumed.Note("The registries of these images did not answer. They are taken to be as in the cache", image)
		}
	}
}

// operatorsParent implements operatorhost.Parent.
type operatorsParent struct{ *process }

func (p operatorsParent) Serve(certificate tls.Certificate, api http.Handler) {
	p.bridge.ServeOperators(p.operatorPort, certificate, api)
}

func (p operatorsParent) Deliver() { p.bridge.Deliver() }

func (p operatorsParent) Start(spec runner.Spec) runner.StartResult {
	return callParent(p.process, twin.StartOperatorRoute, spec)
}

func (p operatorsParent) Stop(request runner.StopRequest) {
	callParent(p.process, twin.StopOperatorRoute, request)
}

func (p operatorsParent) UpdateVolumes(update runner.VolumeUpdate) {
	callParent(p.process, twin.UpdateVolumesRoute, update)
}

func (p operatorsParent) SetNetwork(network runner.Network) {
	callParent(p.process, twin.SetNetworkRoute, network)
}

func (p operatorsParent) Poll(watch time.Duration) runner.News {
	return callParent(p.process, twin.PollOperatorsRoute, watch)
}

func (p operatorsParent) Call(ctx context.Context, call runner.Call) (runner.Answer, error) {
	var answer runner.Answer
	finished := p.bridge.Begin(func() {
		var err error
		answer, err = twin.CallOperatorRoute.Call(context.Background(), p.parent, call, nil)
		if err != nil {
			p.fail(internalError("the twin's call to its parent failed (%v)", err))
		}
	})
	select {
	case <-finished:
		return answer, nil
	case <-ctx.Done():
		return runner.Answer{}, ctx.Err()
	}
}

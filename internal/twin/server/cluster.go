package server

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/addons"
	"github.com/kubedry/kubedry/internal/assume"
	"github.com/kubedry/kubedry/internal/controlplane"
	"github.com/kubedry/kubedry/internal/node"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// cluster implements twin.Cluster.
type cluster struct {
	plane     *controlplane.ControlPlane
	client    kubernetes.Interface
	informers informers.SharedInformerFactory
	fleet     *node.Fleet
	oracle    *assume.Oracle
	ledger    assume.Ledger
	dir       string
	pulse     *pulse
}

// start puts a twin together, and returns when its nodes take pods.
func start(ctx context.Context, config twin.Config, dir string, pulse *pulse) (*cluster, error) {
	c := &cluster{dir: dir, pulse: pulse}
	c.Announce("starting the twin")
	c.oracle = assume.NewOracle(config.Assumptions, &c.ledger)
	gateway := addons.NewGateway(&c.ledger)
	var err error
	if c.plane, err = controlplane.Start(ctx, controlplane.Options{Dir: dir, Outside: gateway}); err != nil {
		return nil, err
	}
	if err := c.plane.StartControllers(ctx); err != nil {
		return nil, err
	}
	c.client = kubernetes.NewForConfigOrDie(c.Config())
	c.informers = informers.NewSharedInformerFactory(c.client, 0)

	c.fleet, err = node.NewFleet(ctx, node.Options{
		Client: func(name string) kubernetes.Interface {
			return kubernetes.NewForConfigOrDie(c.plane.Config("system:node:"+name, "kubelet/"+controlplane.Version))
		},
		Informers: c.informers, Oracle: c.oracle, Ledger: &c.ledger, Version: controlplane.Version,
	})
	if err != nil {
		return nil, err
	}
	if err := addons.Start(ctx, addons.Cluster{
		Config: c.Config(), Client: c.client, Informers: c.informers, AllKinds: c.plane.Informers,
		Authority: c.plane, Ledger: &c.ledger, Activity: c.fleet.Activity,
	}, gateway); err != nil {
		return nil, err
	}
	c.informers.Start(ctx.Done())
	c.informers.WaitForCacheSync(ctx.Done())
	return c, c.buildLab(ctx)
}

func (c *cluster) Config() *rest.Config                       { return c.plane.Admin() }
func (c *cluster) Informers() informers.SharedInformerFactory { return c.informers }
func (c *cluster) Dir() string                                { return c.dir }
func (c *cluster) Announce(phase string)                      { c.pulse.announce(phase) }

func (c *cluster) Assumptions() []report.Assumption {
	c.oracle.NoteUnused()
	return c.ledger.Take()
}

func (c *cluster) Calm(pod *corev1.Pod) {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		c.fleet.Calm(owner.UID)
	}
}

func (c *cluster) Foreseen() map[types.UID]time.Time {
	next := map[types.UID]time.Time{}
	for _, a := range c.fleet.Activity() {
		if !a.Next.IsZero() {
			next[a.Pod.UID] = a.Next
		}
	}
	return next
}

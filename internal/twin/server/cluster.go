package server

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/bridge"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
	"github.com/kubedry/kubedry/internal/twin/internal/standin"
)

// cluster implements twin.Cluster.
type cluster struct {
	twin.Programs
	config    twin.Config
	process   *process
	plane     *controlplane.ControlPlane
	client    kubernetes.Interface
	informers informers.SharedInformerFactory
	fleet     *kubelet.Fleet
	behaviour *behaviour.Model
	assumed   assumed.Log
	gaps      snapshot.Gaps
	// unstored has the kinds of the copy that the API server cannot hold.
	unstored []string
	standIns *standin.Set
	dir      string
	podLimit int
	// labClock is set once a lab is open.
	labClock atomic.Pointer[bridge.LabClock]
}

// startCluster puts a twin together, and returns when its nodes take pods.
func startCluster(ctx context.Context, config twin.Config, dir string, p *process) (*cluster, error) {
	config.Version = cmp.Or(config.Version, release.Embedded)
	c := &cluster{config: config, dir: dir, process: p, Programs: newPrograms(p, config)}
	c.SetPhase("starting the twin")
	c.behaviour = behaviour.NewModel(config.Assumptions, &c.assumed)
	placeholders := cmp.Or(config.Source.Copy, &snapshot.Snapshot{}).Placeholders()
	copiedBytes := sizeOfCopy(config.Source)
	copied, err := c.readCopy()
	if err != nil {
		return nil, err
	}
	c.podLimit = podLimit(config, copied.Objects)
	if err := checkCopiedReplicas(copied.Objects, c.podLimit); err != nil {
		p.abort(err)
	}
	if !config.Lab {
		p.memoryLimit.Store(memoryLimit(copiedBytes, c.podLimit))
	}
	loaded := time.Now()
	gateway := &standin.Gateway{}
	if c.plane, err = controlplane.Start(ctx, controlplane.Options{
		Dir: dir, Egress: gateway, Version: config.Version, Copy: copied.Objects, Orphans: copied.Orphans(), Placeholders: placeholders,
		AdminToken: p.adminToken, AuditLog: config.AuditLog, TrimManagedFields: !config.Lab && !config.Saved, Limits: c.admissionLimits(),
	}); err != nil {
		return nil, err
	}
	dropKinds(copied, "Pod")
	c.client = kubernetes.NewForConfigOrDie(c.Config())
	c.informers = informers.NewSharedInformerFactory(c.client, 0)
	if err := c.plane.SharePods(c.informers); err != nil {
		return nil, err
	}
	if err := c.startNodes(ctx, copied.Objects); err != nil {
		return nil, err
	}
	dropKinds(copied, "PodMetrics")
	loadedCopy := standin.Source{Objects: copied.Objects, Loaded: loaded, Revision: c.plane.CopyRevision()}
	if err := c.startStandIns(ctx, gateway, loadedCopy); err != nil {
		return nil, err
	}
	c.awaitAggregatedAPIs(ctx)
	if err := c.plane.StartControllers(ctx, c.followAPIServer); err != nil {
		return nil, err
	}
	if config.Source.Copy == nil {
		err = c.buildLab(ctx)
	}
	return c, err
}

func (c *cluster) syncInformers(ctx context.Context) {
	c.informers.Start(ctx.Done())
	c.informers.WaitForCacheSync(ctx.Done())
}

func (c *cluster) Config() *rest.Config                       { return c.plane.Admin() }
func (c *cluster) Informers() informers.SharedInformerFactory { return c.informers }
func (c *cluster) Serving() bool                              { return c.plane.Serving() }
func (c *cluster) Dir() string                                { return c.dir }
func (c *cluster) Source() source.Source                      { return c.config.Source }
func (c *cluster) Gaps() snapshot.Gaps                        { return c.gaps }
func (c *cluster) PodsCreated() int                           { return c.plane.PodsCreated() }
func (c *cluster) PodLimit() int                              { return c.podLimit }
func (c *cluster) TakePodsOverMemoryLimit() []*corev1.Pod     { return c.fleet.TakeOverMemoryBudget() }
func (c *cluster) SetPhase(phase string)                      { c.process.heartbeat.setPhase(phase) }

func (c *cluster) TakeAssumptions() []report.Assumption {
	c.behaviour.NoteUnused()
	for _, kind := range c.unstored {
		c.assumed.Note("These kinds do not matter. The twin does not know them in the source's version, and left them out", kind)
	}
	return c.assumed.Take()
}

func (c *cluster) EnableImageLookups() {
	if c.process.lookUpImages {
		c.behaviour.UseRegistry(c.process.lookUpImage)
	}
}

func (c *cluster) Machine(node string) (twin.Machine, error) { return c.fleet.Host(node) }

func (c *cluster) RunOnNode(node, script string) (string, int, error) {
	return c.fleet.RunOnNode(node, script)
}

func (c *cluster) RunInPod(pod *corev1.Pod, script string) (string, int, error) {
	return c.fleet.RunInPod(pod, script)
}

func (c *cluster) SlowPodRejections(pod *corev1.Pod) {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		c.fleet.SlowRejections(owner.UID)
	}
}

func (c *cluster) NextPodChanges() map[types.UID]time.Time {
	next := c.standIns.Due()
	c.fleet.AddNextTransitions(next)
	return next
}

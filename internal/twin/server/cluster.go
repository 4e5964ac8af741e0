package server

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/dryrun"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/bridge"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
	"github.com/kubedry/kubedry/internal/twin/internal/operatorhost"
	"github.com/kubedry/kubedry/internal/twin/internal/standin"
)

// cluster implements twin.Cluster. It lives on the twin's clock, and startCluster puts it together.
type cluster struct {
	twin.Programs
	config  twin.Config
	process *process
	// dir is the twin's private directory.
	dir string

	plane     *controlplane.ControlPlane
	client    kubernetes.Interface
	informers informers.SharedInformerFactory
	fleet     *kubelet.Fleet
	behaviour *behaviour.Model
	standIns  *standin.Set
	gateway   standin.Gateway
	// operators is nil if no operator is to run.
	operators *operatorhost.Host
	assumed   assumed.Log

	gaps snapshot.Gaps
	// leftOut is nil if the whole cluster is played.
	leftOut *leftout.Expanded
	needs   leftout.NeedsLog
	// unstoredKinds has the kinds of the copy that the API server cannot store.
	unstoredKinds []string
	podLimit      int
	// labClock is set once a lab is open.
	labClock atomic.Pointer[bridge.LabClock]
}

func (c *cluster) Config() *rest.Config                       { return c.plane.Admin() }
func (c *cluster) Informers() informers.SharedInformerFactory { return c.informers }
func (c *cluster) Serving() bool                              { return c.plane.Serving() }
func (c *cluster) Dir() string                                { return c.dir }
func (c *cluster) Source() source.Source                      { return c.config.Source }
func (c *cluster) Gaps() snapshot.Gaps                        { return c.gaps }
func (c *cluster) LeftOut() *leftout.Expanded                 { return c.leftOut }
func (c *cluster) Needs() leftout.Needs                       { return c.needs.Needs() }
func (c *cluster) WebhookAnswers() *dryrun.Answers            { return c.config.WebhookAnswers }
func (c *cluster) PodsCreated() int                           { return c.plane.PodsCreated() }
func (c *cluster) PodLimit() int                              { return c.podLimit }
func (c *cluster) TakePodsOverMemoryLimit() []*corev1.Pod     { return c.fleet.TakeOverMemoryBudget() }
func (c *cluster) SetPhase(phase string)                      { c.process.heartbeat.setPhase(phase) }

func (c *cluster) Denials(ctx context.Context) []rbac.Denial { return c.plane.Denials(ctx) }
func (c *cluster) EndForbiddenWatches(ctx context.Context) bool {
	return c.plane.EndForbiddenWatches(ctx)
}

func (c *cluster) AssumedDependencies() assumptions.Dependencies {
	return c.config.Assumptions.Dependencies
}

func (c *cluster) TakeAssumptions() []report.Assumption {
	if c.leftOut == nil { // a rule may be about what is left out
		c.behaviour.NoteUnused()
	}
	c.noteOperatorImages()
	const summary = "Nothing depends on these kinds. The twin does not know them in the source's version, " +
		"and left them out"
	for _, kind := range c.unstoredKinds {
		c.assumed.Note(summary, kind)
	}
	return c.assumed.Take()
}

// showsEvents reports whether a person or a program may list the twin's events.
func (c *cluster) showsEvents() bool {
	return c.config.Lab || c.config.Saved || c.process.hasProgram || c.config.RunsOperators()
}

func (c *cluster) SourceLoaded() {
	c.plane.KeepRoutineEvents(report.MomentsPerReason)
	c.behaviour.SourceLoaded()
	c.operators.SourceLoaded()
	if c.process.lookUpImages {
		c.behaviour.UseRegistry(c.process.lookUpImage)
	}
}

func (c *cluster) IsImagePublic(image string) bool  { return c.behaviour.IsPublic(image) }
func (c *cluster) TakeImageMoves() []kube.ImageMove { return c.behaviour.TakeImageMoves() }

func (c *cluster) Machine(node string) (twin.Machine, error) { return c.fleet.Host(node) }

func (c *cluster) RunOnNode(node, script string) (string, int, error) {
	return c.fleet.RunOnNode(node, script)
}

func (c *cluster) RunInPod(pod *corev1.Pod, script string) (string, int, error) {
	return c.fleet.RunInPod(pod, script)
}

func (c *cluster) DeletePodUnchecked(ctx context.Context, pod *corev1.Pod) error {
	return c.plane.Waiver.While(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, func() error {
		return c.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
	})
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

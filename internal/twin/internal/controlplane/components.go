package controlplane

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/component"
)

// staticPods has the running static pods of each component of the control plane.
type staticPods struct {
	mu sync.Mutex
	// running has the flags of each pod of a component, oldest first. peak is how many of its pods ever ran at once.
	running map[string][]*component.Flags
	peak    map[string]int
	// changed has room for one signal, so signals do not add up.
	changed chan struct{}
}

func newStaticPods() *staticPods {
	return &staticPods{
		running: map[string][]*component.Flags{}, peak: map[string]int{}, changed: make(chan struct{}, 1),
	}
}

func (s *staticPods) set(name string, pod *component.Flags, runs bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if runs {
		s.running[name] = append(s.running[name], pod)
	} else {
		s.running[name] = slices.DeleteFunc(s.running[name], func(other *component.Flags) bool { return other == pod })
	}
	s.peak[name] = max(s.peak[name], len(s.running[name]))
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// isUp reports whether a component has its quorum of pods. One that has never had a pod needs none.
func (s *staticPods) isUp(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peak[name] == 0 || len(s.running[name]) >= kube.Quorum(name, s.peak[name])
}

// leaderFlags returns the flags of the pod that has run the longest, which is taken to hold the component's Lease.
func (s *staticPods) leaderFlags(name string) component.Flags {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running[name]) == 0 {
		return nil
	}
	return *s.running[name][0]
}

// RunComponent counts one static pod of a component as running until ctx ends.
// The component stops while fewer pods than its quorum run.
func (c *ControlPlane) RunComponent(ctx context.Context, name string, flags component.Flags) {
	var pod component.Flags
	if c.lab {
		pod = effectiveFlags(flags)
	}
	c.staticPods.set(name, &pod, true)
	context.AfterFunc(ctx, func() { c.staticPods.set(name, &pod, false) })
}

// Serving reports whether the API should answer clients from outside. The server itself cannot be stopped,
// so the twin's own parts still reach it, but no controller runs meanwhile.
func (c *ControlPlane) Serving() bool {
	return c.staticPods.isUp(kube.APIServer) && c.staticPods.isUp(kube.Etcd)
}

// restartPeriod is how often a component that cannot start is tried again.
const restartPeriod = 10 * time.Second

// restartable is a component that can be stopped and started again.
type restartable struct {
	name string
	user string
	// start has the component run until the context ends.
	start func(context.Context) error
	// starting is held during a restart, so that two do not overlap. A mutex would stop the clock.
	starting chan struct{}
	// stop is nil while the component does not run.
	stop context.CancelFunc
	// flags has those that the component runs with.
	flags component.Flags
}

// StartControllers runs the controller manager and the scheduler, and from then on stops and starts them
// as their static pods do. It calls onChange whenever the result of Serving may have changed.
func (c *ControlPlane) StartControllers(ctx context.Context, onChange func()) error {
	startControllerManager := func(run context.Context) error { return c.startControllerManager(run, ctx.Done()) }
	components := []*restartable{
		{name: kube.ControllerManager, user: user.KubeControllerManager, start: startControllerManager},
		{name: kube.Scheduler, user: user.KubeScheduler, start: c.startScheduler},
	}
	for _, r := range components {
		r.starting = make(chan struct{}, 1)
		if !c.shouldRun(r) {
			continue
		}
		if err := r.start(c.newRun(ctx, r)); err != nil {
			return fmt.Errorf("starting %s: %w", r.name, err)
		}
	}
	go c.followStaticPods(ctx, components, onChange)
	return nil
}

func (c *ControlPlane) shouldRun(r *restartable) bool {
	return c.Serving() && c.staticPods.isUp(r.name)
}

// newRun returns a context that r.stop ends.
func (c *ControlPlane) newRun(ctx context.Context, r *restartable) context.Context {
	r.flags = c.staticPods.leaderFlags(r.name)
	ctx, r.stop = context.WithCancel(ctx)
	return ctx
}

// followStaticPods stops and starts the components whenever their static pods do. It never returns.
func (c *ControlPlane) followStaticPods(ctx context.Context, components []*restartable, onChange func()) {
	serverWasUp := true
	for range c.staticPods.changed {
		onChange()
		serverIsUp := c.staticPods.isUp(kube.APIServer)
		if serverIsUp && !serverWasUp {
			go c.restoreDefaultRoles(ctx)
		}
		serverWasUp = serverIsUp
		for _, r := range components {
			shouldRun, hasNewFlags := c.shouldRun(r), !slices.Equal(r.flags, c.staticPods.leaderFlags(r.name))
			if r.stop != nil && (!shouldRun || hasNewFlags) {
				r.stop()
				r.stop = nil
			}
			if shouldRun && r.stop == nil {
				go c.restart(c.newRun(ctx, r), r)
			}
		}
	}
}

// restart starts a component once it has the rights that its start needs, unless ctx ends first.
// A real one would wait for its caches meanwhile, or crash and be restarted.
func (c *ControlPlane) restart(ctx context.Context, r *restartable) {
	r.starting <- struct{}{}
	defer func() { <-r.starting }()
	identity := identityOf(r.user)
	needs := []authorizer.AttributesRecord{
		{User: identity, Verb: "list", Resource: "pods", ResourceRequest: true},
		{User: identity, Verb: "get", Path: "/apis"},
		{User: identity, Verb: "get", Path: "/healthz"},
	}
	isLacking := func(need authorizer.AttributesRecord) bool { return !c.rights.Allows(ctx, need) }
	canStart := func(context.Context) (bool, error) { return !slices.ContainsFunc(needs, isLacking), nil }
	err := wait.PollUntilContextCancel(ctx, restartPeriod, true, canStart)
	if err == nil {
		err = r.start(ctx)
	}
	if err != nil && ctx.Err() == nil {
		panic(fmt.Sprintf("starting %s: %v", r.name, err))
	}
}

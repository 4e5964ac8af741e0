package controlplane

import (
	"context"
	"fmt"
	"sync"

	"github.com/kubedry/kubedry/internal/kube"
)

// staticPods counts the running static pods of each component of the control plane.
type staticPods struct {
	mu     sync.Mutex
	counts map[string]podCount
	// changed has room for one signal, so signals do not add up.
	changed chan struct{}
}

// podCount is how many pods of a component run now, and how many ever ran at once.
type podCount struct{ running, peak int }

func newStaticPods() *staticPods {
	return &staticPods{counts: map[string]podCount{}, changed: make(chan struct{}, 1)}
}

func (s *staticPods) add(component string, pods int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := s.counts[component]
	count.running += pods
	count.peak = max(count.peak, count.running)
	s.counts[component] = count
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// isUp reports whether a component has its quorum of pods. One that has never had a pod needs none.
func (s *staticPods) isUp(component string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	count, hadPods := s.counts[component]
	return !hadPods || count.running >= kube.Quorum(component, count.peak)
}

// CountStaticPod counts one static pod of a component as running until ctx ends.
// The component stops while fewer pods than its quorum run.
func (c *ControlPlane) CountStaticPod(ctx context.Context, component string) {
	c.staticPods.add(component, +1)
	context.AfterFunc(ctx, func() { c.staticPods.add(component, -1) })
}

// Serving reports whether the API should answer clients from outside. The server itself cannot be stopped,
// so the twin's own parts still reach it, but no controller runs meanwhile.
func (c *ControlPlane) Serving() bool {
	return c.staticPods.isUp(kube.APIServer) && c.staticPods.isUp(kube.Etcd)
}

// restartable is a component that can be stopped and started again.
type restartable struct {
	name string
	// start has the component run until the context ends.
	start func(context.Context) error
	// stop is nil while the component does not run.
	stop context.CancelFunc
}

// setRunning starts or stops the component, unless it is in that state already.
func (r *restartable) setRunning(ctx context.Context, running bool) error {
	if running && r.stop == nil {
		ctx, r.stop = context.WithCancel(ctx)
		if err := r.start(ctx); err != nil {
			return fmt.Errorf("starting %s: %w", r.name, err)
		}
	}
	if !running && r.stop != nil {
		r.stop()
		r.stop = nil
	}
	return nil
}

// StartControllers runs the controller manager and the scheduler, and from then on stops and starts them
// as their static pods do. It calls onChange whenever the result of Serving may have changed.
func (c *ControlPlane) StartControllers(ctx context.Context, onChange func()) error {
	startControllerManager := func(run context.Context) error { return c.startControllerManager(run, ctx.Done()) }
	components := []*restartable{
		{name: kube.ControllerManager, start: startControllerManager},
		{name: kube.Scheduler, start: c.startScheduler},
	}
	reconcile := func() error {
		for _, component := range components {
			shouldRun := c.Serving() && c.staticPods.isUp(component.name)
			if err := component.setRunning(ctx, shouldRun); err != nil {
				return err
			}
		}
		return nil
	}
	if err := reconcile(); err != nil {
		return err
	}
	mustRun(ctx, "the control plane", func() error {
		for {
			<-c.staticPods.changed
			onChange()
			if err := reconcile(); err != nil {
				return err
			}
		}
	})
	return nil
}

package controlplane

import (
	"context"
	"fmt"
	"sync"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/wake"
)

// components counts the static pods that run each component. One that never had any needs none.
type components struct {
	mu      sync.Mutex
	running map[string]members
	changed chan struct{}
}

// members is how many pods of a component run now, and how many ever did at once.
type members struct{ now, most int }

func (c *components) add(name string, pods int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.running[name].now + pods
	c.running[name] = members{now, max(now, c.running[name].most)}
	wake.Up(c.changed)
}

func (c *components) isUp(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	pods, counted := c.running[name]
	return pods.now >= kube.Quorum(name, pods.most) || !counted
}

// Run counts a static pod of a component until ctx ends. With less than its quorum, the component stops.
func (c *ControlPlane) Run(ctx context.Context, component string) {
	c.components.add(component, +1)
	context.AfterFunc(ctx, func() { c.components.add(component, -1) })
}

// Serving reports whether the API should answer clients from outside. The server itself cannot be
// stopped, so the twin's own parts still reach it, but no controller runs meanwhile.
func (c *ControlPlane) Serving() bool {
	return c.components.isUp(kube.APIServer) && c.components.isUp(kube.Etcd)
}

// StartControllers runs the controller manager and the scheduler, and from then on stops
// and starts them as their static pods do. It tells onChange whenever Serving may have changed.
func (c *ControlPlane) StartControllers(ctx context.Context, onChange func()) error {
	stops := map[string]context.CancelFunc{}
	reconcile := func() error {
		for _, part := range []struct {
			name  string
			start func(run, outer context.Context) error
		}{{kube.ControllerManager, c.startControllerManager}, {kube.Scheduler, c.startScheduler}} {
			switch stop, wanted := stops[part.name], c.Serving() && c.components.isUp(part.name); {
			case wanted && stop == nil:
				var run context.Context
				run, stops[part.name] = context.WithCancel(ctx)
				if err := part.start(run, ctx); err != nil {
					return fmt.Errorf("starting %s: %w", part.name, err)
				}
			case !wanted && stop != nil:
				stop()
				delete(stops, part.name)
			}
		}
		return nil
	}
	if err := reconcile(); err != nil {
		return err
	}
	mustRun(ctx, "the control plane", func() (err error) {
		for err == nil {
			<-c.components.changed
			onChange()
			err = reconcile()
		}
		return err
	})
	return nil
}

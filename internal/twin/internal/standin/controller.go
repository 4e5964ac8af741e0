package standin

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// retryPeriod is how long a controller waits before it tries again what has failed.
const retryPeriod = 10 * time.Second

// controllerSpec says what a controller does to the objects of one kind.
type controllerSpec[T metav1.Object] struct {
	kind     kube.Kind
	informer cache.SharedIndexInformer
	// delay is how long after a change the work is done, which is the time that the real software would take.
	delay time.Duration
	// needsWork reports whether the object waits for work. It is called for each event, so it must be cheap.
	needsWork func(T) bool
	// canWork, if set, reports whether the real software could do the work at present.
	// If it could not, the object is looked at again when retryOn fires.
	canWork func(T) bool
	retryOn *trigger
	// work serves an object, which it must not modify. After an error it is called again.
	work func(context.Context, T) error
}

// controller is a work queue of the keys of objects, with one worker.
type controller[T metav1.Object] struct {
	controllerSpec[T]
	queue workqueue.TypedDelayingInterface[string]

	mu sync.Mutex
	// due has the keys whose work is not done, each with the time of its first attempt.
	due map[string]time.Time
}

// newController returns a controller that queues work until ctx ends, and does that work after Start.
func newController[T metav1.Object](ctx context.Context, spec controllerSpec[T]) *controller[T] {
	c := &controller[T]{controllerSpec: spec, queue: newQueue(ctx), due: map[string]time.Time{}}
	onEvent(spec.informer, func(object T, event watch.EventType) {
		key := cache.MetaObjectToName(object).String()
		if event != watch.Deleted && c.needsWork(object) {
			c.enqueue(key)
		} else {
			c.forget(key)
		}
	})
	return c
}

// newQueue returns a queue that is shut down when ctx ends.
// It has no name, since a queue with a name may wake twice a second for its metrics.
func newQueue(ctx context.Context) workqueue.TypedDelayingInterface[string] {
	queue := workqueue.NewTypedDelayingQueue[string]()
	context.AfterFunc(ctx, queue.ShutDown)
	return queue
}

// enqueue has the object of that key looked at after the controller's delay.
func (c *controller[T]) enqueue(key string) {
	c.mu.Lock()
	if _, queued := c.due[key]; !queued {
		c.due[key] = time.Now().Add(c.delay)
	}
	c.mu.Unlock()
	c.queue.AddAfter(key, c.delay)
}

func (c *controller[T]) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.due, key)
}

// Start runs the worker.
func (c *controller[T]) Start(ctx context.Context) {
	startWorker(ctx, c.queue, c.sync)
}

func (c *controller[T]) sync(ctx context.Context, key string) error {
	object, waits := c.waiting(key)
	if !waits {
		c.forget(key)
		return nil
	}
	if c.canWork != nil {
		// Subscribing first ensures that no change is missed between the check and the subscription.
		c.retryOn.requeueOnce(c.queue, key, c.delay)
		if !c.canWork(object) {
			return nil
		}
	}
	if err := c.work(ctx, object); err != nil {
		return err
	}
	c.forget(key)
	return nil
}

// waiting returns the object of that key, and whether it exists and needs work.
func (c *controller[T]) waiting(key string) (T, bool) {
	item, _, _ := c.informer.GetStore().GetByKey(key) // an informer's store never fails
	object, exists := item.(T)
	return object, exists && c.needsWork(object)
}

// Pending returns the objects that need work which the real software could do.
func (c *controller[T]) Pending() []Work {
	c.mu.Lock()
	queued := maps.Clone(c.due)
	c.mu.Unlock()
	var pending []Work
	for key, due := range queued {
		object, waits := c.waiting(key)
		if waits && (c.canWork == nil || c.canWork(object)) {
			pending = append(pending, Work{Subject: c.kind.Of(object).String(), UID: object.GetUID(), Due: due})
		}
	}
	return pending
}

// startWorker passes each key of queue to sync until the queue is shut down. A key that fails is queued again.
func startWorker(
	ctx context.Context, queue workqueue.TypedDelayingInterface[string], sync func(context.Context, string) error,
) {
	go func() {
		for {
			key, shutDown := queue.Get()
			if shutDown {
				return
			}
			if err := sync(ctx, key); err != nil {
				utilruntime.HandleErrorWithContext(ctx, err, "A stand-in will try again", "key", key)
				queue.AddAfter(key, retryPeriod)
			}
			queue.Done(key)
		}
	}()
}

// onEvent calls handle for each object of informer that is added, updated or deleted.
func onEvent[T any](informer cache.SharedIndexInformer, handle func(T, watch.EventType)) {
	// This fails only if the informer has stopped, which means that the twin is ending.
	_, _ = informer.AddEventHandler(kube.EventHandler(handle))
}

// anyController is a controller of whatever kind.
type anyController interface {
	Start(ctx context.Context)
	Pending() []Work
}

// controllerGroup is a stand-in that consists of controllers. More can be added while it runs.
type controllerGroup struct {
	described

	mu          sync.Mutex
	controllers []anyController
	// running is the context that Start was given. It is nil before Start.
	running context.Context
}

func newControllerGroup(info standins.Info, controllers ...anyController) *controllerGroup {
	return &controllerGroup{described: described{info}, controllers: controllers}
}

func (g *controllerGroup) add(c anyController) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.controllers = append(g.controllers, c)
	if g.running != nil {
		c.Start(g.running)
	}
}

// Start implements StandIn.
func (g *controllerGroup) Start(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running = ctx
	for _, c := range g.controllers {
		c.Start(ctx)
	}
}

// Pending implements StandIn.
func (g *controllerGroup) Pending() []Work {
	g.mu.Lock()
	controllers := slices.Clone(g.controllers)
	g.mu.Unlock()
	var pending []Work
	for _, c := range controllers {
		pending = append(pending, c.Pending()...)
	}
	return pending
}

package standin

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// trigger puts keys back in their queues when something changes that their work waits for.
// So work that is blocked costs nothing while the cluster is idle. The zero value is ready for use.
type trigger struct {
	mu      sync.Mutex
	waiting sets.Set[blockedKey]
}

type blockedKey struct {
	queue workqueue.TypedDelayingInterface[string]
	key   string
	delay time.Duration
}

// fireOn has the trigger fire at each event of informer.
func (t *trigger) fireOn(informer cache.SharedIndexInformer) {
	onEvent(informer, func(any, watch.EventType) { t.fire() })
}

// requeueOnce has key added to queue, delay after the trigger next fires.
func (t *trigger) requeueOnce(queue workqueue.TypedDelayingInterface[string], key string, delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting == nil {
		t.waiting = sets.New[blockedKey]()
	}
	t.waiting.Insert(blockedKey{queue: queue, key: key, delay: delay})
}

func (t *trigger) fire() {
	t.mu.Lock()
	waiting := t.waiting
	t.waiting = nil
	t.mu.Unlock()
	for blocked := range waiting {
		blocked.queue.AddAfter(blocked.key, blocked.delay)
	}
}

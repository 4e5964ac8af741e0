package twin

import (
	"context"
	"math"
	"runtime"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/kubedry/kubedry/internal/kube"
)

// A twin needs about twinMemory bytes, and podMemory more for each pod.
const (
	twinMemory = 700 << 20
	podMemory  = 300 << 10
)

// memoryBudget is how many bytes the twins of this process may have together: three quarters of the memory.
var memoryBudget = sync.OnceValue(func() int64 {
	memory, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		return math.MaxInt64
	}
	return int64(memory / 4 * 3)
})

// freeMemory has what the twins that do jobs have left of memoryBudget.
var freeMemory = sync.OnceValue(func() *semaphore.Weighted { return semaphore.NewWeighted(memoryBudget()) })

// memoryFor returns how much of memoryBudget a twin with so many pods takes. One twin may always run.
func memoryFor(pods int) int64 { return min(twinMemory+int64(pods)*podMemory, memoryBudget()) }

// copiedPods returns how many pods a twin starts with.
func (c *Config) copiedPods() int {
	if c.Source.Copy == nil {
		return 0
	}
	return c.Source.Copy.Count(kube.KindPod)
}

// MaxParallel returns how many twins with so many pods may run at once: one for each core, as far as memory allows.
func MaxParallel(pods int) int {
	return int(min(int64(runtime.GOMAXPROCS(0)), memoryBudget()/memoryFor(pods)))
}

// ForEach calls run for each index below total, with at most parallel calls at once. The first error cancels the
// context of the other calls, and is returned. onProgress is told how many calls have ended, and is never called
// concurrently.
func ForEach(
	ctx context.Context, total, parallel int, onProgress func(done int), run func(ctx context.Context, i int) error,
) error {
	var mu sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	onProgress(done)
	for i := range total {
		group.Go(func() error {
			err := run(ctx, i)
			mu.Lock()
			defer mu.Unlock()
			done++
			onProgress(done)
			return err
		})
	}
	return group.Wait()
}

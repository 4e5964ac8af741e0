package twin

import (
	"context"
	"runtime"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sync/errgroup"
)

// A twin needs about twinMemory bytes, and podMemory more for each pod.
const (
	twinMemory = 700 << 20
	podMemory  = 300 << 10
)

// MaxParallel returns how many twins of a cluster with so many pods may run at once: one for each core, in at most
// three quarters of the memory, and at least one.
func MaxParallel(pods int) int {
	twins := runtime.GOMAXPROCS(0)
	memoryLimit := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)
	if memory, err := memoryLimit(); err == nil {
		eachTwin := uint64(twinMemory + pods*podMemory)
		twins = min(twins, int(memory/4*3/eachTwin))
	}
	return max(1, twins)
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

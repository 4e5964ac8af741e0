package twin

import (
	"context"
	"runtime"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sync/errgroup"
)

// A twin needs about this much memory, and this much more for each pod.
const twinMemory, podMemory = 700 << 20, 300 << 10

// Fitting returns how many twins of a cluster may run at once: one to a core, in at most three quarters of the memory.
func Fitting(pods int) int {
	jobs := runtime.GOMAXPROCS(0)
	if memory, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)(); err == nil {
		jobs = min(jobs, int(memory/4*3/uint64(twinMemory+pods*podMemory)))
	}
	return max(1, jobs)
}

// Each calls run for each number below total, so many at once, until one fails. It tells onProgress how many have ended, one call at a time.
func Each(ctx context.Context, total, jobs int, onProgress func(done int), run func(ctx context.Context, i int) error) error {
	var mu sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(jobs)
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

package imageprogram

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCPUFollowsTheLoadUpToItsLimit(t *testing.T) {
	for _, test := range []struct{ limit, clients, want int64 }{
		{limit: 4000, clients: 1, want: 500},
		{limit: 4000, clients: 4, want: 2000},
		{limit: 250, clients: 1, want: 250},
		{limit: 250, clients: 4, want: 250},
	} {
		synctest.Test(t, func(t *testing.T) {
			var cpu CPU
			cpu.SetLimit(test.limit)
			var clients sync.WaitGroup
			end := time.Now().Add(time.Minute)
			for range test.clients {
				clients.Go(func() {
					for time.Now().Before(end) && cpu.spend(t.Context(), 50*time.Millisecond) {
						time.Sleep(50 * time.Millisecond)
					}
				})
			}
			clients.Wait()
			if got := cpu.MilliCPU(); got != test.want {
				t.Errorf("%+v: got %dm", test, got)
			}
			time.Sleep((windowSeconds + 1) * time.Second)
			if got := cpu.MilliCPU(); got != 0 {
				t.Errorf("%+v: got %dm after the load has ended", test, got)
			}
		})
	}
}

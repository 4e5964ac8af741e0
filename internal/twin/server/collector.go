package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapFloor is how big the heap may grow before any collection. A small twin
// allocates fast and keeps little, and would spend a third of its time collecting.
const heapFloor = 384 << 20

// tuneCollector gives the heap its floor. Above that, Go's default holds.
func tuneCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(live)
	heap := max(live[0].Value.Uint64(), 4<<20)
	scanned := heap + live[1].Value.Uint64() + live[2].Value.Uint64()
	// The runtime scales its own minimum of 4 MiB by this percentage too.
	debug.SetGCPercent(int(max(100, 100*(heapFloor-min(heap, heapFloor))/scanned)))
	runtime.AddCleanup(new([64]byte), func(struct{}) { tuneCollector() }, struct{}{})
}

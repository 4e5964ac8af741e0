package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A twin allocates fast, and at Go's default would spend a third of its time collecting. Its heap
// may grow to heapFloor in any case, and by twice what is live up to mostHeadroom. Above that, the default holds.
const heapFloor, mostHeadroom = 384 << 20, 640 << 20

// tuneCollector sets the next collection, and is called again after it.
func tuneCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(live)
	heap := max(live[0].Value.Uint64(), 4<<20)
	scanned := heap + live[1].Value.Uint64() + live[2].Value.Uint64()
	// The runtime scales its own minimum of 4 MiB by this percentage too.
	headroom := max(heapFloor-min(heap, heapFloor), min(2*heap, mostHeadroom))
	debug.SetGCPercent(int(max(100, 100*headroom/scanned)))
	runtime.AddCleanup(new([64]byte), func(struct{}) { tuneCollector() }, struct{}{})
}

package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A twin allocates fast, and at Go's default would spend a third of its time collecting garbage. Its heap may grow to
// heapFloor in any case, and by twice what is live up to maxHeadroom. Above that, Go's default holds.
const (
	heapFloor   = 384 << 20
	maxHeadroom = 640 << 20
)

// minHeap is the runtime's own smallest heap, which it scales by the GC percentage too.
const minHeap = 4 << 20

// tuneGC sets when Go's next garbage collection starts, and has itself called again after that collection.
// It does nothing if the user has set GOGC.
func tuneGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(samples)
	heap := max(samples[0].Value.Uint64(), minHeap)
	scanned := heap + samples[1].Value.Uint64() + samples[2].Value.Uint64()
	headroom := max(heapFloor-min(heap, heapFloor), min(2*heap, maxHeadroom))
	debug.SetGCPercent(int(max(100, 100*headroom/scanned)))
	runtime.AddCleanup(new([64]byte), func(struct{}) { tuneGC() }, struct{}{})
}

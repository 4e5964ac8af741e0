package server

import (
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	hugePageBytes = 2 << 20
	// hugeHeapBytes is how much of a twin's heap is to be in huge pages.
	hugeHeapBytes = 1 << 30
	// earlyHeapBytes is how much of that is mapped in advance. The heap of the smallest twin grows larger.
	earlyHeapBytes = 256 << 20
)

// useHugePages asks the kernel for transparent huge pages for the heap, which many systems give only on request.
// They spare a twin most of its page faults, and speed up garbage collection and the process's end.
// The first pages are mapped in the background, while the start of the API server keeps only one core busy.
//
// Go has no setting for either. But the advice stays with the addresses of a slice that has been freed, and the heap
// then grows into those. Advice changes no content, and a kernel that refuses it only leaves the twin slower.
func useHugePages() {
	if !canSpareAddresses() {
		return
	}
	gcPercent := debug.SetGCPercent(-1) // or the slice itself would start a collection
	start := uintptr(unsafe.Pointer(unsafe.SliceData(make([]byte, hugeHeapBytes))))
	debug.FreeOSMemory()
	debug.SetGCPercent(gcPercent)

	advise(start, hugeHeapBytes, unix.MADV_HUGEPAGE)
	go func() {
		// Each call holds up the process's other calls of mmap, so it maps only one page.
		for offset := uintptr(0); offset < earlyHeapBytes; offset += hugePageBytes {
			advise(start+offset, hugePageBytes, unix.MADV_POPULATE_WRITE)
		}
	}()
}

// canSpareAddresses reports whether the kernel would grant the slice several times over. An untouched slice takes no
// memory, but a small machine or a limit may still refuse it, and Go would then end the process.
func canSpareAddresses() bool {
	trial, err := unix.Mmap(-1, 0, 3*hugeHeapBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err == nil && unix.Munmap(trial) == nil
}

func advise(start, length, advice uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, length, advice)
}

package imagecache

import (
	"io"
	"sync"
)

// Progress says how far an image has been pulled and unpacked. Total is its size in the registry or in its file.
// Done never falls, and equals Total only in the last call for an image that is ready.
type Progress struct {
	Image       string
	Done, Total int64
}

// reportsPerImage is about how many times progress is reported.
const reportsPerImage = 200

func oneAtATime(report func(Progress)) func(Progress) {
	if report == nil {
		return func(Progress) {}
	}
	var mutex sync.Mutex
	return func(p Progress) {
		mutex.Lock()
		defer mutex.Unlock()
		report(p)
	}
}

// meter turns the bytes that are read for one image into progress.
type meter struct {
	image  string
	report func(Progress)
	// total is 0 until work has started.
	total, reported int64
	done            float64
	// weight is what one byte of the current step adds to done.
	weight float64
}

// startStep announces that size bytes will be read, and what share of the remaining work they are. The size of the
// first step is the total.
func (m *meter) startStep(size int64, share float64) {
	size = max(size, 1)
	if m.total == 0 {
		m.total = size
		m.report(Progress{Image: m.image, Total: m.total})
	}
	m.weight = share * max(float64(m.total)-m.done, 0) / float64(size)
}

// watch returns a reader whose bytes count for the current step.
func (m *meter) watch(r io.Reader) io.Reader { return io.TeeReader(r, m) }

// Write counts bytes.
func (m *meter) Write(p []byte) (int, error) {
	m.done += m.weight * float64(len(p))
	if done := min(int64(m.done), m.total-1); done > m.reported+m.total/reportsPerImage {
		m.reported = done
		m.report(Progress{Image: m.image, Done: done, Total: m.total})
	}
	return len(p), nil
}

func (m *meter) finish() {
	if m.total > 0 {
		m.report(Progress{Image: m.image, Done: m.total, Total: m.total})
	}
}

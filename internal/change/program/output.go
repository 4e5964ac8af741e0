package program

import (
	"io"
	"sync"
)

// lockedWriter lets a program's standard output and standard error share one writer.
type lockedWriter struct {
	mu   sync.Mutex
	next io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.next.Write(p)
}

package program

import (
	"bytes"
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

// tail is a writer that keeps the last whole lines that fit into limit bytes. It is not safe for concurrent use.
// It never keeps half a line, which could hold half of a credential. That half would no longer be recognized.
type tail struct {
	limit int
	// data has up to limit+1 bytes. The extra byte shows whether the rest begins a line.
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	excess := max(0, len(t.data)-(t.limit+1))
	t.data = t.data[excess:]
	return len(p), nil
}

func (t *tail) String() string {
	if len(t.data) <= t.limit {
		return string(t.data)
	}
	_, wholeLines, _ := bytes.Cut(t.data, []byte("\n"))
	return string(wholeLines)
}

// Package capture keeps what a command or a process prints.
package capture

import (
	"bytes"
	"sync"
)

// Buffer is safe for concurrent use. The zero value keeps everything.
type Buffer struct {
	// Limit, if set, is how many of the last bytes it keeps. It drops whole lines, since half of one could show half of a value that would have been masked.
	Limit int

	mu   sync.Mutex
	data []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p...)
	// One byte more shows whether the rest begins a line.
	if over := len(b.data) - b.Limit - 1; b.Limit > 0 && over > 0 {
		b.data = b.data[over:]
	}
	return len(p), nil
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	kept := b.data
	if b.Limit > 0 && len(kept) > b.Limit {
		_, kept, _ = bytes.Cut(kept, []byte("\n"))
	}
	return string(kept)
}

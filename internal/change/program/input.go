package program

import (
	"bytes"
	"io"
	"sync"
)

// replayedInput gives each run of a program the same input. The zero value is ready for use.
type replayedInput struct {
	// mu is needed since the read of a run that has ended may still be under way.
	mu   sync.Mutex
	read []byte
}

// from returns all that has been read of source so far, and then the rest of it.
func (r *replayedInput) from(source io.Reader) io.Reader {
	r.mu.Lock()
	defer r.mu.Unlock()
	return io.MultiReader(bytes.NewReader(r.read), io.TeeReader(source, r))
}

func (r *replayedInput) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read = append(r.read, data...)
	return len(data), nil
}

package twin

import "bytes"

// outputLimit is how much of a twin's output is kept. It holds the stacks of all of a twin's goroutines.
const outputLimit = 16 << 20

// tail is a writer that keeps the last limit bytes. It is not safe for concurrent use.
type tail struct {
	limit int
	data  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	// One byte more than the limit shows whether the rest begins a line.
	if excess := len(t.data) - t.limit - 1; excess > 0 {
		t.data = t.data[excess:]
	}
	return len(p), nil
}

// String returns the lines that are kept whole. Half of a line could show half of a credential, which nothing would
// recognize and mask.
func (t *tail) String() string {
	kept := t.data
	if len(kept) > t.limit {
		_, kept, _ = bytes.Cut(kept, []byte("\n"))
	}
	return string(kept)
}

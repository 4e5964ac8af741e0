package credential

import "bytes"

// Tail is a writer that keeps the last whole lines that fit into Limit bytes. It is not safe for concurrent use.
// It never returns half a line, which could hold half of a credential that nothing would recognize and mask.
type Tail struct {
	Limit int
	// data has up to Limit+1 bytes. The extra byte shows whether the rest begins a line.
	data []byte
}

// Write implements io.Writer. It never fails.
func (t *Tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	excess := max(0, len(t.data)-(t.Limit+1))
	t.data = t.data[excess:]
	return len(p), nil
}

// String returns the lines that are kept.
func (t *Tail) String() string {
	if len(t.data) <= t.Limit {
		return string(t.data)
	}
	_, wholeLines, _ := bytes.Cut(t.data, []byte("\n"))
	return string(wholeLines)
}

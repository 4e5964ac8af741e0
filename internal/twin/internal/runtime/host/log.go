package host

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
)

// A log keeps its last megabyte, in lines that are cut at the runtime's own limit.
const (
	logSize       = 1 << 20
	maxLineLength = 16 << 10
	// lineCost is what a line takes besides its text.
	lineCost = 40
)

// Line is a line of a log. Its text includes the newline, if it had one.
type Line struct {
	At   time.Time
	Text string
}

// Log is a container's output, or a node's journal. The zero value is ready for concurrent use. A write never blocks.
type Log struct {
	// Size, if set, is how many bytes the log keeps instead of a megabyte.
	Size int

	mu            sync.Mutex
	lines         []Line
	dropped, size int
	partial       []byte
	closed        bool
	// grown is closed at the next change. It is nil while nobody waits.
	grown chan struct{}
}

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for piece := range bytes.Lines(data) {
		l.partial = append(l.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(l.partial) >= maxLineLength {
			l.flush(now)
		}
	}
	return len(data), nil
}

// flush ends the partial line, drops the oldest lines that do not fit, and wakes the readers. The lock must be held.
func (l *Log) flush(now time.Time) {
	if len(l.partial) > 0 {
		l.lines = append(l.lines, Line{now, string(l.partial)})
		l.size += len(l.partial) + lineCost
		l.partial = l.partial[:0]
	}
	for l.size > cmp.Or(l.Size, logSize) {
		l.size -= len(l.lines[0].Text) + lineCost
		l.lines = l.lines[1:]
		l.dropped++
	}
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

// Close ends the log. Readers that follow it return once they have all of its lines.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.flush(time.Now())
}

// after returns the lines from a position on, the next position, and a channel that is closed when there is more.
// The channel is nil if the log has been closed.
func (l *Log) after(position int) ([]Line, int, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown == nil && !l.closed {
		l.grown = make(chan struct{})
	}
	return slices.Clone(l.lines[max(0, position-l.dropped):]), l.dropped + len(l.lines), l.grown
}

// ReadOptions selects lines of a log.
type ReadOptions struct {
	// Filter reports whether a line is wanted. If it is nil, all are.
	Filter func(Line) bool
	// Tail is how many of the existing lines are wanted, counted from the end. A negative number means all.
	Tail int
	// Follow waits for further lines, until the log is closed.
	Follow bool
}

// Read passes the selected lines to show, in batches, until show fails, there are no more lines, or ctx ends.
func (l *Log) Read(ctx context.Context, options ReadOptions, show func([]Line) error) error {
	position := 0
	for {
		lines, next, grown := l.after(position)
		position = next
		if options.Filter != nil {
			lines = kube.Filter(lines, options.Filter)
		}
		if options.Tail >= 0 {
			lines = lines[max(0, len(lines)-options.Tail):]
			options.Tail = -1 // it does not apply to the lines that follow
		}
		if err := show(lines); err != nil {
			return err
		}
		if !options.Follow || grown == nil {
			return nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Text returns the last tail lines as they were written, or all lines if tail is negative.
func (l *Log) Text(tail int) string {
	var text strings.Builder
	_ = l.Read(context.Background(), ReadOptions{Tail: tail}, writeTo(&text))
	return text.String()
}

func writeTo(w io.Writer) func([]Line) error {
	return func(lines []Line) (err error) {
		for _, line := range lines {
			_, err = io.WriteString(w, line.Text)
		}
		return err
	}
}

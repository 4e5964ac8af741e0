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
)

// A log keeps its last megabyte, in lines that are cut at the runtime's own limit.
const (
	logSize       = 1 << 20
	maxLineLength = 16 << 10
	// lineCost is what a line takes besides its text.
	lineCost = 40
)

// Line is one of a log, with its newline if it had one.
type Line struct {
	At   time.Time
	Text string
}

// Log is a container's output, or a journal. The zero value is ready for concurrent use, and no write to it waits.
type Log struct {
	// Size, if set, is how many bytes it keeps instead of a megabyte.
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
		if l.partial = append(l.partial, piece...); piece[len(piece)-1] == '\n' || len(l.partial) >= maxLineLength {
			l.flush(now)
		}
	}
	return len(data), nil
}

func (l *Log) flush(now time.Time) {
	if len(l.partial) > 0 {
		l.lines, l.size, l.partial = append(l.lines, Line{now, string(l.partial)}), l.size+len(l.partial)+lineCost, l.partial[:0]
	}
	for l.size > cmp.Or(l.Size, logSize) {
		l.lines, l.size, l.dropped = l.lines[1:], l.size-len(l.lines[0].Text)-lineCost, l.dropped+1
	}
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

// Close ends the log for those who follow it.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.flush(time.Now())
}

// after returns the lines from a position on, the next position, and what to wait on for more: nil if there will be none.
func (l *Log) after(position int) ([]Line, int, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown == nil && !l.closed {
		l.grown = make(chan struct{})
	}
	return slices.Clone(l.lines[max(0, position-l.dropped):]), l.dropped + len(l.lines), l.grown
}

// ReadOptions chooses lines of a log.
type ReadOptions struct {
	// Filter may be nil.
	Filter func(Line) bool
	// Tail, unless it is negative, is how many to give of those that are there already.
	Tail   int
	Follow bool
}

// Read gives lines to show until that fails, or there are no more, or ctx ends.
func (l *Log) Read(ctx context.Context, r ReadOptions, show func([]Line) error) error {
	for position := 0; ; r.Tail = -1 {
		lines, next, grown := l.after(position)
		if position = next; r.Filter != nil {
			lines = slices.DeleteFunc(lines, func(line Line) bool { return !r.Filter(line) })
		}
		if r.Tail >= 0 {
			lines = lines[max(0, len(lines)-r.Tail):]
		}
		if err := show(lines); err != nil || !r.Follow || grown == nil {
			return err
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Text returns the last lines as they were written.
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

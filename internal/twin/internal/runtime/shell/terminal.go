package shell

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"golang.org/x/term"
)

const (
	controlC = 3
	// unknownWidth is wide enough that the editor wraps no line.
	unknownWidth = 4096
)

// Terminal is the line discipline between a client's raw keys and a process. Write takes the
// process's output, and Type the keys. A process that reads gets whole lines, edited and echoed.
type Terminal struct {
	keys   *Pipe
	screen io.Writer
	// readLock is held by the one process that reads. It guards the fields below it.
	readLock chan struct{}
	readCtx  context.Context
	editor   *term.Terminal
	line     bytes.Buffer

	width      atomic.Int32
	foreground atomic.Pointer[Process]
}

// NewTerminal returns a terminal that shows on screen.
func NewTerminal(screen io.Writer) *Terminal {
	t := &Terminal{keys: NewPipe(), screen: screen, readLock: make(chan struct{}, 1)}
	t.resetEditor()
	return t
}

// resetEditor drops the line that was being typed, and keeps the history.
func (t *Terminal) resetEditor() {
	old := t.editor
	t.editor = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{readFunc(func(b []byte) (int, error) { return t.keys.read(t.readCtx, b[:1]) }), t.screen}, "")
	if old != nil {
		t.editor.History = old.History
	}
}

// Resize sets the width of the client's window.
func (t *Terminal) Resize(width uint16) { t.width.Store(int32(width)) }

func (t *Terminal) setForeground(p *Process) (previous *Process) { return t.foreground.Swap(p) }

// Type takes keys from the client. Control-C discards the unread keys and interrupts the foreground process.
func (t *Terminal) Type(keys []byte) (int, error) {
	for i, typed := range bytes.Split(keys, []byte{controlC}) {
		if p := t.foreground.Load(); i > 0 && p != nil {
			t.keys.discard()
			fmt.Fprintln(t, "^C")
			p.Signal(SIGINT)
		}
		if _, err := t.keys.Write(typed); err != nil {
			return 0, err
		}
	}
	return len(keys), nil
}

// Close hangs up: reads get the keys that were typed, and then the end of the input.
func (t *Terminal) Close() { t.keys.Close() }

func (t *Terminal) Write(b []byte) (int, error) {
	_, err := t.screen.Write(bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")))
	return len(b), err
}

func (t *Terminal) Read(b []byte) (int, error) { return t.read(context.Background(), b) }

func (t *Terminal) read(ctx context.Context, b []byte) (int, error) {
	return t.readWithPrompt(ctx, "", b)
}

// readWithPrompt reads from the last line that was typed. If that is used up, it shows the prompt and waits for more.
func (t *Terminal) readWithPrompt(ctx context.Context, prompt string, b []byte) (int, error) {
	select {
	case t.readLock <- struct{}{}:
		defer func() { <-t.readLock }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if t.line.Len() == 0 {
		t.readCtx = ctx
		t.editor.SetPrompt(prompt)
		_ = t.editor.SetSize(cmp.Or(int(t.width.Load()), unknownWidth), 24) // it fails only as the screen does
		line, err := t.editor.ReadLine()
		if err != nil {
			t.resetEditor()
			return 0, err
		}
		t.line.WriteString(line + "\n")
	}
	return t.line.Read(b)
}

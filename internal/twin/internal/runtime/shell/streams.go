package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"syscall"
)

const pipeSize = 64 << 10

// waitingReader and waitingWriter are streams that can give up a wait.
type waitingReader interface {
	read(context.Context, []byte) (int, error)
}

type waitingWriter interface {
	write(context.Context, []byte) (int, error)
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(b []byte) (int, error) { return f(b) }

// WriteFunc adapts a function to io.Writer.
type WriteFunc func([]byte) (int, error)

func (f WriteFunc) Write(b []byte) (int, error) { return f(b) }

// reader returns r as the process reads it: as work, and no further once it is killed.
func (p *Process) reader(r io.Reader) io.Reader {
	return readFunc(func(b []byte) (n int, err error) {
		defer func() { p.work(n / bytesPerUnit) }()
		if err := p.ctx.Err(); err != nil || r == nil {
			return 0, cmp.Or(err, io.EOF)
		}
		if waiting, ok := r.(waitingReader); ok {
			return waiting.read(p.ctx, b)
		}
		return r.Read(b)
	})
}

func (p *Process) writer(w io.Writer) io.Writer {
	return WriteFunc(func(b []byte) (int, error) {
		if p.work(1 + len(b)/bytesPerUnit); p.ctx.Err() != nil || w == nil {
			return 0, cmp.Or(p.ctx.Err(), error(syscall.EBADF))
		}
		waiting, ok := w.(waitingWriter)
		if !ok {
			return w.Write(b)
		}
		n, err := waiting.write(p.ctx, b)
		if errors.Is(err, syscall.EPIPE) {
			p.Signal(SIGPIPE)
		}
		return n, err
	})
}

// Open returns a file to read. The name "-" is standard input.
func (p *Process) Open(name string) (io.Reader, error) {
	if name == "-" || name == "/dev/stdin" {
		return p.Stdin, nil
	}
	file, err := p.Files.Open(name)
	if err != nil {
		return nil, fmt.Errorf("can't open '%s': %w", name, err)
	}
	return p.reader(file), nil
}

// Create returns a file to write, which is emptied unless keep is set.
func (p *Process) Create(name string, keep bool) (io.Writer, error) {
	file, err := p.create(name, keep, p.stdio)
	return p.writer(file), err
}

func (p *Process) create(name string, keep bool, stdio Stdio) (io.Writer, error) {
	switch name {
	case "/dev/stdout", "/dev/fd/1", "/dev/tty":
		return stdio.Out, nil
	case "/dev/stderr", "/dev/fd/2":
		return stdio.Err, nil
	}
	file, err := p.Files.Create(name, keep)
	if err != nil {
		return nil, fmt.Errorf("can't create %s: %w", name, err)
	}
	return file, nil
}

// ReadAll returns all of r, which stays in Use. If that is more than the process may hold, it is ended.
func (p *Process) ReadAll(r io.Reader) (string, error) {
	var all strings.Builder
	_, err := io.Copy(WriteFunc(func(data []byte) (int, error) {
		if err := p.CheckSize(all.Len() + len(data)); err != nil {
			return 0, err
		}
		if err := p.charge(&p.scratch, int64(splitCost(string(data), "\n"))); err != nil {
			return 0, err
		}
		return all.Write(data)
	}), r)
	if p.ctx.Err() != nil {
		return "", cmp.Or(err, p.ctx.Err())
	}
	return all.String(), err
}

// Pipe is a bounded queue of bytes. Unlike io.Pipe it holds no lock while it waits, which would stop the clock.
type Pipe struct {
	mu      sync.Mutex
	changed sync.Cond
	buffer  bytes.Buffer
	closed  bool
}

// NewPipe returns an empty pipe.
func NewPipe() *Pipe {
	p := &Pipe{}
	p.changed.L = &p.mu
	return p
}

// await returns with the lock held, once ready says so or the pipe is closed or ctx has ended.
func (p *Pipe) await(ctx context.Context, ready func() bool) {
	p.mu.Lock()
	defer p.changed.Broadcast()
	for !ready() && !p.closed && ctx.Err() == nil {
		stop := context.AfterFunc(ctx, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.changed.Broadcast()
		})
		p.changed.Wait()
		stop()
	}
}

func (p *Pipe) read(ctx context.Context, b []byte) (int, error) {
	p.await(ctx, func() bool { return p.buffer.Len() > 0 })
	defer p.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	return p.buffer.Read(b)
}

func (p *Pipe) write(ctx context.Context, b []byte) (int, error) {
	p.await(ctx, func() bool { return p.buffer.Len() < pipeSize })
	defer p.mu.Unlock()
	if err := ctx.Err(); err != nil || p.closed {
		return 0, cmp.Or(err, error(syscall.EPIPE))
	}
	return p.buffer.Write(b)
}

func (p *Pipe) Read(b []byte) (int, error)  { return p.read(context.Background(), b) }
func (p *Pipe) Write(b []byte) (int, error) { return p.write(context.Background(), b) }

func (p *Pipe) discard() {
	p.await(context.Background(), func() bool { return true })
	defer p.mu.Unlock()
	p.buffer.Reset()
}

// Close makes writes fail, and reads end after what is queued.
func (p *Pipe) Close() {
	p.await(context.Background(), func() bool { return true })
	defer p.mu.Unlock()
	p.closed = true
}

// readLine reads no further than the end of a line, which it includes: the rest is another command's.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); len(line) < maxValueSize; {
		if _, err := io.ReadFull(r, b); err != nil {
			return string(line), err
		}
		if line = append(line, b[0]); b[0] == '\n' {
			break
		}
	}
	return string(line), nil
}

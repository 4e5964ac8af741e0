package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
)

// waitingReader is a stream whose reads can block, and stop blocking when a context ends.
type waitingReader interface {
	read(context.Context, []byte) (int, error)
}

// waitingWriter is a stream whose writes can block, and stop blocking when a context ends.
type waitingWriter interface {
	write(context.Context, []byte) (int, error)
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(b []byte) (int, error) { return f(b) }

// WriteFunc adapts a function to io.Writer.
type WriteFunc func([]byte) (int, error)

func (f WriteFunc) Write(b []byte) (int, error) { return f(b) }

// reader wraps r so that reading counts as the process's work, and fails once it is killed. A nil r is empty.
func (p *Process) reader(r io.Reader) io.Reader {
	return readFunc(func(b []byte) (n int, err error) {
		defer func() { p.work(n / bytesPerUnit) }()
		if err := p.ctx.Err(); err != nil {
			return 0, err
		}
		if r == nil {
			return 0, io.EOF
		}
		if waiting, ok := r.(waitingReader); ok {
			return waiting.read(p.ctx, b)
		}
		return r.Read(b)
	})
}

// writer wraps w so that writing counts as the process's work, and fails once it is killed. A nil w is a closed
// descriptor. A write to a closed pipe raises SIGPIPE.
func (p *Process) writer(w io.Writer) io.Writer {
	return WriteFunc(func(b []byte) (int, error) {
		p.work(1 + len(b)/bytesPerUnit)
		if err := p.ctx.Err(); err != nil {
			return 0, err
		}
		if w == nil {
			return 0, syscall.EBADF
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

// ReadAll returns all of r, and charges the process for it as Allocate does. If that is more than the process may
// hold, it ends the process.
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
		return "", firstError(err, p.ctx.Err())
	}
	return all.String(), err
}

// readLine returns one line with its newline. It reads byte by byte, since the rest of r may be for another command.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); len(line) < maxValueSize; {
		if _, err := io.ReadFull(r, b); err != nil {
			return string(line), err
		}
		line = append(line, b[0])
		if b[0] == '\n' {
			break
		}
	}
	return string(line), nil
}

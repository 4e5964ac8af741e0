package shell

import (
	"bytes"
	"context"
	"sync"
	"syscall"
)

// pipeSize is how many bytes a Pipe queues before a write blocks.
const pipeSize = 64 << 10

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

// await returns once ready reports true, the pipe is closed or ctx has ended. The lock must be held.
func (p *Pipe) await(ctx context.Context, ready func() bool) {
	for !ready() && !p.closed && ctx.Err() == nil {
		stop := context.AfterFunc(ctx, func() {
			p.mu.Lock()
			p.unlockAndWake()
		})
		p.changed.Wait()
		stop()
	}
}

// unlockAndWake releases the lock, and makes every call of await check its condition again.
func (p *Pipe) unlockAndWake() {
	p.changed.Broadcast()
	p.mu.Unlock()
}

func (p *Pipe) read(ctx context.Context, b []byte) (int, error) {
	p.mu.Lock()
	defer p.unlockAndWake()
	p.await(ctx, func() bool { return p.buffer.Len() > 0 })
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	return p.buffer.Read(b)
}

func (p *Pipe) write(ctx context.Context, b []byte) (int, error) {
	p.mu.Lock()
	defer p.unlockAndWake()
	p.await(ctx, func() bool { return p.buffer.Len() < pipeSize })
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if p.closed {
		return 0, syscall.EPIPE
	}
	return p.buffer.Write(b)
}

func (p *Pipe) Read(b []byte) (int, error) { return p.read(context.Background(), b) }

func (p *Pipe) Write(b []byte) (int, error) { return p.write(context.Background(), b) }

// discard drops what is queued.
func (p *Pipe) discard() {
	p.mu.Lock()
	defer p.unlockAndWake()
	p.buffer.Reset()
}

// Close makes writes fail, and reads end after what is queued.
func (p *Pipe) Close() {
	p.mu.Lock()
	defer p.unlockAndWake()
	p.closed = true
}

package shell

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// The limits on memory, which docs/limits.md states.
const (
	// maxValueSize is how much a variable, a line or a command's whole input may hold.
	maxValueSize = 16 << 20
	// maxSystemMemory is for the processes and files of one container or node.
	maxSystemMemory = 64 << 20
	// maxPoolMemory is for all systems together. The first unsharedMemory bytes of each do not count, so any number
	// of modest scripts fit.
	maxPoolMemory  = 128 << 20
	unsharedMemory = 256 << 10
)

// The bytes that things are charged besides their text. These are estimates of what Go needs for them.
const (
	processCost  = 64 << 10
	nestingCost  = 4 << 10
	variableCost = 128
	// wordCost is for each word or line that a text may be split into.
	wordCost = 64
	// syntaxCost is for each byte of a script that has been parsed.
	syntaxCost = 32
)

// All of a pool's processes together may do poolUnits of work at full speed, and poolUnitsPerSecond more each second.
const (
	poolUnits          = 1_000_000
	poolUnitsPerSecond = 1_000
)

// A background job has a meter of its own, so starting one must cost more than a statement. A system
// may start ownJobsPerSecond of them, and ownJobs at once. Each one more takes jobUnits from the pool.
const (
	ownJobs          = 20
	ownJobsPerSecond = 5
	jobUnits         = 25
)

// Pool is the memory and the work that the systems of one twin share.
type Pool struct {
	memory vfs.MemoryLimiter
	work   *rate.Limiter
}

// NewPool returns a pool of which nothing is used.
func NewPool() *Pool {
	return &Pool{
		memory: vfs.MemoryLimiter{Limit: maxPoolMemory},
		work:   rate.NewLimiter(poolUnitsPerSecond, poolUnits),
	}
}

// allowsWork takes units of work from the pool, and reports whether it had that many.
func (p *Pool) allowsWork(units int) bool { return p.work.AllowN(time.Now(), units) }

// limits is a system's share of its pool.
type limits struct {
	once   sync.Once
	memory *vfs.MemoryLimiter
	jobs   *rate.Limiter
}

func (s *System) setUpLimits() {
	s.limits.once.Do(func() {
		if s.Pool == nil {
			s.Pool = NewPool()
		}
		s.limits.memory = &vfs.MemoryLimiter{Limit: maxSystemMemory, Shared: &s.Pool.memory, Unshared: unsharedMemory}
		s.limits.jobs = rate.NewLimiter(ownJobsPerSecond, ownJobs)
	})
}

// awaitJob returns when the process may start a background job, or has been killed.
func (p *Process) awaitJob() {
	for p.ctx.Err() == nil {
		allowed := p.system.limits.jobs.Allow() || p.system.Pool.allowsWork(jobUnits)
		if allowed {
			return
		}
		p.burnSecond()
	}
}

// ErrMemoryLimit is the reason for abandoning a job, or killing a process, that needs more memory than it may have.
var ErrMemoryLimit = NotSimulatedError{"holding so much data"}

// MemoryLimits names the limits that ErrMemoryLimit stands for.
var MemoryLimits = fmt.Sprintf("%d MiB for one value, %d MiB for a container and %d MiB for all containers",
	maxValueSize>>20, maxSystemMemory>>20, maxPoolMemory>>20)

// killForMemory ends a process that needs more memory than it may have, and returns ErrMemoryLimit.
// Its job is abandoned. If the job is Lenient, only the process is killed, with a message.
func (p *Process) killForMemory() error {
	_ = p.Unsupported(ErrMemoryLimit.What)
	if p.ctx.Err() == nil {
		fmt.Fprintf(p.Stderr, "Killed: the simulated shell holds at most %s\n", MemoryLimits)
		p.kill(SIGKILL)
	}
	return ErrMemoryLimit
}

// account is memory that is given back all at once. Only one goroutine may use it at a time.
type account struct{ bytes int64 }

// charge adds bytes to an account, or with a negative number takes them from it. If the system has no room for them,
// it ends the process and returns ErrMemoryLimit.
func (p *Process) charge(a *account, bytes int64) error {
	if !p.system.limits.memory.Take(bytes) {
		return p.killForMemory()
	}
	a.bytes += bytes
	return nil
}

// releaseTo gives back what an account has beyond an earlier balance.
func (p *Process) releaseTo(a *account, balance int64) {
	p.system.limits.memory.Release(a.bytes - balance)
	a.bytes = balance
}

// Allocate charges the process for bytes that it is about to fill, as memory and as work. They are given back when
// it ends or, in a shell, when the statement does. If there is no room, it ends the process and returns ErrMemoryLimit.
func (p *Process) Allocate(bytes int) error {
	if err := p.charge(&p.scratch, int64(bytes)); err != nil {
		return err
	}
	p.work(bytes / bytesPerUnit)
	return p.ctx.Err()
}

// CheckSize checks that the process may make a single value of a size. If it may not, CheckSize ends the process and
// returns ErrMemoryLimit.
func (p *Process) CheckSize(bytes int) error {
	if bytes > maxValueSize {
		return p.killForMemory()
	}
	return nil
}

// splitCost returns the bytes to charge for a text that may be split at each of some separators.
func splitCost(text, separators string) int {
	cost := len(text)
	for _, separator := range separators {
		cost += wordCost * strings.Count(text, string(separator))
	}
	return cost
}

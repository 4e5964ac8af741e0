package runner

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/imagecache"
	"github.com/kubedry/kubedry/internal/twin/sandbox"
)

// Options configures a Runner.
type Options struct {
	// Dir is a private directory, which the caller removes after Close.
	Dir string
	// API is the loopback address at which the twin serves its API to operators.
	API    string
	Images imagecache.Options
}

// Runner runs the programs of one twin. It is safe for concurrent use.
type Runner struct {
	options Options
	// ctx is the lifetime of all programs.
	ctx    context.Context
	cancel context.CancelFunc
	images func() (*imagecache.Cache, error)
	// checkSandbox returns why no sandbox can be made, or nil.
	checkSandbox func() error

	mu       sync.Mutex
	programs map[ID]*program
	locals   map[kube.Ref]*localWorkload
	network  Network
}

// New returns a runner with no programs. They are killed if ctx ends. The caller must call Close.
func New(ctx context.Context, options Options) *Runner {
	r := &Runner{options: options, programs: map[ID]*program{}, locals: map[kube.Ref]*localWorkload{}}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.images = sync.OnceValues(func() (*imagecache.Cache, error) { return imagecache.New(options.Images) })
	r.checkSandbox = sync.OnceValue(func() error { return sandbox.Check(r.ctx) })
	return r
}

// Close returns when all programs are gone. No other call may be under way.
func (r *Runner) Close() {
	r.cancel()
	for _, p := range r.all() {
		r.Stop(StopRequest{ID: p.spec.ID, Kill: true})
	}
}

// Start starts a program, after getting its image if need be. It does not wait for the program to listen.
func (r *Runner) Start(spec Spec) StartResult {
	p, err := r.prepare(spec)
	if err == nil && spec.Program != "" {
		p.place, err = r.localWorkloadOf(spec.Workload).add(p)
	} else if err == nil {
		p.place, err = r.startInSandbox(p)
	}
	if err != nil {
		return StartResult{Problem: err.Error()}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.programs[spec.ID] = p
	p.place.setNetwork(r.network) // it may have changed meanwhile
	return StartResult{Stale: p.isStale}
}

// prepare writes the volumes of a program.
func (r *Runner) prepare(spec Spec) (*program, error) {
	dir, err := os.MkdirTemp(r.options.Dir, "operator-")
	if err != nil {
		return nil, err
	}
	p := &program{spec: spec, dir: dir, ended: make(chan struct{})}
	if err := p.writeVolumes(spec.Volumes); err != nil {
		return nil, fmt.Errorf("writing its volumes: %w", err)
	}
	return p, nil
}

// Stop sends a program SIGTERM, or kills it. It does nothing for one that has been killed.
func (r *Runner) Stop(request StopRequest) {
	p := r.program(request.ID)
	switch {
	case p == nil:
	case request.Kill:
		r.mu.Lock()
		delete(r.programs, request.ID)
		r.mu.Unlock()
		p.end(Exit{})
		p.place.close()
		_ = os.RemoveAll(p.dir) // it goes with Options.Dir at the latest
	default:
		p.place.terminate()
	}
}

// UpdateVolumes replaces the files of a program's projected volumes, as a kubelet does.
func (r *Runner) UpdateVolumes(update VolumeUpdate) error {
	p := r.program(update.ID)
	if p == nil {
		return nil
	}
	return p.writeVolumes(update.Volumes)
}

// SetNetwork says what the programs can reach from now on.
func (r *Runner) SetNetwork(network Network) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.network = network
	for _, p := range r.programs {
		p.place.setNetwork(network)
	}
}

const (
	// busyShare is the part of one CPU above which a program is at work. An idle one uses a hundredth of that.
	busyShare = 0.2
	// blindWatch is how long Poll waits at least for a program whose use of the CPU cannot be seen.
	blindWatch = 25 * time.Millisecond
)

// Poll watches the programs for a time, and returns what they have done since the last call.
func (r *Runner) Poll(watch time.Duration) News {
	programs := r.all()
	before := make([]cpuUse, len(programs))
	for i, p := range programs {
		before[i] = p.place.cpuUse()
		if before[i].unknown && watch > 0 {
			watch = max(watch, blindWatch)
		}
	}
	began := time.Now()
	time.Sleep(watch)
	var news News
	for i, p := range programs {
		now := p.place.cpuUse()
		own := p.takeNews()
		own.Busy = now.running || float64(now.time-before[i].time) > busyShare*float64(time.Since(began))
		news.Busy = news.Busy || own.Busy
		news.Programs = append(news.Programs, own)
	}
	return news
}

func (r *Runner) program(id ID) *program {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.programs[id]
}

func (r *Runner) all() []*program {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.programs))
}

func (r *Runner) currentNetwork() Network {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.network
}

package twin

import (
	"context"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/twin/imagecache"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// RunsOperators reports whether the twin may start the real program of some operator.
// In a rehearsal, Auto does so only through the requests that it adds.
func (c *Config) RunsOperators() bool {
	return len(c.Operators.Requests) > 0 || c.Operators.Auto && c.Lab
}

// ImageOptions returns the options of the cache of operators' images, which is below kubedry's own directory.
func ImageOptions(home string, settings operators.Settings) imagecache.Options {
	return imagecache.Options{Dir: filepath.Join(home, "images"), Offline: settings.Offline, Files: settings.ImageFiles}
}

// machinePorts is held by the twin that runs programs of this machine. Those listen on the machine's own ports, so
// such twins run one after another.
var machinePorts = make(chan struct{}, 1)

// holdMachinePorts waits for the twin's turn if it needs one, and returns the function that ends the turn.
func holdMachinePorts(ctx context.Context, settings operators.Settings) (release func(), err error) {
	if !settings.HasLocalProgram() {
		return func() {}, nil
	}
	select {
	case machinePorts <- struct{}{}:
		return func() { <-machinePorts }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// handleOperators has mux answer the twin's calls about operators. The caller must close the runner afterwards.
func (t *Twin) handleOperators(mux *http.ServeMux) *runner.Runner {
	images := ImageOptions(t.options.Home, t.options.Operators)
	images.OnProgress = t.progress.showPull
	r := runner.New(t.ctx, runner.Options{Dir: t.dir.path, API: t.ports.operators, Images: images})
	StartOperatorRoute.Handle(mux,
		func(_ context.Context, spec runner.Spec, _ func(Progress)) (runner.StartResult, error) {
			defer t.progress.endPull()
			return r.Start(spec), nil
		})
	StopOperatorRoute.Handle(mux, func(_ context.Context, stop runner.StopRequest, _ func(Progress)) (Nothing, error) {
		r.Stop(stop)
		return Nothing{}, nil
	})
	UpdateVolumesRoute.Handle(mux, func(_ context.Context, to runner.VolumeUpdate, _ func(Progress)) (Nothing, error) {
		return Nothing{}, r.UpdateVolumes(to)
	})
	SetNetworkRoute.Handle(mux, func(_ context.Context, network runner.Network, _ func(Progress)) (Nothing, error) {
		r.SetNetwork(network)
		return Nothing{}, nil
	})
	PollOperatorsRoute.Handle(mux, func(_ context.Context, watch time.Duration, _ func(Progress)) (runner.News, error) {
		return r.Poll(watch), nil
	})
	CallOperatorRoute.Handle(mux, func(ctx context.Context, call runner.Call, _ func(Progress)) (runner.Answer, error) {
		return r.Call(ctx, call), nil
	})
	return r
}

// progress passes on the twin's own reports, except while an image is pulled for it.
type progress struct {
	// onTwin and onPull may be nil.
	onTwin, onPull func(Progress)

	mu      sync.Mutex
	pulling bool
}

func (p *progress) showTwin(now Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onTwin != nil && !p.pulling {
		p.onTwin(now)
	}
}

func (p *progress) showPull(now imagecache.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pulling = true
	if p.onPull != nil {
		p.onPull(Progress{Phase: "pulling " + now.Image, Done: now.Done, Total: now.Total})
	}
}

func (p *progress) endPull() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pulling && p.onPull != nil {
		p.onPull(Progress{})
	}
	p.pulling = false
}

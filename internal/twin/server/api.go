package server

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/internal/bridge"
)

// How often the twin looks at the wall clock. A lab spends most of its life idle, and each look costs.
const (
	programTick = 5 * time.Millisecond
	labTick     = 25 * time.Millisecond
)

var errNotLoaded = errors.New("the twin takes this call only after a cluster is loaded and before a lab is opened")

// parentAPI has the handlers of the parent's calls. They run outside the twin's clock.
type parentAPI struct {
	*process
	// cluster is set by the first task. Only tasks may use it.
	cluster *cluster
}

// routes returns the handler of the control socket.
func (p *process) routes() http.Handler {
	api := &parentAPI{process: p}
	mux := http.NewServeMux()
	twin.LoadRoute.Handle(mux, api.load)
	twin.AwaitFailureRoute.Handle(mux, api.awaitFailure)
	for _, job := range p.work.Jobs {
		twin.JobRoute(job.JobName()).Handle(mux,
			func(ctx context.Context, input json.RawMessage, report func(twin.Progress)) (json.RawMessage, error) {
				return api.doJob(ctx, job, input, report)
			})
	}
	if p.work.PrepareLab != nil {
		twin.OpenLabRoute.Handle(mux, api.openLab)
	}
	return mux
}

func (a *parentAPI) load(
	ctx context.Context, request twin.LoadRequest, report func(twin.Progress),
) (twin.Nothing, error) {
	if !a.dir.CompareAndSwap(nil, &request.Dir) {
		return twin.Nothing{}, errors.New("a twin loads one cluster, and this one has been given it")
	}
	if err := a.configure(request); err != nil {
		return twin.Nothing{}, err
	}
	return twin.Nothing{}, a.runOnClock(ctx, report, func(ctx context.Context) error {
		var err error
		a.cluster, err = startCluster(ctx, request.Config, request.Dir, a.process)
		if err != nil {
			a.abort(internalError("the twin could not start: %v", err))
		}
		a.stage.Store(int32(stageLoaded))
		return nil
	})
}

// configure starts all that stands outside the twin's clock, and then the clock.
func (p *process) configure(request twin.LoadRequest) error {
	config := request.Config
	ports, err := inheritPorts(request)
	if err == nil && config.RunsOperators() {
		p.operatorPort, err = inheritListener(twin.OperatorPortFD)
	}
	if err != nil {
		return internalError("the twin could not open its ports: %v", err)
	}
	p.bridge = bridge.New(ports)
	p.lookUpImages = request.LookUpImages
	p.hasProgram = ports.API != nil && !config.Lab
	if config.Lab {
		p.adminToken = ports.Token
		p.drillToken = request.Ports.DrillToken
	}
	configureLogs(config.Verbosity)
	tuneGC()
	if err := startProfile(); err != nil {
		return fmt.Errorf("%s: %w", profileVariable, err)
	}
	go func() { p.fail(watchMemory(p.memoryLimit.Load)) }()
	go func() { p.fail(defaultWatchdog.watch(&p.heartbeat, os.Stderr, p.offerProgress)) }()
	p.configured <- config
	return nil
}

// inheritPorts takes over the listening sockets that the parent has made.
func inheritPorts(request twin.LoadRequest) (bridge.Ports, error) {
	if request.Ports == nil {
		return bridge.Ports{}, nil
	}
	certificate, err := tls.X509KeyPair(request.Ports.Cert, request.Ports.Key)
	if err != nil {
		return bridge.Ports{}, err
	}
	ports := bridge.Ports{Certificate: certificate, Token: request.Ports.Token, Tick: programTick}
	ports.API, err = inheritListener(twin.APIPortFD)
	if err == nil && request.Config.Lab {
		ports.Tick = labTick
		ports.Control, err = inheritListener(twin.ControlPortFD)
	}
	return ports, err
}

func inheritListener(fd uintptr) (net.Listener, error) {
	file := os.NewFile(fd, "port")
	defer file.Close() //nolint:errcheck // the listener has its own duplicate
	return net.FileListener(file)
}

func (a *parentAPI) doJob(
	ctx context.Context, job twin.JobHandler, input json.RawMessage, report func(twin.Progress),
) (json.RawMessage, error) {
	if !a.isAt(stageLoaded) {
		return nil, a.failureOr(errNotLoaded)
	}
	var result json.RawMessage
	err := a.runOnClock(ctx, report, func(ctx context.Context) (err error) {
		result, err = job.DoJSON(ctx, a.cluster, input)
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (a *parentAPI) openLab(ctx context.Context, _ twin.Nothing, report func(twin.Progress)) (twin.Nothing, error) {
	if !a.isAt(stageLoaded) {
		return twin.Nothing{}, a.failureOr(errNotLoaded)
	}
	return twin.Nothing{}, a.runOnClock(ctx, report, func(ctx context.Context) error {
		if err := a.cluster.openLab(ctx, a.work.PrepareLab); err != nil {
			return err
		}
		a.stage.Store(int32(stageLab))
		return nil
	})
}

func (a *parentAPI) awaitFailure(ctx context.Context, _ twin.Nothing, _ func(twin.Progress)) (twin.Nothing, error) {
	select {
	case <-a.failed:
		return twin.Nothing{}, a.failure
	case <-ctx.Done():
		return twin.Nothing{}, ctx.Err()
	}
}

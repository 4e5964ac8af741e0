package server

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/control"
	"github.com/kubedry/kubedry/internal/twin/internal/bridge"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// callParent makes a call to the parent from the twin's clock, which stands still until the answer has come.
// The twin cannot go on without that answer, so a call that fails ends it.
func callParent[Input, Result any](p *process, route control.Route[Input, Result], input Input) Result {
	release := p.heartbeat.hold()
	defer release()
	var result Result
	var err error
	p.bridge.CallOut(func() { result, err = route.Call(context.Background(), p.parent, input, nil) })
	if err != nil {
		p.abort(internalError("the twin's call to its parent failed (%v)", err))
	}
	return result
}

func (p *process) lookUpImage(query registry.Query) registry.Image {
	return callParent(p, twin.LookUpImageRoute, query)
}

// programs implements twin.Programs.
type programs struct {
	process *process
	// virtual is set if the twin's clock is virtual.
	virtual bool
	started atomic.Bool

	// maskMu lets one call to mask values be under way at a time, so that no caller takes a value for masked before it
	// is. The clock stands still during that call, so the lock is never held across a sleep.
	maskMu sync.Mutex
	masked sets.Set[string]
}

func newPrograms(p *process, config twin.Config) *programs {
	return &programs{process: p, virtual: !config.RealTime, masked: sets.New[string]()}
}

func (s *programs) StartProgram(_ context.Context, transport http.RoundTripper) (twin.RunningProgram, error) {
	p := s.process
	if !p.hasProgram {
		return nil, errors.New("the twin was started without a program")
	}
	if s.started.Swap(true) {
		return nil, errors.New("the twin's program has been started already")
	}
	program := &runningProgram{process: p, clock: p.bridge.ServeProgram(transport, s.virtual)}
	p.bridge.Go(func() {
		exit, err := twin.RunProgramRoute.Call(context.Background(), p.parent, twin.Nothing{}, nil)
		if err != nil {
			p.fail(internalError("the twin's call to its parent failed (%v)", err))
			return
		}
		program.exit.Store(&exit)
		p.bridge.Close()
	})
	return program, nil
}

func (s *programs) MaskInProgramOutput(values []string) {
	if !s.process.hasProgram {
		return
	}
	s.maskMu.Lock()
	defer s.maskMu.Unlock()
	var unmasked [][]byte
	for _, value := range values {
		if !s.masked.Has(value) {
			s.masked.Insert(value)
			unmasked = append(unmasked, []byte(value))
		}
	}
	if len(unmasked) > 0 {
		callParent(s.process, twin.MaskValuesRoute, unmasked)
	}
}

// runningProgram implements twin.RunningProgram.
type runningProgram struct {
	process *process
	clock   *bridge.ProgramClock
	exit    atomic.Pointer[twin.ProgramExit]
}

func (r *runningProgram) Activity() twin.ProgramActivity {
	return twin.ProgramActivity(r.clock.Activity())
}

func (r *runningProgram) SetFastForward(on bool)  { r.clock.SetFastForward(on) }
func (r *runningProgram) Exit() *twin.ProgramExit { return r.exit.Load() }
func (r *runningProgram) Stop()                   { callParent(r.process, twin.StopProgramRoute, twin.Nothing{}) }

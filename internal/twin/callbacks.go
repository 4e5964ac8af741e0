package twin

import (
	"context"
	"net/http"

	"github.com/kubedry/kubedry/internal/twin/control"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// maxLookUps is how many images of one twin are looked up at once.
const maxLookUps = 8

// serveCallbacks answers the twin's calls until its process has ended and so have those calls and the operators.
func (t *Twin) serveCallbacks() {
	mux := http.NewServeMux()
	if t.options.LookUp != nil {
		t.handleLookUps(mux)
	}
	if t.options.Program != nil {
		t.handleProgram(mux)
	}
	if t.options.RunsOperators() {
		defer t.handleOperators(mux).Close()
	}
	control.Serve(t.process.callbackSocket, mux)
}

func (t *Twin) handleLookUps(mux *http.ServeMux) {
	slots := make(chan struct{}, maxLookUps)
	LookUpImageRoute.Handle(mux, func(_ context.Context, q registry.Query, _ func(Progress)) (registry.Image, error) {
		slots <- struct{}{}
		defer func() { <-slots }()
		return t.options.LookUp(t.ctx, q), nil
	})
}

func (t *Twin) handleProgram(mux *http.ServeMux) {
	program := t.options.Program
	// The program has a context of its own, and not its call's, so that the twin still learns how it ended.
	ctx, stop := context.WithCancel(t.ctx)
	RunProgramRoute.Handle(mux, func(context.Context, Nothing, func(Progress)) (ProgramExit, error) {
		exit, err := program.Run(ctx, t.ports.api, t.dir.path)
		if err != nil && ctx.Err() == nil {
			t.cancel(err)
		}
		return exit, nil
	})
	StopProgramRoute.Handle(mux, func(context.Context, Nothing, func(Progress)) (Nothing, error) {
		stop()
		return Nothing{}, nil
	})
	MaskValuesRoute.Handle(mux, func(_ context.Context, values [][]byte, _ func(Progress)) (Nothing, error) {
		for _, value := range values {
			program.Hide(string(value))
		}
		return Nothing{}, nil
	})
}

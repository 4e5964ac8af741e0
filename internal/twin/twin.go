package twin

import (
	"context"
	"errors"
	"sync"

	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/twin/control"
)

// Twin is a twin's process, as its parent sees it. Its methods must be called one at a time.
//
// If the twin itself has failed, a method's error is an *InternalError, or says what the machine lacks.
// If the context of Start has ended, the error is that context's cause.
type Twin struct {
	// options has no source, so that a lab's daemon does not hold on to the copy.
	options Options
	// ctx is the twin's lifetime. Ending it kills the process and the program.
	ctx    context.Context
	cancel context.CancelCauseFunc

	dir     *workDir
	ports   *ports
	process *process
	client  control.Client
	// callbacks counts the goroutine that answers the twin's calls.
	callbacks sync.WaitGroup
	progress  progress
	// releaseMachinePorts lets the next twin with programs of this machine start.
	releaseMachinePorts func()

	closeOnce sync.Once
	// exitErr is how the process ended. It is set by Close.
	exitErr error
}

// Start starts a twin, and returns when its nodes take pods. The twin's clock then stands still until it is given a
// job. The twin is killed if ctx ends. The caller must call Close, unless Start fails.
func Start(ctx context.Context, o Options) (*Twin, error) {
	release, err := holdMachinePorts(ctx, o.Operators)
	if err != nil {
		return nil, err
	}
	t, err := launch(ctx, o)
	if err != nil {
		release()
		return nil, err
	}
	t.releaseMachinePorts = release
	request := LoadRequest{Config: o.Config, Dir: t.dir.path, LookUpImages: o.LookUp != nil, Ports: t.ports.credentials}
	t.client, err = control.NewClient(t.process.controlSocket)
	if err == nil {
		_, err = LoadRoute.Call(t.ctx, t.client, request, t.progress.showTwin)
	}
	if err != nil {
		defer t.Close()
		return nil, t.explain(err)
	}
	return t, nil
}

// launch starts a twin's process, and begins to answer its calls.
func launch(ctx context.Context, o Options) (*Twin, error) {
	ports, err := openPorts(o)
	if err != nil {
		return nil, err
	}
	defer ports.close()
	dir, err := newWorkDir()
	if err != nil {
		if diskFull := diskFullError(err.Error()); diskFull != nil {
			return nil, diskFull
		}
		return nil, err
	}
	t := &Twin{options: o, dir: dir, ports: ports, progress: progress{onTwin: o.OnProgress, onPull: o.OnPull}}
	t.options.Source = source.Source{}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.process, err = startProcess(t.ctx, o, dir.path, ports.files[:])
	if err != nil {
		t.cancel(nil)
		dir.remove()
		return nil, err
	}
	t.callbacks.Go(t.serveCallbacks)
	return t, nil
}

// Close ends the twin. When it returns, the process, the programs and the twin's files are gone.
// It may be called more than once.
func (t *Twin) Close() {
	t.closeOnce.Do(func() {
		t.exitErr = t.process.stop()
		t.cancel(errors.New("the twin has ended"))
		t.callbacks.Wait()
		t.dir.remove()
		t.releaseMachinePorts()
	})
}

// explain turns the error of a call into one for the user. Unless it is only a job's own error, it closes the twin,
// since how the process ended and what it printed are a part of the explanation.
func (t *Twin) explain(callErr error) error {
	if t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	answer, answered := errors.AsType[*control.Error](callErr)
	if answered {
		if diskFull := diskFullError(answer.Message); diskFull != nil {
			return diskFull
		}
		if !answer.Internal {
			return errors.New(answer.Message)
		}
	}
	t.Close()
	output := t.process.output.String()
	switch {
	case answered:
		return newInternalError(answer.Message, t.options, output)
	case t.exitErr == nil:
		return newInternalError("the twin gave no answer ("+callErr.Error()+")", t.options, output)
	default:
		return crashError(t.options, t.exitErr, output)
	}
}

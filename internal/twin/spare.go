package twin

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
)

const (
	// coresPerTwin is how many cores a twin keeps busy as it starts.
	coresPerTwin = 2
	// quickCopy is the number of pods up to which a twin starts too soon for a spare to be worth its memory.
	quickCopy = 200
)

// Spare is a twin that starts in the background, for a job that may or may not come.
type Spare struct {
	cancel context.CancelCauseFunc
	memory int64
	// inUse is set once the job has come. Until then the twin's progress is not shown.
	inUse atomic.Bool

	// started is closed once twin or err is set.
	started chan struct{}
	twin    *Twin
	err     error
}

// StartSpare starts a spare if the machine has cores and memory for it beside another twin of its size, and if it
// would save time. Otherwise it returns nil. The caller must close the spare.
func StartSpare(ctx context.Context, o Options) *Spare {
	pods := o.copiedPods()
	hasCores := runtime.GOMAXPROCS(0) >= 2*coresPerTwin
	// Operators' programs and upstream's logs are not to be started twice for nothing.
	if !hasCores || pods <= quickCopy || o.RunsOperators() || o.Verbosity > 0 {
		return nil
	}
	s := &Spare{memory: memoryFor(pods), started: make(chan struct{})}
	if !freeMemory().TryAcquire(2 * s.memory) {
		return nil
	}
	freeMemory().Release(s.memory) // that is for the other twin

	if show := o.OnProgress; show != nil {
		o.OnProgress = func(now Progress) {
			if s.inUse.Load() {
				show(now)
			}
		}
	}
	ctx, s.cancel = context.WithCancelCause(ctx)
	go func() {
		defer close(s.started)
		s.twin, s.err = Start(ctx, o)
	}()
	return s
}

// RunInSpare waits until a spare has started, and has it do the job.
func (j Job[Input, Result]) RunInSpare(s *Spare, input Input) (Result, error) {
	s.inUse.Store(true)
	<-s.started
	if s.err != nil {
		return *new(Result), s.err
	}
	return j.RunIn(s.twin, input)
}

// Close ends the spare, even if it is still starting. It must be called only once.
func (s *Spare) Close() {
	s.cancel(errors.New("the twin is not needed"))
	<-s.started
	if s.twin != nil {
		s.twin.Close()
	}
	freeMemory().Release(s.memory)
}

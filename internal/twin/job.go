package twin

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/kubedry/kubedry/internal/twin/control"
)

// Job is a kind of work that is done inside a twin's process, such as a rehearsal. The parent asks for it with Run,
// and the twin knows it if it was given to server.Main. Its input and its result cross between the processes as JSON.
type Job[Input, Result any] struct {
	// Name tells the job from the program's other jobs. It is a part of a URL's path.
	Name string
	// Do runs in the twin's process, on the twin's clock. Its error reaches the parent as text.
	Do func(ctx context.Context, cluster Cluster, input Input) (Result, error)
}

// Run starts a twin, has it do a job, and returns the result. When Run returns, for whatever reason, the twin's
// process and its files are gone. Its errors are those of Twin's methods.
// It first waits until the other twins of this process leave enough memory for the copy.
func Run[Input, Result any](ctx context.Context, o Options, job Job[Input, Result], input Input) (Result, error) {
	memory := memoryFor(o.copiedPods())
	if freeMemory().Acquire(ctx, memory) != nil {
		return *new(Result), context.Cause(ctx)
	}
	defer freeMemory().Release(memory)
	t, err := Start(ctx, o)
	if err != nil {
		return *new(Result), err
	}
	defer t.Close()
	return job.RunIn(t, input)
}

// RunIn has a twin that is running do the job. The twin can take another job afterwards, even if this one has
// returned an error of its own.
func (j Job[Input, Result]) RunIn(t *Twin, input Input) (Result, error) {
	route := control.Route[Input, Result](JobRoute(j.Name))
	result, err := route.Call(t.ctx, t.client, input, t.progress.showTwin)
	if err != nil {
		return result, t.explain(err)
	}
	return result, nil
}

// JobHandler is a Job of any input and result, as the twin's process serves it.
type JobHandler interface {
	// JobName returns the job's Name.
	JobName() string
	// DoJSON decodes the input, does the job, and encodes its result.
	DoJSON(ctx context.Context, cluster Cluster, input json.RawMessage) (json.RawMessage, error)
}

// JobName implements JobHandler.
func (j Job[Input, Result]) JobName() string { return j.Name }

// DoJSON implements JobHandler.
func (j Job[Input, Result]) DoJSON(
	ctx context.Context, cluster Cluster, encoded json.RawMessage,
) (json.RawMessage, error) {
	var input Input
	if err := json.Unmarshal(encoded, &input); err != nil {
		return nil, fmt.Errorf("reading the input of the job %q: %w", j.Name, err)
	}
	result, err := j.Do(ctx, cluster, input)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

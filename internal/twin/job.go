package twin

import (
	"context"
	"encoding/json"
	"fmt"
)

// Job is a kind of work that is done inside a twin's process, such as a rehearsal. The parent asks for it with Run,
// and the twin knows it if it was given to server.Main. Its input and its result cross between the processes as JSON.
type Job[Input, Result any] struct {
	// Name tells the job from the program's other jobs. It is a part of a URL's path.
	Name string
	// Do runs in the twin's process, on the twin's clock. Its error reaches the parent as text.
	Do func(ctx context.Context, cluster Cluster, input Input) (Result, error)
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

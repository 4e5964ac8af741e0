package twin

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/kubedry/kubedry/internal/doorway"
)

// switchboard answers a child's calls, each in a goroutine of its own.
type switchboard struct {
	Options
	entrance *doorway.Entrance
	dir      string
	// fail ends the twin with a cause.
	fail  context.CancelCauseFunc
	calls sync.WaitGroup

	mu    sync.Mutex
	child *json.Encoder
}

func (s *switchboard) answer(ctx context.Context, call Call) {
	s.calls.Go(func() {
		reply := Reply{Line: call.Line}
		if call.Question != nil {
			reply.Image = s.LookUp(ctx, *call.Question)
		} else {
			exit, err := s.Program.Run(ctx, s.entrance, s.dir)
			if err != nil {
				s.fail(err)
			}
			reply.Exit = &exit
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = s.child.Encode(reply) // if this fails the child has died, and reading its answer says so
	})
}

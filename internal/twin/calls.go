package twin

import (
	"context"
	"encoding/json"
	"sync"
)

// switchboard answers a child's calls, each in a goroutine of its own.
type switchboard struct {
	Options
	dir string
	// fail ends the twin with a cause.
	fail        context.CancelCauseFunc
	stopProgram context.CancelFunc
	calls       sync.WaitGroup

	mu    sync.Mutex
	child *json.Encoder
}

func (s *switchboard) answer(ctx context.Context, call Call) {
	switch {
	case call.Question != nil:
		s.calls.Go(func() { s.reply(Reply{Line: call.Line, Image: s.LookUp(ctx, *call.Question)}) })
	case call.Start:
		ctx, s.stopProgram = context.WithCancel(ctx)
		s.calls.Go(func() {
			exit, err := s.Program.Run(ctx, Endpoint{URL: s.Entrance.URLs[0], CA: s.Entrance.Cert, Token: s.Entrance.Token}, s.dir)
			if err != nil && ctx.Err() == nil {
				s.fail(err)
			}
			s.reply(Reply{Exit: &exit})
		})
	case call.Hide != nil:
		for _, value := range call.Hide {
			s.Program.Hide(string(value))
		}
		s.reply(Reply{Hidden: true})
	case call.Open:
		s.OnOpen()
	case call.Stop:
		s.stopProgram()
	}
}

func (s *switchboard) reply(reply Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.child.Encode(reply) // if this fails the child has died, and reading its answer says so
}

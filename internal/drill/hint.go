package drill

import (
	"context"
	"slices"

	"github.com/kubedry/kubedry/internal/change/fault"
)

// Hint gives the next hint for a fault that is not yet fixed. If there is none, it costs nothing.
func (r Runner) Hint(ctx context.Context) (View, error) {
	return r.withStartedDrill(ctx, func(s *session) (View, error) {
		hint, err := s.nextHint(ctx)
		if err != nil {
			return View{}, err
		}
		if hint == nil {
			view, err := s.runningView()
			view.Note = "There is no further hint for what is still wrong. kubedry drill check says more."
			return view, err
		}
		s.Hints = append(s.Hints, *hint)
		if err := s.save(ctx); err != nil {
			return View{}, err
		}
		view, err := s.runningView()
		view.Hint = hint
		return view, err
	})
}

// nextHint returns nil if every fault is fixed or has no hint left.
// It starts with the fault that was injected last, which stands in the way of fixing the others.
func (s *session) nextHint(ctx context.Context) (*fault.Hint, error) {
	for _, in := range slices.Backward(s.Faults) {
		texts, err := in.Texts()
		if err != nil {
			return nil, err
		}
		next := slices.IndexFunc(texts.Hints, func(h fault.Hint) bool { return !slices.Contains(s.Hints, h) })
		if next < 0 {
			continue
		}
		failures := s.faults.Check(ctx, in, in.Fault.Checks)
		if err := ctx.Err(); err != nil {
			return nil, err // the learner does not pay for a hint that is never shown
		}
		if len(failures) > 0 {
			return &texts.Hints[next], nil
		}
	}
	return nil, nil
}

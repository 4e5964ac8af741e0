package drill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change/fault"
)

// Status shows the drill again.
func (c Runner) Status(ctx context.Context) (View, error) {
	return c.playing(ctx, func(s *session) (View, error) { return s.view(Running) })
}

// Hint gives the next row for a fault that is not yet mended. With none left, it costs nothing.
func (c Runner) Hint(ctx context.Context) (View, error) {
	return c.playing(ctx, func(s *session) (View, error) {
		// The last to be injected is in the way of the others.
		for _, in := range slices.Backward(s.Faults) {
			story, err := in.Texts()
			if err != nil {
				return View{}, err
			}
			next := slices.IndexFunc(story.Hints, func(h fault.Hint) bool { return !slices.Contains(s.Hints, h) })
			if next >= 0 && len(s.cluster.Check(ctx, in, in.Fault.Checks)) > 0 {
				s.Hints = append(s.Hints, story.Hints[next])
				v, err := s.view(Running)
				v.Hint = &story.Hints[next]
				return v, cmp.Or(err, ctx.Err(), s.save(ctx))
			}
		}
		v, err := s.view(Running)
		v.Note = "There is no further hint for what is still wrong. kubedry drill check says what that is."
		return v, err
	})
}

// CheckOptions is a learner's claim to have mended the cluster.
type CheckOptions struct {
	// Causes has the names of the faults that the learner holds to be the root causes.
	Causes    []string
	Catalogue fault.Catalogue
	// Wait is how long the cluster gets to recover. If nil, a lab gets what its faults may need.
	Wait *time.Duration
}

// realWait is that for a real cluster, where it is the learner's own time.
const realWait = 20 * time.Second

// Check tests the cluster's behaviour. If all is well the drill ends with its score, and a real cluster is cleaned up.
func (c Runner) Check(ctx context.Context, a CheckOptions) (View, error) {
	return c.playing(ctx, func(s *session) (View, error) {
		for _, name := range a.Causes {
			// The drill's own may have come from a file that was given only to its start.
			if _, err := a.Catalogue.Named(name); err != nil && !slices.ContainsFunc(s.Faults, func(in *fault.Injection) bool { return in.Fault.Name == name }) {
				return View{}, fmt.Errorf("--cause: %w", err)
			}
		}
		took, patience := time.Since(s.Started), s.recovery()
		if s.Context != "" {
			patience = realWait
		}
		c.Announce("checking")
		failing := s.await(ctx, ptr.Deref(a.Wait, patience))
		if s.Checks++; len(failing) > 0 {
			v, err := s.view(Running)
			v.Failing = failing
			return v, cmp.Or(err, ctx.Err(), s.save(ctx))
		}
		v, err := s.conclude(Passed, took, a.Causes)
		if err != nil {
			return v, err
		}
		if s.Context != "" {
			c.Announce("cleaning up")
			v.Failing, err = s.putBack(ctx)
		} else {
			err = s.forget(ctx)
		}
		if err != nil {
			return v, fmt.Errorf("all is mended, but the drill could not be cleaned up, so check again: %w", err)
		}
		return v, c.record(v)
	})
}

// Restore gives up: it puts back what the faults replaced, and waits for the recovery. Until all is back, it can be run again.
func (c Runner) Restore(ctx context.Context) (View, error) {
	return c.with(ctx, func(s *session) (View, error) {
		var took time.Duration
		if !s.Started.IsZero() {
			took = time.Since(s.Started)
		}
		c.Announce("restoring")
		failing, err := s.putBack(ctx)
		if err != nil {
			return View{}, fmt.Errorf("not all is restored, so run this again: %w", err)
		}
		v, err := s.conclude(GivenUp, took, nil)
		if v.Failing = failing; err != nil || s.Started.IsZero() {
			return v, err
		}
		return v, c.record(v)
	})
}

func (s *session) recovery() time.Duration {
	patience := time.Duration(0)
	for _, in := range s.Faults {
		patience = max(patience, in.Fault.Recovery())
	}
	return patience
}

// await returns what still fails once the cluster has had that long. A fault's own failures speak for the application's.
func (s *session) await(ctx context.Context, patience time.Duration) (failing []string) {
	var failures fault.Failures
	_ = s.cluster.Retry(ctx, patience, func() error { // failures has the outcome
		failures = nil
		for _, in := range s.Faults {
			failures = append(failures, s.cluster.Check(ctx, in, in.Fault.Checks)...)
		}
		if len(failures) == 0 {
			failures = s.cluster.Check(ctx, s.Application, s.Application.Fault.Checks)
		}
		return failures.Err()
	})
	for _, f := range failures {
		if !slices.Contains(failing, f.Error()) {
			failing = append(failing, f.Error())
		}
	}
	return failing
}

// putBack ends the drill with the cluster as it was, and returns what fails in spite of that.
func (s *session) putBack(ctx context.Context) (failing []string, err error) {
	if err := s.cluster.Restore(ctx, s.Faults...); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.Faults, func(in *fault.Injection) bool { return len(in.Backups) > 0 }) {
		// The learner may have changed the application, and the API may not be back yet.
		if err := s.cluster.Retry(ctx, s.recovery()+crashBackOff, func() error { return s.install(ctx) }); err != nil {
			return nil, err
		}
		failing = s.await(ctx, s.recovery()+health.Recovery())
		err = cmp.Or(ctx.Err(), s.tidy(ctx))
	}
	if err == nil && s.Context != "" {
		err = cmp.Or(s.removeHelpers(ctx), s.uninstall(ctx))
	}
	if err != nil {
		return nil, err
	}
	return failing, s.forget(ctx)
}

// crashBackOff is the longest that a kubelet waits to start a container again.
const crashBackOff = 5 * time.Minute

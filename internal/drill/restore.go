package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/change/fault"
)

// Restore gives up: it puts back what the faults replaced, and waits for the cluster to recover.
// If it returns an error the drill goes on, and Restore can be run again.
func (r Runner) Restore(ctx context.Context) (View, error) {
	return r.withDrill(ctx, func(s *session) (View, error) {
		var took time.Duration
		if !s.Started.IsZero() {
			took = time.Since(s.Started)
		}
		view, viewErr := s.finalView(ending{phase: GivenUp, took: took})
		r.OnProgress("restoring")
		failing, err := s.cleanUp(ctx)
		if err != nil {
			return View{}, fmt.Errorf("not all is restored, so run this again: %w", err)
		}
		view.Failing = failing
		if viewErr != nil || s.Started.IsZero() { // a drill that never began has no result
			return view, viewErr
		}
		return view, s.recordEnd(view)
	})
}

// cleanUp ends the drill with the cluster as it was before. It returns the checks that fail in spite of that.
// A lab keeps the application, and a real cluster does not.
func (s *session) cleanUp(ctx context.Context) (failing []string, err error) {
	if err := s.faults.Restore(ctx, s.Faults...); err != nil {
		return nil, err
	}
	wasBroken := slices.ContainsFunc(s.Faults, func(in *fault.Injection) bool { return len(in.Backups) > 0 })
	if wasBroken {
		failing, err = s.resetApplication(ctx)
		if err != nil {
			return nil, err
		}
	}
	if s.onRealCluster() {
		if err := errors.Join(s.deleteHelperPods(ctx), s.uninstall(ctx)); err != nil {
			return nil, err
		}
	}
	return failing, s.forget(ctx)
}

// maxCrashBackOff is the longest that a kubelet waits to restart a container. See MaxContainerBackOff in
// k8s.io/kubernetes/pkg/kubelet/apis/config/v1beta1/defaults.go.
const maxCrashBackOff = 5 * time.Minute

// resetApplication undoes what the learner did to the application, and returns the checks that still fail.
func (s *session) resetApplication(ctx context.Context) ([]string, error) {
	// The API server may not be back yet.
	if err := s.faults.Retry(ctx, s.recovery()+maxCrashBackOff, func() error { return s.install(ctx) }); err != nil {
		return nil, err
	}
	failing := s.await(ctx, s.recovery()+applicationHealth.Recovery(), s.checkFaults, s.checkApplication)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return failing, s.deleteFailedPods(ctx)
}

package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// CheckOptions is what a learner gives to Check.
type CheckOptions struct {
	// Causes has the names of the faults that the learner believes to be the root causes.
	Causes []string
	// Catalogue has the faults that Causes may name.
	Catalogue fault.Catalogue
	// Wait is how long the cluster gets to recover. If it is nil, a lab gets as long as its faults may need.
	Wait *time.Duration
}

// realClusterWait is the default of CheckOptions.Wait on a real cluster, where the learner really waits that long.
const realClusterWait = 20 * time.Second

// Check tests whether the cluster works. If it does, the drill ends with a score, and a real cluster is cleaned up.
// If it does not, the drill goes on, and the view's Failing says what is wrong.
func (r Runner) Check(ctx context.Context, options CheckOptions) (View, error) {
	return r.withStartedDrill(ctx, func(s *session) (View, error) {
		if err := s.validateCauses(options); err != nil {
			return View{}, err
		}
		took := time.Since(s.Started)
		r.OnProgress("checking")
		failing := s.checkAll(ctx, options.Wait)
		if err := ctx.Err(); err != nil {
			return View{}, err
		}
		s.Checks++
		if len(failing) == 0 {
			return s.pass(ctx, took, options.Causes)
		}
		if err := s.save(ctx); err != nil {
			return View{}, err
		}
		view, err := s.runningView()
		view.Failing = failing
		return view, err
	})
}

// validateCauses refuses a name that no fault has, so that a typo costs no points.
func (s *session) validateCauses(options CheckOptions) error {
	for _, name := range options.Causes {
		// The drill's own fault may have come from a file that was given only to its start.
		if slices.Contains(s.faultNames(), name) {
			continue
		}
		if _, err := options.Catalogue.Named(name); err != nil {
			return fmt.Errorf("--cause: %w", err)
		}
	}
	return nil
}

// pass ends a drill whose checks all pass.
func (s *session) pass(ctx context.Context, took time.Duration, causes []string) (View, error) {
	lastingHarm, err := s.lastingHarm(ctx)
	if err != nil {
		return View{}, err
	}
	view, err := s.finalView(ending{phase: Passed, took: took, causes: causes, lastingHarm: lastingHarm})
	if err != nil {
		return view, err
	}
	if s.onRealCluster() {
		s.runner.OnProgress("cleaning up")
		view.Failing, err = s.cleanUp(ctx)
	} else {
		err = s.forget(ctx)
	}
	if err != nil {
		return view, fmt.Errorf("the cluster is fixed, but the drill could not be cleaned up, so check again: %w", err)
	}
	return view, s.recordEnd(view)
}

// recovery returns how long the symptoms of the drill's faults may last after a fix.
func (s *session) recovery() time.Duration {
	var longest time.Duration
	for _, in := range s.Faults {
		longest = max(longest, in.Fault.Recovery())
	}
	return longest
}

// maxCreationBackOff is the longest that a controller waits before it tries again to create a pod. See
// DefaultTypedControllerRateLimiter in k8s.io/client-go/util/workqueue/default_rate_limiters.go.
const maxCreationBackOff = 1000 * time.Second

// awaitRecovery returns what is still wrong once the cluster has had its time. wait is as in CheckOptions.
func (s *session) awaitRecovery(ctx context.Context, wait *time.Duration) []string {
	stages := []stage{s.checkFaults, s.checkApplication, s.checkWholeCluster}
	if wait != nil || s.onRealCluster() {
		return s.await(ctx, ptr.Deref(wait, realClusterWait), stages...)
	}
	if failing := s.await(ctx, s.recovery(), s.checkFaults); len(failing) > 0 {
		return failing
	}
	// The faults are fixed, but a controller whose pods they had refused may not have noticed.
	return s.await(ctx, maxCreationBackOff, stages[1:]...)
}

// checkAll returns a sentence for each thing that is wrong.
// It replaces pods only once all else is well. Then it looks again, since some damage takes a while to show.
func (s *session) checkAll(ctx context.Context, wait *time.Duration) []string {
	if failing := s.awaitRecovery(ctx, wait); len(failing) > 0 {
		return failing
	}
	if failures := s.faults.TryNextPods(ctx, s.applicationWorkloads()); len(failures) > 0 {
		return sentencesOf(failures)
	}
	return s.await(ctx, applicationHealth.Recovery(), s.checkApplication, s.checkWholeCluster)
}

// stage is a group of checks. It returns a sentence for each thing that is wrong.
type stage func(context.Context) []string

// await waits up to timeout for all stages to pass, and returns what the first that does not pass has found.
// A later stage would mostly repeat that.
func (s *session) await(ctx context.Context, timeout time.Duration, stages ...stage) []string {
	var failing []string
	_ = s.faults.Retry(ctx, timeout, func() error { // failing has the outcome
		for _, check := range stages {
			failing = check(ctx)
			if len(failing) > 0 {
				return errors.New(failing[0])
			}
		}
		return nil
	})
	return textfmt.Distinct(failing)
}

func sentencesOf(failures fault.Failures) []string {
	return textfmt.Each(failures, fault.Failure.Error)
}

// checkFaults tells only the symptom of a fault that the learner has not found, since its checks name the culprit.
func (s *session) checkFaults(ctx context.Context) []string {
	var failing []string
	for _, in := range s.Faults {
		failures := s.faults.Check(ctx, in, in.Fault.Checks)
		texts, err := in.Texts()
		if err == nil && s.faults.IsUntouched(ctx, in, failures) {
			failing = append(failing, texts.Symptom)
		} else {
			failing = append(failing, sentencesOf(failures)...)
		}
	}
	return failing
}

func (s *session) checkApplication(ctx context.Context) []string {
	return sentencesOf(s.faults.Check(ctx, s.Application, s.Application.Fault.Checks))
}

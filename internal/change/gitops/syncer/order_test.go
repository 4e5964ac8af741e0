package syncer

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
)

func appNamed(name string) kube.Ref { return gitops.KindKustomization.Named("flux", name) }

// runApps runs some apps side by side on a virtual clock, and returns how each has ended.
func runApps(t *testing.T, define func(*run) map[string]func() error) map[string]error {
	t.Helper()
	outcomes := map[string]error{}
	synctest.Test(t, func(*testing.T) {
		r := &run{merge: &merge{}, turns: newTurns()}
		apps := define(r)
		var all sync.WaitGroup
		for name, work := range apps {
			r.turns.begin()
			all.Go(func() { r.turns.end(appNamed(name), work()) })
		}
		all.Wait()
		for name := range apps {
			_, outcomes[name] = r.turns.outcome(appNamed(name))
		}
	})
	return outcomes
}

func TestAFailureHoldsUpAllThatDependOnIt(t *testing.T) {
	refused, tries := errors.New("refused"), 0
	outcomes := runApps(t, func(r *run) map[string]func() error {
		ctx := context.Background()
		return map[string]func() error{
			"first":  func() error { return r.retry(ctx, func() error { tries++; return refused }) },
			"second": func() error { return r.awaitApps(ctx, []kube.Ref{appNamed("first")}) },
			"third":  func() error { return r.awaitApps(ctx, []kube.Ref{appNamed("second")}) },
		}
	})
	if !errors.Is(outcomes["first"], refused) || tries != len(retryDelays)+1 {
		t.Errorf("the first has ended with %v after %d tries", outcomes["first"], tries)
	}
	for _, name := range []string{"second", "third"} {
		if held, is := errors.AsType[*heldUpError](outcomes[name]); !is || held.by != appNamed("first") {
			t.Errorf("the %s has ended with %v", name, outcomes[name])
		}
	}
}

func TestAnAppIsTriedAgainAfterASlowOne(t *testing.T) {
	outcomes := runApps(t, func(r *run) map[string]func() error {
		return map[string]func() error{
			"kinds": func() error { return change.Sleep(context.Background(), time.Hour) },
			"objects": func() error {
				return r.retry(context.Background(), func() error {
					if hasEnded, _ := r.turns.outcome(appNamed("kinds")); !hasEnded {
						return errors.New("no such kind")
					}
					return nil
				})
			},
		}
	})
	if outcomes["objects"] != nil {
		t.Error(outcomes["objects"])
	}
}

func TestACircleEnds(t *testing.T) {
	outcomes := runApps(t, func(r *run) map[string]func() error {
		return map[string]func() error{
			"a": func() error { return r.awaitApps(context.Background(), []kube.Ref{appNamed("b")}) },
			"b": func() error { return r.awaitApps(context.Background(), []kube.Ref{appNamed("a")}) },
		}
	})
	if outcomes["a"] == nil || outcomes["b"] == nil {
		t.Errorf("got %v", outcomes)
	}
}

package rehearse

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/twin"
)

// Save returns the cluster that o's source becomes in a twin: settled, and after that played for a time.
func Save(ctx context.Context, o twin.Options, after time.Duration) (*snapshot.Snapshot, error) {
	o.Saved = true
	outcome, err := twin.Run(ctx, o, Job, Plan{Save: true, Horizon: after})
	if err != nil {
		return nil, err
	}
	saved := outcome.Saved
	if copied := o.Source.Copy; copied != nil {
		saved.Context, saved.Server, saved.Namespace, saved.Kubelets = copied.Context, copied.Server, copied.Namespace, copied.Kubelets
		saved.HelmReleases = copied.HelmReleases
	}
	return saved, nil
}

func (s *stage) save(ctx context.Context, after time.Duration) (*snapshot.Snapshot, error) {
	s.SetPhase("playing")
	scene := s.aside(stall)
	scene.quiet, scene.patience.Limit = after, scene.before.At.Add(after)
	if played := s.play(ctx, scene); played.Limits.Pods > 0 {
		return nil, fmt.Errorf("the cluster needs more than kubedry's limit of %d pods to be played that far; --max-pods raises that", played.Limits.Pods)
	}
	saved, err := live.Read(ctx, s.Config(), live.Options{HelmReleases: true})
	if err != nil {
		return nil, err
	}
	// What stands in for an unread kind is no better known than before.
	saved.Gaps = append(saved.Gaps, slices.DeleteFunc(slices.Clone(s.Gaps()), func(g snapshot.Gap) bool { return g.Cause == snapshot.NoneInDump })...)
	return saved, nil
}

package rehearse

import (
	"context"
	"fmt"
	"time"

	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin"
)

// playAndSave lets a twin settle, plays it for a time, and returns a snapshot of it.
func playAndSave(ctx context.Context, cluster twin.Cluster, played time.Duration) (Saved, error) {
	t, err := settle(ctx, cluster)
	if err != nil {
		return Saved{}, err
	}
	t.SetPhase("playing")
	period := t.shortPeriod(ctx, stallTimeout)
	period.minQuiet = played
	period.patience.Limit = period.before.At.Add(played)
	if limit := t.watch(ctx, period, noChange{}).Limits.Pods; limit > 0 {
		return Saved{}, fmt.Errorf("the cluster needs more than kubedry's limit of %d pods to be played that far; "+
			"--max-pods raises that", limit)
	}
	saved, err := live.Read(ctx, t.Config(), live.Options{HelmReleases: true})
	if err != nil {
		return Saved{}, err
	}
	// What the twin made up for an unread kind is no better known than before.
	unread := kube.Filter(t.Gaps(), func(gap snapshot.Gap) bool { return gap.Cause != snapshot.NoneInDump })
	saved.Gaps = append(saved.Gaps, unread...)
	return Saved{Snapshot: saved, GivenUp: t.operatorsGivenUp()}, nil
}

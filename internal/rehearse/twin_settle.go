package rehearse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// catchUp is how long controllers get to take a copy in: a round of metrics and one of autoscaling.
// Whatever was under way in the source still is when the change is made.
const catchUp = 20 * time.Second

var errPodLimit = errors.New("it needs more pods than kubedry's limit")

// observedTwin is a twin whose objects are being watched.
type observedTwin struct {
	twin.Cluster
	client   kubernetes.Interface
	observer *observe.Observer
	// operatorWrites is nil unless a change is going to be made.
	operatorWrites *change.OperatorWrites
	secrets        secretValues
	// calledWebhooks has the Services of the webhooks that have been called since the change began.
	calledWebhooks []kube.Ref
	// foundAtTimeout has the errors that showed when a wait of the change timed out.
	foundAtTimeout []report.Finding
}

// Settle applies the source's manifests and lets the cluster come to rest. It returns the observer that watched that.
func Settle(ctx context.Context, cluster twin.Cluster) (*observe.Observer, error) {
	t, err := settle(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return t.observer, nil
}

// settleForChange is settle, and also records what operators write from the start.
func settleForChange(ctx context.Context, cluster twin.Cluster) (*observedTwin, error) {
	writes, err := change.NewOperatorWrites(cluster.Config())
	if err != nil {
		return nil, err
	}
	cluster.InterceptOperators(writes.Intercept)
	t, err := settle(ctx, cluster)
	if err != nil {
		return nil, err
	}
	t.operatorWrites = writes
	return t, nil
}

func settle(ctx context.Context, cluster twin.Cluster) (*observedTwin, error) {
	client, err := kubernetes.NewForConfig(cluster.Config())
	if err != nil {
		return nil, err
	}
	t := &observedTwin{Cluster: cluster, client: client}
	t.observer, err = observe.Start(ctx, cluster.Config(), cluster.Informers())
	if err != nil {
		return nil, err
	}
	t.observer.SetLeftOut(cluster.LeftOut())
	return t, t.loadSource(ctx)
}

// setUp makes a change that is a part of the source, and lets the cluster come to rest. The change may be nil.
func (t *observedTwin) setUp(ctx context.Context, setup change.Change) error {
	t.SetPhase("installing the base")
	var active activeChange = noChange{}
	period := t.shortPeriod(ctx, progress.RetryWindow)
	if setup != nil {
		run, err := setup.Start(ctx)
		if err != nil {
			return err
		}
		defer run.Abandon()
		active = run
		period.patience.LookAhead = period.before.At.Add(defaultHorizon)
	}
	if limit := t.watch(ctx, period, active).Limits.Pods; limit > 0 {
		return fmt.Errorf("the base cannot be installed: %w of %d; --max-pods raises that", errPodLimit, limit)
	}
	if active.Poll().Waiting {
		return errors.New("the base is not installed after an hour of cluster time; plan against a snapshot instead")
	}
	return nil
}

// loadSource applies the source's manifests, stage by stage, and lets the cluster come to rest after each.
func (t *observedTwin) loadSource(ctx context.Context) error {
	src := t.Source()
	t.SetPhase("loading " + src.Name)
	if src.Copy != nil {
		time.Sleep(catchUp)
	}
	// Without the source's pods, the controllers must first make their own.
	gap, podsUnread := t.Gaps().ForKind(kube.KindPod, "")
	// What operators do to the copy is not the change's doing, so that must be over too.
	if src.Copy == nil || podsUnread && len(gap.ReadIn) == 0 || len(t.OperatorActivities()) > 0 {
		period := t.shortPeriod(ctx, progress.RetryWindow)
		period.turns.forgetStart()
		t.watch(ctx, period, noChange{})
	}
	onto := "the built-in cluster"
	if src.Copy != nil {
		onto = "its own nodes"
	}
	// An object may need one that comes later in the files. It may also need an operator to be up, and then a kind
	// that this operator defines for another object.
	tries, namespaces := 2, t.OperatorSettings().Namespaces()
	if len(namespaces) > 0 {
		tries++
	}
	for _, files := range src.Stages(namespaces...) {
		err := t.apply(ctx, files)
		for try := 1; try < tries && err != nil && !errors.Is(err, errPodLimit); try++ {
			err = t.apply(ctx, files)
		}
		if err != nil {
			if givenUp := t.operatorsGivenUp(); givenUp != "" {
				err = fmt.Errorf("%w\n%s", err, givenUp)
			}
			return fmt.Errorf("--against %s cannot be applied to %s:\n%w", src.Name, onto, err)
		}
	}
	return nil
}

package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	kubectlutil "k8s.io/kubectl/pkg/util"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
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
	return t, t.loadSource(ctx)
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

// apply applies files and lets the cluster settle.
func (t *observedTwin) apply(ctx context.Context, files []manifest.File) error {
	invocations, err := applyInvocations(files)
	if err != nil {
		return err
	}
	period := t.shortPeriod(ctx, progress.RetryWindow)
	var failures []error
	for _, invocation := range invocations {
		run, err := kubectl.Start(invocation, t.Config(), t.Dir())
		if err != nil {
			return err
		}
		<-run.Done()
		if failure := run.Record().Failure; failure != "" {
			failures = append(failures, errors.New(failure))
		}
	}
	period.patience.LookAhead = time.Now().Add(time.Minute)
	if limit := t.watch(ctx, period, noChange{}).Limits.Pods; limit > 0 {
		return fmt.Errorf("%w of %d; --max-pods raises that", errPodLimit, limit)
	}
	return errors.Join(failures...)
}

// applyInvocations applies objects on the client's side, since a later kubectl apply needs their
// last-applied annotation to remove fields. An object that is too large for that annotation goes
// by server-side apply, as it must have done in a real cluster.
func applyInvocations(files []manifest.File) ([]kubectl.Invocation, error) {
	var small, large []manifest.File
	for _, file := range files {
		smallPart, largePart := file, file
		smallPart.Objects, largePart.Objects = nil, nil
		for _, object := range file.Objects {
			if fitsLastApplied(object) {
				smallPart.Objects = append(smallPart.Objects, object)
			} else {
				largePart.Objects = append(largePart.Objects, object)
			}
		}
		if len(smallPart.Objects) > 0 {
			small = append(small, smallPart)
		}
		if len(largePart.Objects) > 0 {
			large = append(large, largePart)
		}
	}
	var invocations []kubectl.Invocation
	add := func(files []manifest.File, flags ...kubectl.Flag) error {
		if len(files) == 0 {
			return nil
		}
		invocation, err := kubectl.Apply(files)
		invocation.Flags = append(invocation.Flags, flags...)
		invocations = append(invocations, invocation)
		return err
	}
	serverSide := []kubectl.Flag{{Name: "server-side", Value: "true"}, {Name: "force-conflicts", Value: "true"}}
	if err := add(large, serverSide...); err != nil {
		return nil, err
	}
	err := add(small)
	return invocations, err
}

// fitsLastApplied reports whether the API server takes an object with the annotation that kubectl apply gives it.
func fitsLastApplied(object *unstructured.Unstructured) bool {
	annotated := object.DeepCopy()
	annotated.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)) // kubectl fills it in
	if err := kubectlutil.CreateApplyAnnotation(annotated, unstructured.UnstructuredJSONScheme); err != nil {
		return true // kubectl has the better message
	}
	return validation.ValidateAnnotationsSize(annotated.GetAnnotations()) == nil
}

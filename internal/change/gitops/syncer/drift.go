package syncer

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// maxDriftNotes is how many objects get a note of their own. Those of the apps that the merge alters come first.
const maxDriftNotes = 10

// noteDrift notes the objects of some apps that the source does not have as the base does.
func (c *merge) noteDrift(ctx context.Context, apps gitops.Apps) {
	altered := kube.Filter(apps, func(app *gitops.App) bool { return c.Alters(app.Ref) })
	others := kube.Filter(apps, func(app *gitops.App) bool { return !c.Alters(app.Ref) })
	var spots []report.BlindSpot
	for _, app := range kube.Filter(append(altered, others...), c.isPlayed) {
		spots = append(spots, c.driftOfApp(ctx, app)...)
	}
	if more := len(spots) - maxDriftNotes; more > 1 {
		summary := fmt.Sprintf("Drift: %d more objects are not in the source as the base has them. "+
			"Is this the cluster that the paths are for, and is the copy recent?", more)
		spots = append(spots[:maxDriftNotes], report.BlindSpot{Summary: summary})
	}
	for _, spot := range spots {
		c.note(spot)
	}
}

// driftOfApp returns a note for each object of an app that has drifted, or one for all if the twin has none of them.
func (c *merge) driftOfApp(ctx context.Context, app *gitops.App) []report.BlindSpot {
	isLeftOut := func(object *unstructured.Unstructured) bool { return c.twin.LeftOut().MayHave(c.api.refOf(object)) }
	if !c.Alters(app.Ref) && slices.ContainsFunc(app.Objects, isLeftOut) {
		return nil
	}
	var spots []report.BlindSpot
	for _, object := range app.Objects {
		if drift := c.driftOf(ctx, object); drift != "" {
			spots = append(spots, report.BlindSpot{Object: c.api.refOf(object), Summary: "Drift: " + drift})
		}
	}
	if len(spots) > 1 && !c.api.hasAny(ctx, app.Objects) {
		return []report.BlindSpot{{Object: app.Ref, Summary: "Drift: the source has none of its objects."}}
	}
	return spots
}

// driftOf returns a sentence about how the twin's form of an object differs from that of the base, or "".
func (c *merge) driftOf(ctx context.Context, base *unstructured.Unstructured) string {
	ref, live := c.api.refOf(base), c.api.live(ctx, base)
	switch {
	case isHook(base), ref.Is(kube.KindJob), live == nil && isOfTool(base):
		return "" // the first two may have been deleted as they ended, and the tools may run elsewhere
	case live == nil && c.twin.Gaps().MayHide(ref.GroupKind(), ref.Namespace):
		return ""
	case live == nil:
		return "the base has it, and the source does not."
	}
	wanted := base.DeepCopy()
	wanted.SetNamespace(ref.Namespace)
	delete(wanted.Object, "status")
	keepLiveValues(wanted, base, live)
	if ref.Is(kube.KindSecret) { // a copy has placeholders for its annotations too
		wanted.SetAnnotations(nil)
	}
	if equality.Semantic.DeepDerivative(wanted.Object, live.Object) {
		return ""
	}
	// Only the API server knows that 0.5 is 500m, and which items of two lists are the same.
	applied, err := c.api.applyServerSide(ctx, wanted, "kubedry", runtimeclient.DryRunAll)
	if err != nil {
		return "the source has it in a form that the base cannot be applied to."
	}
	fields := change.ChangedFields(live.Object, applied.Object)
	if len(fields) == 0 {
		return ""
	}
	return fmt.Sprintf("the source differs from the base in %s.", textfmt.Some(fields, 3))
}

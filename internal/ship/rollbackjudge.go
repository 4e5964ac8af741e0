package ship

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// mostRehearsals bounds the search for the parts of a rollback that do harm.
const mostRehearsals = 24

// judge checks and rehearses parts of a rollback, as any change is checked and rehearsed, on one copy of the cluster.
type judge struct {
	*rollback
	copied     twin.Options
	objects    []snapshot.Object
	rehearsals int
}

// harmOf says what would be lost or harmed if those parts went back. Its reason is empty if nothing would.
func (j *judge) harmOf(ctx context.Context, parts []undo.Part) (hold, error) {
	steps, err := undo.Steps(parts)
	if err != nil {
		return hold{}, err
	}
	p := plan.Plan{Intent: change.UndoIntent(), Command: "undo " + j.ID, Steps: steps, Tidy: true}
	if reason := j.whatItTakes(p, parts); reason != "" {
		return hold{reason: reason}, nil
	}
	if j.rehearsals++; j.rehearsals > mostRehearsals {
		return hold{reason: fmt.Sprintf("%d rehearsals of the rollback did not show it to be harmless", mostRehearsals)}, nil
	}
	prediction, err := j.Rehearse(ctx, j.copied, rehearse.Plan{Requests: &p})
	if err != nil {
		return hold{reason: "taking it back could not be rehearsed: " + err.Error()}, ctx.Err()
	}
	risks := map[kube.Ref]plan.Risk{}
	for _, part := range parts {
		risks[part.Object] = max(risks[part.Object], part.Risk())
	}
	return harmIn(prediction, risks), nil
}

// whatItTakes says what p would take from others, for which a person would have been shown a plan. It is empty if nothing.
func (j *judge) whatItTakes(p plan.Plan, parts []undo.Part) string {
	var takenAlong []string
	for _, dependent := range p.Dependents(j.objects) {
		if !dependent.Derived {
			takenAlong = append(takenAlong, dependent.Object.String())
		}
	}
	if len(takenAlong) > 0 {
		return "taking it back would delete " + textfmt.Some(takenAlong, 3)
	}
	for _, part := range parts {
		if users := j.newUsers(part.Object, parts); part.Action() == report.Deleted && len(users) > 0 {
			return "it is now used by " + textfmt.Some(textfmt.Each(users, kube.Ref.String), 3)
		}
	}
	return ""
}

// harmIn returns the harm that a rehearsal has shown. riskOf has the objects that go back in it.
// What the user allowed for the change does not count here.
func harmIn(prediction report.Report, riskOf map[kube.Ref]plan.Risk) hold {
	var harm hold
	for _, f := range prediction.Findings {
		reason := fmt.Sprintf("a rehearsal of taking it back finds %s %s: %s", f.Code, f.Object, strings.TrimSuffix(f.Summary, "."))
		// An object that goes back is as it was before the change, so its own troubles are no reason to keep the change.
		_, goesBack := riskOf[f.Object]
		switch {
		case f.Code == report.DataLoss:
			return hold{reason: reason}
		case harm.reason == "" && f.Severity == report.Error && (!goesBack || f.Code == report.Rejected):
			harm = hold{reason: reason, untilRecovered: true}
		}
	}
	mayDestroy := slices.Contains(slices.Collect(maps.Values(riskOf)), plan.MayDestroy)
	if harm.reason != "" || !mayDestroy {
		return harm
	}
	for _, spot := range prediction.BlindSpots {
		risk, goesBack := riskOf[spot.Object]
		if spot.Decisive && (!goesBack || risk == plan.MayDestroy) {
			return hold{reason: "a rehearsal cannot tell what taking it back would destroy: " + strings.TrimSuffix(spot.Summary, ".")}
		}
	}
	return hold{}
}

// newUsers returns the workloads that have come to name an object since the change began, and still will once those parts have gone back.
// A rehearsal sees no harm to one that has no pod at the moment.
func (w *watch) newUsers(object kube.Ref, parts []undo.Part) []kube.Ref {
	earlier := usersOf(object, w.before)
	goesBack := func(user kube.Ref) bool {
		return slices.ContainsFunc(parts, func(part undo.Part) bool {
			return part.Object == user && (part.Deletes() || part.Section == plan.Template || part.Section == plan.JobTemplate)
		})
	}
	state := w.stage.Observer.State()
	return slices.DeleteFunc(usersOf(object, state), func(user kube.Ref) bool {
		workload := state.Workload(user)
		return slices.Contains(earlier, user) || goesBack(user) || workload != nil && goesBack(workload.Controller)
	})
}

// usersOf returns the workloads and CronJobs whose pod template names an object.
func usersOf(object kube.Ref, state *observe.State) []kube.Ref {
	var users []kube.Ref
	consider := func(user kube.Ref, spec *corev1.PodSpec) {
		if slices.ContainsFunc(kube.PodReferences(spec), func(r kube.PodReference) bool { return r.In(user.Namespace) == object }) {
			users = append(users, user)
		}
	}
	for _, w := range state.Workloads {
		if !w.Controller.Is(kube.KindCronJob) && w.Source.GetDeletionTimestamp() == nil {
			consider(w.Object, w.Spec())
		}
	}
	for _, job := range state.CronJobs {
		consider(kube.KindCronJob.Of(job), &job.Spec.JobTemplate.Spec.Template.Spec)
	}
	return users
}

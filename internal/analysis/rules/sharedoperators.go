package rules

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file has the questions about operators whose real programs have run, which rules and passes share.

// RealOperators answers questions about the operators of one case.
type RealOperators struct {
	e           *evidence.Case
	controllers *controllerFinder
}

// NewRealOperators is cheap, and so are its methods if no operator has run.
func NewRealOperators(e *evidence.Case) RealOperators {
	return RealOperators{e, newControllerFinder(e)}
}

// Obstacle returns what has kept an operator from doing in the twin what it would do in the real cluster.
// It is zero if nothing has.
func (o RealOperators) Obstacle(a operators.Activity) operators.Obstacle {
	if !a.GivenUp.IsZero() {
		return a.GivenUp
	}
	if message, waits := o.waitsInVain(a); waits {
		names := textfmt.Each(a.Unanswered, func(d operators.Destination) string { return d.Name })
		reason := fmt.Sprintf("It waits for %s, which a twin does not have.", textfmt.Some(names, 2))
		return operators.Obstacle{Reason: reason, Message: message}
	}
	return a.WebhookFailed
}

// waitsInVain reports whether an operator needs what it could not reach, and returns its own words for that.
// Many only look for a newer version of themselves, or export traces, and do their work regardless.
func (o RealOperators) waitsInVain(a operators.Activity) (message string, waits bool) {
	if len(a.Unanswered) == 0 {
		return "", false
	}
	hasOrders := len(a.Controls) == 0
	for _, item := range o.resourcesOf(a) {
		hasOrders = hasOrders || o.e.Change.Wrote(item.Ref)
		standing := operators.StandingOf(item.Custom)
		_, hasStuckPod := stuckNewPod(o.e, item.Ref)
		hasOtherCause := standing.State == operators.Failed && !operators.TellsOfFailedConnection(standing.Message) ||
			standing.State == operators.Working && (o.e.After.HasUnfinishedWorkloadOf(item) || hasStuckPod)
		if standing.Lags() && !hasOtherCause {
			return fmt.Sprintf("%s: %s", item.Ref, standing.Message), true
		}
	}
	triedSinceChange := slices.ContainsFunc(a.Unanswered, func(d operators.Destination) bool { return d.SinceChange })
	return a.Complaint, a.LacksApplication() || a.Complaint != "" && hasOrders && triedSinceChange
}

// resourcesOf returns the custom resources that an operator controls, as they are at the end.
func (o RealOperators) resourcesOf(a operators.Activity) []observe.Item {
	return kube.Filter(o.e.ItemsAfter, func(item observe.Item) bool {
		return item.Custom != nil && a.ControlsResource(item.Resource)
	})
}

// hasRun reports whether the program of a workload has been tried, whatever came of that.
func (o RealOperators) hasRun(workload kube.Ref) bool {
	return slices.ContainsFunc(o.e.Operators, func(a operators.Activity) bool { return a.Workload == workload })
}

// works reports whether the program of a workload has run with no obstacle.
func (o RealOperators) works(workload kube.Ref) bool {
	return slices.ContainsFunc(o.e.Operators, func(a operators.Activity) bool {
		return a.Workload == workload && o.Obstacle(a).IsZero()
	})
}

// ofResource returns the operator that has run for the objects of a resource in a namespace, if one has.
func (o RealOperators) ofResource(resource schema.GroupResource, namespace string) (operators.Activity, bool) {
	for _, a := range o.e.Operators {
		if a.ControlsResource(resource) || a.Workload == o.controllers.workloadOf(resource, namespace) {
			return a, true
		}
	}
	return operators.Activity{}, false
}

// item returns an object as it is at the end, or else as it was before the change.
func (o RealOperators) item(object kube.Ref) (observe.Item, bool) {
	if item, exists := o.e.ItemAfter(object); exists {
		return item, true
	}
	return o.e.ItemBefore(object)
}

// HasPlayed reports whether the operator of a custom resource has run with no obstacle.
func (o RealOperators) HasPlayed(custom kube.Ref) bool {
	item, known := o.item(custom)
	if !known {
		return false
	}
	a, hasRun := o.ofResource(item.Resource, custom.Namespace)
	return hasRun && o.Obstacle(a).IsZero()
}

// WorkloadFor returns the workload of a custom resource's operator. It is zero if that is not known.
func (o RealOperators) WorkloadFor(custom kube.Ref) kube.Ref {
	item, known := o.item(custom)
	if !known {
		return kube.Ref{}
	}
	return o.controllers.workloadOf(item.Resource, custom.Namespace)
}

// AdviceFor returns a sentence, with a space before it, that gives the flag which runs a custom resource's operator.
// It is empty if the operator is not known, or has been tried.
func (o RealOperators) AdviceFor(custom kube.Ref) string { return o.adviceToRun(o.WorkloadFor(custom)) }

func (o RealOperators) adviceToRun(workloads ...kube.Ref) string {
	untried := kube.Filter(workloads, func(workload kube.Ref) bool { return !workload.IsZero() && !o.hasRun(workload) })
	if len(untried) == 0 {
		return ""
	}
	return fmt.Sprintf(" With %s, its own program runs there.", strings.Join(sortedNames(untried, operators.Flag), " "))
}

// maxOwners is more than any real chain of controllers has, and ends one that is a loop.
const maxOwners = 8

// CustomOwners returns the custom resources among an object and its owners, the nearest first.
func (o RealOperators) CustomOwners(object kube.Ref) []observe.Item {
	var owners []observe.Item
	for range maxOwners {
		item, known := o.item(object)
		if !known {
			break
		}
		if item.Custom != nil {
			owners = append(owners, item)
		}
		if object = kube.ControllerOf(item); object.IsZero() {
			object = kube.CustomOwnerOf(item)
		}
		if _, isNamespaced := o.item(object); !isNamespaced {
			object.Namespace = ""
		}
	}
	return owners
}

// Concerns reports whether an object is an operator's own workload, one of its resources, or what it has made of one.
func (o RealOperators) Concerns(a operators.Activity, object kube.Ref) bool {
	isOwn := func(owner observe.Item) bool {
		other, _ := o.ofResource(owner.Resource, owner.Ref.Namespace)
		return a.ControlsResource(owner.Resource) || other.Workload == a.Workload
	}
	wroteIt := func(q change.Request) bool { return q.Object == object && q.By == a.Workload }
	return object == a.Workload || slices.ContainsFunc(o.CustomOwners(object), isOwn) ||
		slices.ContainsFunc(o.e.Change.Requests(), wroteIt)
}

// BackendsOf returns the workloads that a Service selects, before the change or after it.
func BackendsOf(e *evidence.Case, service kube.Ref) []kube.Ref {
	var backends []kube.Ref
	for _, s := range []*observe.State{e.Before, e.After} {
		for _, pod := range s.Selected(observe.Find(s.Services, service.Namespace, service.Name)) {
			if workload := s.WorkloadOf(pod); kube.IsServing(pod) && !slices.Contains(backends, workload) {
				backends = append(backends, workload)
			}
		}
	}
	return backends
}

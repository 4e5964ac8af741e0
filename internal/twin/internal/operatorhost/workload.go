package operatorhost

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// These bound what is remembered of one workload.
const (
	maxErrors       = 3
	maxOldErrors    = 100
	maxDestinations = 16
)

// workload is what is known of the programs of one workload. The Host's lock guards it.
type workload struct {
	ref     kube.Ref
	request operators.Request
	// account is that of its newest program.
	account     rbac.Account
	images      []string
	staleImages sets.Set[string]

	givenUp, webhookFailed operators.Obstacle
	unanswered             []operators.Destination
	complaint              string
	errors, lastWords      []string
	// oldErrors has errors that it has logged before the change.
	oldErrors     sets.Set[string]
	repeatedError string
	// madeUp has the made-up things that its program has run with before the change, and so has not failed of.
	madeUp sets.Set[string]
	// failsToStart is set once a program has used up its time to start. The next ones are not waited for as long.
	failsToStart bool

	// watched has the custom resources that it has listed or watched, each with a namespace in which it did.
	watched map[schema.GroupVersionResource]string
	allowed sets.Set[requestKind]
	// refusals has, for each pod that is not being stopped, the last answer to each kind of request if that was a
	// refusal. refusedBefore has the kinds that were refused when the change began.
	refusals      map[types.UID]map[requestKind]operators.Refusal
	refusedBefore sets.Set[requestKind]
	writes        int
}

func newWorkload(ref kube.Ref, request operators.Request) *workload {
	return &workload{
		ref: ref, request: request,
		staleImages:   sets.New[string](),
		oldErrors:     sets.New[string](),
		madeUp:        sets.New[string](),
		watched:       map[schema.GroupVersionResource]string{},
		allowed:       sets.New[requestKind](),
		refusals:      map[types.UID]map[requestKind]operators.Refusal{},
		refusedBefore: sets.New[requestKind](),
	}
}

// beginChange forgets what is no effect of the change.
func (w *workload) beginChange() {
	w.writes = 0
	for _, ofPod := range w.refusals {
		w.refusedBefore.Insert(slices.Collect(maps.Keys(ofPod))...)
	}
}

func (w *workload) noteUnanswered(destination operators.Destination) {
	isSame := func(known operators.Destination) bool { return known.Name == destination.Name }
	if i := slices.IndexFunc(w.unanswered, isSame); i >= 0 {
		w.unanswered[i] = destination
	} else if len(w.unanswered) < maxDestinations {
		w.unanswered = append(w.unanswered, destination)
	}
}

func (w *workload) noteLine(line logLine, sinceChange bool) {
	if operators.TellsOfFailedConnection(line.text) {
		w.complaint = line.text
	}
	switch {
	case !line.isError:
	case !sinceChange && len(w.oldErrors) < maxOldErrors:
		w.oldErrors.Insert(line.text)
	case !sinceChange:
	case w.oldErrors.Has(line.text):
		w.repeatedError = line.text
	default:
		w.errors = append(slices.DeleteFunc(w.errors, func(known string) bool { return known == line.text }), line.text)
		w.errors = w.errors[max(0, len(w.errors)-maxErrors):]
	}
}

func (w *workload) activity(permissions rbac.Permissions) operators.Activity {
	a := operators.Activity{
		Workload: w.ref, Program: w.request.Program,
		Images: slices.Clone(w.images), StaleImages: sets.List(w.staleImages),
		GivenUp: w.givenUp, WebhookFailed: w.webhookFailed,
		Unanswered: slices.Clone(w.unanswered), Complaint: w.complaint,
		Writes: w.writes, Refusals: w.newRefusals(),
		Errors: slices.Clone(w.errors), LastWords: slices.Clone(w.lastWords), RepeatedError: w.repeatedError,
	}
	byName := func(a, b schema.GroupVersionResource) int { return cmp.Compare(a.String(), b.String()) }
	for _, versioned := range slices.SortedFunc(maps.Keys(w.watched), byName) {
		resource := versioned.GroupResource()
		if slices.Contains(a.Watches, resource) {
			continue
		}
		a.Watches = append(a.Watches, resource)
		if mayWrite(permissions.RulesOf(w.account, w.watched[versioned]), resource) {
			a.Controls = append(a.Controls, versioned)
		}
	}
	return a
}

// mayWrite reports whether rules allow a change to the objects of a resource, or to their status.
func mayWrite(rules rbac.Rules, resource schema.GroupResource) bool {
	status := schema.GroupResource{Group: resource.Group, Resource: resource.Resource + "/status"}
	return slices.ContainsFunc([]string{"update", "patch"}, func(verb string) bool {
		return rules.Allow(verb, resource, "") || rules.Allow(verb, status, "")
	})
}

// newRefusals returns one refusal for each kind of request that was not refused before the change, in order.
func (w *workload) newRefusals() []operators.Refusal {
	byKind := map[requestKind]operators.Refusal{}
	for _, ofPod := range w.refusals {
		maps.Copy(byKind, ofPod)
	}
	maps.DeleteFunc(byKind, func(kind requestKind, _ operators.Refusal) bool { return w.refusedBefore.Has(kind) })
	return slices.SortedFunc(maps.Values(byKind), func(a, b operators.Refusal) int {
		return cmp.Compare(a.Message, b.Message)
	})
}

package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/report"
)

// OperatorFailed is for a custom resource that its operator cannot reconcile.
const OperatorFailed report.Code = "OperatorFailed"

func init() {
	register(Rule{
		Name:       "operatorresources",
		Serves:     onlyRehearsal,
		Codes:      []report.Code{OperatorFailed},
		Findings:   failedResources,
		BlindSpots: laggingResources,
	})
}

const waitLonger = "The operator's own timers run on the wall clock, and a longer --operator-wait gives them more time."

// operatedResource is a custom resource whose operator has run with no obstacle.
type operatedResource struct {
	observe.Item
	operator    operators.Activity
	now, before operators.Standing
	isNew       bool
	// hasNewSpec is set for a new resource too. hasOrders is also set if the operator has a new template.
	hasNewSpec, hasOrders bool
}

func operatedResources(e *evidence.Case) []operatedResource {
	var all []operatedResource
	ran := NewRealOperators(e)
	for _, a := range e.Operators {
		if !ran.Obstacle(a).IsZero() {
			continue
		}
		own := e.After.Workload(a.Workload)
		isUpgraded := own != nil && own.NewTemplateSince(e.Before.Workload(a.Workload))
		for _, item := range ran.resourcesOf(a) {
			r := operatedResource{Item: item, operator: a, now: operators.StandingOf(item.Custom), isNew: true}
			r.hasNewSpec = true
			if old, existed := e.ItemBefore(item.Ref); existed && old.Custom != nil && old.GetUID() == item.GetUID() {
				r.before, r.isNew = operators.StandingOf(old.Custom), false
				r.hasNewSpec = old.GetGeneration() != item.GetGeneration()
			}
			r.hasOrders = r.hasNewSpec || isUpgraded
			isKnown := func(other operatedResource) bool { return other.Ref == item.Ref }
			if item.GetDeletionTimestamp() == nil && !slices.ContainsFunc(all, isKnown) {
				all = append(all, r)
			}
		}
	}
	return all
}

// failsAsBefore reports whether a resource reports the failure that it reported in the unchanged twin.
func (r operatedResource) failsAsBefore() bool {
	return r.now.State == operators.Failed && r.now == r.before
}

// failedResources finds the custom resources whose status has begun to report a failure.
func failedResources(e *evidence.Case) []Finding {
	var findings []Finding
	for _, r := range operatedResources(e) {
		if r.now.State != operators.Failed || r.failsAsBefore() {
			continue
		}
		f := Finding{
			Code:    OperatorFailed,
			Object:  r.Ref,
			Summary: fmt.Sprintf("Its operator, %s, cannot reconcile it.", r.operator.Workload),
			Cause: cause.Cause{
				Chain: cause.Chain(r.Ref), Message: r.now.Message,
				Remedy: cause.Advise("Correct what the operator's message names."),
			},
			RedundantWith: []Key{{report.AccessLost, r.operator.Workload}},
		}
		for _, w := range e.After.WorkloadsOf(r) {
			f.RedundantWith = append(f.RedundantWith,
				Key{report.RolloutStuck, w.Object}, Key{report.CrashLoop, w.Object})
		}
		findings = append(findings, f.unknownBecause(e, placeholderBehind(e, r)))
	}
	return findings
}

var tellsOfAbsence = regexp.MustCompile(`(?i)not ?found|does not exist|forbidden`)

// placeholderBehind says so if a resource may fail only because a Secret that it names holds placeholders.
func placeholderBehind(e *evidence.Case, r operatedResource) string {
	if !e.Twin.Copied || tellsOfAbsence.MatchString(r.now.Message) {
		return ""
	}
	old, _ := e.ItemBefore(r.Ref)
	for _, item := range e.ItemsBefore {
		secret := item.Ref
		if !secret.Is(kube.KindSecret) || e.Change.Wrote(secret) || !NamesObject(r.Item, secret) {
			continue
		}
		// One that the operator has done without, or has read with no harm, explains no new failure.
		if r.isNew || r.before.Lags() || !NamesObject(old, secret) {
			return fmt.Sprintf("Its operator cannot reconcile it in the twin, where %s holds placeholders.", secret)
		}
	}
	return ""
}

// laggingResources finds the custom resources with which an operator has not finished in the time that it was given.
func laggingResources(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	for _, r := range operatedResources(e) {
		detail := r.now.Message
		if logged := cmp.Or(append(slices.Clone(r.operator.Errors), r.operator.RepeatedError)...); logged != "" {
			detail = strings.TrimSpace(detail + "\nIt logs: " + logged)
		}
		if summary := r.lag(e); summary != "" {
			spots = append(spots, BlindSpot{Object: r.Ref, Summary: summary, Detail: detail, Decisive: true})
		}
	}
	return spots
}

// lag says how an operator has not finished with a resource. It returns "" if it has, or if a finding says why not.
func (r operatedResource) lag(e *evidence.Case) string {
	_, hasStuckPod := stuckNewPod(e, r.Ref)
	operator, wait := r.operator.Workload, r.operator.Wait
	kind := schema.GroupKind(r.Ref.GroupKind())
	isPassive := products.OnlyObserves(kind) || products.OnlyHoldsSettings(kind)
	switch state := r.now.State; {
	case !r.hasOrders && (r.before.Lags() || !r.now.Lags()):
		return ""
	case r.failsAsBefore(), r.now.Lags() && r.now == r.before && r.operator.RepeatedError != "":
		return fmt.Sprintf(
			"Its operator, %s, fails at it in the unchanged twin too, so the change was not tried.", operator)
	case state == operators.Working && (e.After.HasUnfinishedWorkloadOf(r) || hasStuckPod):
		return ""
	case r.operator.Running == 0 && (state == operators.Behind || state == operators.Working):
		return fmt.Sprintf("Its status lags, and its operator, %s, has no pod left that runs.", operator)
	case state == operators.Behind, state == operators.Working:
		return fmt.Sprintf("Its status still lags after %s has had %s. %s", operator, wait, waitLonger)
	case state == operators.Absent && r.isNew && r.operator.Writes == 0 && !isPassive:
		return fmt.Sprintf("Its operator, %s, has done nothing about it. %s", operator, waitLonger)
	case (state == operators.Absent || state == operators.Undated) && r.hasNewSpec && e.Change.Wrote(r.Ref) &&
		len(r.operator.Errors) > 0 && !isPassive:
		return fmt.Sprintf(
			"Its operator, %s, has logged a new error, and its status does not say how it ended.", operator)
	}
	return ""
}

// slowOperator says so if a deletion waits for the finalizer of an operator that runs, and has met no error.
func slowOperator(e *evidence.Case, stuck cause.Cause) string {
	for _, a := range e.Operators {
		if a.Running == 0 || len(a.Errors)+len(a.Refusals) > 0 {
			continue
		}
		for _, item := range NewRealOperators(e).resourcesOf(a) {
			isOwn := func(finalizer string) bool {
				domain, _, isQualified := strings.Cut(finalizer, "/")
				return !isQualified || domainOf(domain) == domainOf(item.Ref.Group)
			}
			if slices.Contains(stuck.Path(), item.Ref) && slices.ContainsFunc(item.GetFinalizers(), isOwn) {
				return fmt.Sprintf("%s has not removed its finalizer in %s. %s", a.Workload, a.Wait, waitLonger)
			}
		}
	}
	return ""
}

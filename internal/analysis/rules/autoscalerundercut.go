package rules

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "autoscalerundercut",
		Serves:   anyChange,
		Codes:    []report.Code{report.CapacityLoss},
		Findings: undercutAutoscalers,
	})
}

// undercutAutoscalers finds the workloads that lost pods because the change wrote over their autoscaler's count.
func undercutAutoscalers(e *evidence.Case) []Finding {
	if len(e.After.HPAs) == 0 {
		return nil
	}
	var findings []Finding
	for _, w := range dippedWorkloads(e) {
		cut, found := undercutOf(e, w.old)
		if !found {
			continue
		}
		dip, _ := e.History.Ready[w.Object].Below(w.old.Ready, e.After.At)
		findings = append(findings, Finding{
			Code:   report.CapacityLoss,
			At:     dip.From,
			Object: w.Object,
			Summary: fmt.Sprintf("Its replicas are cut from %d to %d at once, though an autoscaler sets their number.",
				cut.from, cut.to()),
			Cause: cut.cause(),
			Group: Group{Root: cause.Root{Object: kube.KindHorizontalPodAutoscaler.Of(cut.autoscaler)}},
		}.weighed(e, w.Object))
	}
	return findings
}

// undercut is a request that lowered the replicas of an autoscaled workload, where nobody chose to overrule
// the autoscaler.
type undercut struct {
	request    change.Request
	autoscaler *autoscalingv2.HorizontalPodAutoscaler
	from       int
}

func (u undercut) to() int { return *u.request.CutReplicasTo }

func (u undercut) minReplicas() int { return int(ptr.Deref(u.autoscaler.Spec.MinReplicas, 1)) }

// undercutOf returns the first undercut of a workload, given as it was before the change.
func undercutOf(e *evidence.Case, old *observe.Workload) (undercut, bool) {
	autoscalers := observe.InNamespace(e.After.HPAs, old.Object.Namespace)
	i := slices.IndexFunc(autoscalers, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		return kube.ScaleTarget(hpa) == old.Object
	})
	if i < 0 {
		return undercut{}, false
	}
	for _, q := range e.Change.Requests() {
		cut := undercut{request: q, autoscaler: autoscalers[i], from: old.Desired}
		if q.Object == old.Object && q.CutReplicasTo != nil && cut.to() < old.Ready && !cut.wasMeant(e) {
			return cut, true
		}
	}
	return undercut{}, false
}

// wasMeant reports whether the new count is a choice. Zero is one, since it switches the autoscaler off.
// Any other must be within the autoscaler's range, and come from scaling, from an undo, or with a new range.
func (u undercut) wasMeant(e *evidence.Case) bool {
	if u.to() == 0 {
		return true
	}
	if u.to() < u.minReplicas() || !u.request.SetsReplicas {
		return false
	}
	old := observe.Find(e.Before.HPAs, u.autoscaler.Namespace, u.autoscaler.Name)
	hasNewRange := old == nil || int(ptr.Deref(old.Spec.MinReplicas, 1)) > u.minReplicas() ||
		old.Spec.MaxReplicas > u.autoscaler.Spec.MaxReplicas
	return u.request.Subresource == "scale" || e.Change.Intent().Undoes || hasNewRange
}

func (u undercut) cause() cause.Cause {
	autoscaler := kube.KindHorizontalPodAutoscaler.Of(u.autoscaler)
	const handOver = "First run kubectl apply set-last-applied with the new manifest, " +
		"so that apply does not remove the field."
	c := cause.Cause{
		Chain:   cause.Chain(u.request.Object),
		Message: fmt.Sprintf("the command sets spec.replicas to %d", u.to()),
		Remedy:  cause.Advise("Leave spec.replicas out of the manifest. " + handOver),
		Related: []kube.Ref{autoscaler},
	}
	switch {
	case !u.request.SetsReplicas:
		c.Message = "the command drops spec.replicas, so the field falls to its default of 1"
		c.Remedy = cause.Advise(handOver)
	case u.request.Subresource == "scale":
		c.Remedy = cause.Advise("Lower the autoscaler's minReplicas first, or it will undo the scaling.")
	}
	if u.request.Subresource != "scale" {
		keep := measure.KeepReplicas{Workload: u.request.Object, Autoscaled: true, Dropped: !u.request.SetsReplicas}
		c.Remedy = c.Remedy.By(keep)
	}
	c.Message += fmt.Sprintf(", while %s keeps it between %d and %d",
		autoscaler, u.minReplicas(), u.autoscaler.Spec.MaxReplicas)
	return c
}

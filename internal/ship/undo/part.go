package undo

import (
	"fmt"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Part is a piece of a change that can go back, or be left, on its own:
// an object that the change created or deleted, or a section of one that it updated.
type Part struct {
	plan.Target
	// Section is zero unless the part is of an update.
	Section plan.Section
	// Losses says what is gone even when the part has gone back, and Caveats what else is not quite as before.
	Losses, Caveats []string

	// Either restoration is set, or steps.
	restoration *restoration
	steps       []plan.Step
}

func (p *Part) lose(format string, args ...any) {
	p.Losses = append(p.Losses, fmt.Sprintf(format, args...))
}

// Action says what becomes of the part's object. One that is deleted and created again counts as created.
func (p Part) Action() report.Action {
	if p.restoration != nil {
		return report.Updated
	}
	return p.steps[len(p.steps)-1].Action()
}

// Deletes reports whether the part's object is deleted, if only to be created again.
func (p Part) Deletes() bool {
	return slices.ContainsFunc(p.steps, func(s plan.Step) bool { return s.Action() == report.Deleted })
}

// Risk returns the worst that taking the part back could do.
func (p Part) Risk() plan.Risk {
	if o := p.restoration; o != nil {
		return plan.Edit{Target: p.Target, Before: o.now, After: &unstructured.Unstructured{Object: o.reverted}}.RiskOf(p.Section)
	}
	return plan.Plan{Steps: p.steps}.Risk()
}

// Steps returns the requests that take those parts back. The parts of one object make one patch.
func Steps(parts []Part) ([]plan.Step, error) {
	var steps []plan.Step
	for _, group := range ByObject(parts) {
		if group[0].restoration == nil {
			steps = append(steps, group[0].steps...)
			continue
		}
		var sections []plan.Section
		for _, part := range group {
			sections = append(sections, part.Section)
		}
		step, err := group[0].restoration.step(sections)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// ByObject groups parts by their target, and keeps their order.
func ByObject(parts []Part) [][]Part {
	var groups [][]Part
	for _, part := range parts {
		i := slices.IndexFunc(groups, func(group []Part) bool { return group[0].Target == part.Target })
		if i < 0 {
			groups = append(groups, []Part{part})
		} else {
			groups[i] = append(groups[i], part)
		}
	}
	return groups
}

// turn is when a part goes back. What pods need comes before the pods, and what the old pods may still use is deleted last.
type turn int

const (
	deleteAdmission turn = iota // it may be what refuses the rest
	restoreHolders
	restoreOthers
	restoreWorkloads
	createAdmission
	deleteOthers
	deleteWorkloads
	deleteWhatPodsUse
	deleteHolders
)

func (p Part) turn() turn {
	holds := p.Is(kube.KindNamespace, kube.KindCustomResourceDefinition)
	admits := p.Group == admissionregistrationv1.GroupName
	isWorkload := p.Is(kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindReplicaSet, kube.KindReplicationController, kube.KindJob, kube.KindCronJob, kube.KindPod)
	if p.Action() == report.Deleted {
		switch {
		case admits:
			return deleteAdmission
		case holds:
			return deleteHolders
		case isWorkload:
			return deleteWorkloads
		case p.Is(kube.KindConfigMap, kube.KindSecret, kube.KindServiceAccount, kube.KindPersistentVolumeClaim, kube.KindPersistentVolume, kube.KindPriorityClass, kube.KindRuntimeClass):
			return deleteWhatPodsUse
		}
		return deleteOthers
	}
	switch {
	case holds:
		return restoreHolders
	case admits && p.Action() == report.Created:
		return createAdmission
	case isWorkload:
		return restoreWorkloads
	}
	return restoreOthers
}

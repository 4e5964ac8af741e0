package undo

import (
	"fmt"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Part is a piece of a change that can be reverted, or left, by itself.
// It is an object that the change created or deleted, or a section of an object that the change updated.
type Part struct {
	plan.Target
	// Section is zero unless the part belongs to an update.
	Section plan.Section
	// Losses says what is gone even when the part has been reverted.
	Losses []string
	// Caveats says what else is not quite as before.
	Caveats []string

	// updated is set for a section of an update. Any other part has steps.
	updated *updatedObject
	steps   []plan.Step
}

func (p *Part) addLoss(format string, args ...any) {
	p.Losses = append(p.Losses, fmt.Sprintf(format, args...))
}

func (p *Part) addCaveat(format string, args ...any) {
	p.Caveats = append(p.Caveats, fmt.Sprintf(format, args...))
}

// Action says what reverting the part does to its object. Deleting it and creating it again counts as creating it.
func (p Part) Action() report.Action {
	if p.updated != nil {
		return report.Updated
	}
	return p.steps[len(p.steps)-1].Action()
}

// Deletes reports whether reverting the part deletes its object, even if only to create it again.
func (p Part) Deletes() bool {
	return slices.ContainsFunc(p.steps, func(s plan.Step) bool { return s.Action() == report.Deleted })
}

// Risk returns the worst that reverting the part could do.
func (p Part) Risk() plan.Risk {
	if p.updated != nil {
		return plan.Edit{Target: p.Target, Before: p.updated.now, After: p.updated.revertedObject()}.RiskOf(p.Section)
	}
	return plan.Plan{Steps: p.steps}.Risk()
}

// Steps returns the requests that revert those parts. The sections of one object make one patch.
func Steps(parts []Part) ([]plan.Step, error) {
	var steps []plan.Step
	for _, group := range ByObject(parts) {
		if group[0].updated == nil {
			steps = append(steps, group[0].steps...)
			continue
		}
		var sections []plan.Section
		for _, part := range group {
			sections = append(sections, part.Section)
		}
		step, err := group[0].updated.patch(sections)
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

// phase says when a part is reverted.
// What pods need is restored before the pods, and what the change's pods may still use is deleted after them.
type phase int

const (
	deleteAdmission phase = iota // a webhook or a policy may be what refuses the rest
	restoreNamespacesAndCRDs
	restoreOthers
	restoreWorkloads
	createAdmission
	deleteOthers
	deleteWorkloads
	deleteWhatPodsUse
	deleteNamespacesAndCRDs
)

var (
	workloadKinds = []kube.Kind{
		kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindReplicaSet,
		kube.KindReplicationController, kube.KindJob, kube.KindCronJob, kube.KindPod,
	}
	kindsThatPodsUse = []kube.Kind{
		kube.KindConfigMap, kube.KindSecret, kube.KindServiceAccount, kube.KindPersistentVolumeClaim,
		kube.KindPersistentVolume, kube.KindPriorityClass, kube.KindRuntimeClass,
	}
)

func (p Part) phase() phase {
	isNamespaceOrCRD := p.Is(kube.KindNamespace, kube.KindCustomResourceDefinition)
	isAdmission := p.Group == admissionregistrationv1.GroupName
	if p.Action() == report.Deleted {
		switch {
		case isAdmission:
			return deleteAdmission
		case isNamespaceOrCRD:
			return deleteNamespacesAndCRDs
		case p.Is(workloadKinds...):
			return deleteWorkloads
		case p.Is(kindsThatPodsUse...):
			return deleteWhatPodsUse
		}
		return deleteOthers
	}
	switch {
	case isNamespaceOrCRD:
		return restoreNamespacesAndCRDs
	case isAdmission && p.Action() == report.Created:
		return createAdmission
	case p.Is(workloadKinds...):
		return restoreWorkloads
	}
	return restoreOthers
}

package undo

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
)

// updatedObject is an object that the change updated. All of the object's parts share it.
type updatedObject struct {
	effect Effect
	now    *unstructured.Unstructured
	// reverted is the object's content once all of its parts have been reverted.
	reverted map[string]any
	// sections is the number of sections that differ from reverted.
	sections int
	// hasConflict is set if a later edit keeps some of the update from being reverted.
	hasConflict bool
}

// undoUpdate adds a part for each section in which the change altered fields.
func (r *reverser) undoUpdate(ctx context.Context, e Effect, now *unstructured.Unstructured) error {
	whole, err := r.client.WholeObject(ctx, e.Target, now)
	switch {
	case err != nil:
		return err
	case now == nil || whole == nil:
		r.addConflict(e, "has been deleted since")
		return nil
	case !e.isSameObject(now):
		r.addConflict(e, otherObject)
		return nil
	}
	reverted, edited := revert("", e.Content(e.Before), e.Content(e.After), e.Content(now))
	edited = slices.DeleteFunc(edited, func(field string) bool {
		return strings.HasSuffix(field, corev1.LastAppliedConfigAnnotation) || isAutoscaled(field, whole)
	})
	object := &updatedObject{effect: e, now: now, hasConflict: len(edited) > 0}
	object.reverted, _ = reverted.(map[string]any)
	sections := object.changedSections()
	object.sections = len(sections)

	if object.hasConflict {
		conflict := Conflict{Object: e.Object, Section: sectionOf(edited[0]), What: editedAt(edited)}
		// Reverting half of a pod template may give one that nobody has ever run.
		if slices.ContainsFunc(edited, plan.Template.Has) {
			conflict.Section = plan.Template
			sections = slices.DeleteFunc(sections, func(s plan.Section) bool { return s == plan.Template })
		}
		r.Conflicts = append(r.Conflicts, conflict)
	}
	cordoned, _, _ := unstructured.NestedBool(now.Object, "spec", "unschedulable")
	for _, section := range sections {
		part := Part{Target: e.Target, Section: section, updated: object}
		if cordoned && section.Has("spec.unschedulable") {
			part.addCaveat("Pods that have left %s do not move back.", e.Object)
		}
		r.Parts = append(r.Parts, part)
	}
	return nil
}

// sectionOf returns the section in which a path lies.
func sectionOf(path string) plan.Section {
	fields := strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' })
	if len(fields) > 1 && (fields[0] == "metadata" || fields[0] == "spec") {
		return plan.Section{Parent: fields[0], Name: fields[1]}
	}
	return plan.Section{Name: fields[0]}
}

var annotationsSection = plan.Section{Parent: "metadata", Name: "annotations"}

func (o *updatedObject) revertedObject() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: o.reverted}
}

// changedSections returns the sections that are still to be reverted.
func (o *updatedObject) changedSections() []plan.Section {
	sections := plan.ChangedSections(o.effect.Content(o.now), o.reverted)
	// The last-applied annotation does not make a section, unless it is all that differs.
	changed := o.effect.Differences(o.now, o.revertedObject())
	if len(changed) > 0 && !slices.ContainsFunc(changed, annotationsSection.Has) {
		sections = slices.DeleteFunc(sections, func(s plan.Section) bool { return s == annotationsSection })
	}
	// Replicas come first: a StatefulSet keeps its claims if it is scaled down before its retention policy is reverted.
	if i := slices.Index(sections, plan.Replicas); i > 0 {
		sections = slices.Insert(slices.Delete(sections, i, i+1), 0, plan.Replicas)
	}
	return sections
}

// patch returns the step that reverts those sections. The last-applied annotation and managedFields
// describe the object as a whole, so they are reverted only with the last of its sections.
func (o *updatedObject) patch(sections []plan.Section) (plan.Step, error) {
	e := o.effect
	if len(sections) == o.sections && !o.hasConflict {
		step, err := plan.Patch(e.Target, o.now, e.Content(o.revertedObject()), fieldManager)
		step.ManagedFields = o.revertedManagedFields()
		return step, err
	}
	content := e.Content(o.now)
	for _, section := range sections {
		if err := section.Copy(content, o.reverted); err != nil {
			return plan.Step{}, err
		}
	}
	const lastApplied = corev1.LastAppliedConfigAnnotation
	if applied, ok := o.now.GetAnnotations()[lastApplied]; ok {
		if err := unstructured.SetNestedField(content, applied, "metadata", "annotations", lastApplied); err != nil {
			return plan.Step{}, err
		}
	}
	step, err := plan.Patch(e.Target, o.now, content, fieldManager)
	step.ManagedFields = o.now.GetManagedFields()
	return step, err
}

// revertedManagedFields gives each field manager that the update touched what it had, unless it has written since.
func (o *updatedObject) revertedManagedFields() []metav1.ManagedFieldsEntry {
	before := o.effect.Before.GetManagedFields()
	if len(before) == 0 {
		return nil
	}
	return plan.OwnershipChange{From: o.effect.After.GetManagedFields(), To: before}.ApplyTo(o.now.GetManagedFields())
}

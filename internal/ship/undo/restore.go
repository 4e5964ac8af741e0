package undo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
)

// restoration is an updated object, and the content that it has once all of its parts have gone back.
type restoration struct {
	effect   Effect
	now      *unstructured.Unstructured
	reverted map[string]any
	// sections is how many parts there are. It is one more if a conflict keeps something else from going back.
	sections int
}

// restore makes a part of each section in which the change altered fields.
func (r *reverser) restore(ctx context.Context, e Effect, now *unstructured.Unstructured) error {
	whole, err := r.client.Whole(ctx, e.Target, now)
	switch {
	case err != nil:
		return err
	case now == nil || whole == nil:
		r.conflict(e, "has been deleted since")
		return nil
	case !e.isAbout(now):
		r.conflict(e, madeAgain)
		return nil
	}
	present := e.Content(now)
	reverted, edited := revert("", e.Content(e.Before), e.Content(e.After), present)
	edited = slices.DeleteFunc(edited, func(field string) bool {
		return strings.HasSuffix(field, corev1.LastAppliedConfigAnnotation) || isAutoscaled(field, whole)
	})
	object := &restoration{effect: e, now: now}
	object.reverted, _ = reverted.(map[string]any)
	sections := object.changedSections()
	object.sections = len(sections)

	if len(edited) > 0 {
		object.sections++
		conflict := Conflict{Object: e.Object, Section: sectionOf(edited[0]), What: editedAt(edited)}
		// Half of a pod template may be one that nobody has ever run.
		if slices.ContainsFunc(edited, plan.Template.Has) {
			conflict.Section = plan.Template
			sections = slices.DeleteFunc(sections, func(s plan.Section) bool { return s == plan.Template })
		}
		r.Conflicts = append(r.Conflicts, conflict)
	}
	for _, section := range sections {
		part := Part{Target: e.Target, Section: section, restoration: object}
		cordoned, _, _ := unstructured.NestedBool(now.Object, "spec", "unschedulable")
		if cordoned && section.Has("spec.unschedulable") {
			part.Caveats = []string{fmt.Sprintf("Pods that have left %s do not move back.", e.Object)}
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

var annotations = plan.Section{Parent: "metadata", Name: "annotations"}

// changedSections returns those that are not as they were. The number of replicas comes first:
// a StatefulSet keeps its claims if it is scaled down before its retention policy goes back.
// The last-applied annotation is no section of its own, unless it is all that differs.
func (o *restoration) changedSections() []plan.Section {
	present := o.effect.Content(o.now)
	sections := plan.ChangedSections(present, o.reverted)
	changed := o.effect.Differences(o.now, &unstructured.Unstructured{Object: o.reverted})
	if len(changed) > 0 && !slices.ContainsFunc(changed, annotations.Has) {
		sections = slices.DeleteFunc(sections, func(s plan.Section) bool { return s == annotations })
	}
	if i := slices.Index(sections, plan.Replicas); i > 0 {
		sections = slices.Insert(slices.Delete(sections, i, i+1), 0, plan.Replicas)
	}
	return sections
}

// step returns the patch that takes those sections back. The last-applied annotation
// and the field managers describe the object as a whole, so they go back with the last of them.
func (o *restoration) step(sections []plan.Section) (plan.Step, error) {
	e := o.effect
	if len(sections) == o.sections {
		step, err := plan.Patch(e.Target, o.now, e.Content(&unstructured.Unstructured{Object: o.reverted}), manager)
		step.Owners = revertOwners(e.Edit, o.now)
		return step, err
	}
	content := e.Content(o.now)
	for _, section := range sections {
		if err := section.Copy(content, o.reverted); err != nil {
			return plan.Step{}, err
		}
	}
	if applied, ok := o.now.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; ok {
		if err := unstructured.SetNestedField(content, applied, "metadata", "annotations", corev1.LastAppliedConfigAnnotation); err != nil {
			return plan.Step{}, err
		}
	}
	step, err := plan.Patch(e.Target, o.now, content, manager)
	step.Owners = o.now.GetManagedFields()
	return step, err
}

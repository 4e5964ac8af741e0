package undo

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// undoCreation adds the part that deletes an object which the change created.
func (r *reverser) undoCreation(e Effect, now *unstructured.Unstructured) error {
	if why := whyNotDelete(e, now); why != "" {
		r.addConflict(e, why)
		return nil
	}
	part := Part{Target: e.Target}
	if err := part.addDeletion(now); err != nil {
		return err
	}
	r.Parts = append(r.Parts, part)
	return nil
}

func (p *Part) addDeletion(now *unstructured.Unstructured) error {
	switch {
	case p.Is(kube.KindPersistentVolumeClaim):
		p.addLoss("%s is deleted, and with it whatever has been written there, unless its volume is retained.",
			p.Object)
	case p.Is(kube.KindJob):
		p.addCaveat("Whatever %s has done stays done.", p.Object)
	}
	step, err := plan.Delete(p.Target, now)
	p.steps = append(p.steps, step)
	return err
}

// whyNotDelete says why the object now is not just what the change created. It returns "" if it is.
func whyNotDelete(e Effect, now *unstructured.Unstructured) string {
	if e.Unconfirmed {
		// The dry run's object had a UID and addresses of its own, so only the field manager tells whose this is.
		managers := now.GetManagedFields()
		isOurs := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == e.Manager }
		if len(managers) > 0 && !slices.ContainsFunc(managers, isOurs) {
			return "has been created by someone else"
		}
		return ""
	}
	if !e.isSameObject(now) {
		return otherObject
	}
	if edited := UserEdits(e.Target, e.After, now); len(edited) > 0 {
		return editedAt(edited)
	}
	return ""
}

// setByControllers matches the fields that controllers fill in, in an object that someone else has created.
var setByControllers = regexp.MustCompile(
	`^(secrets$|spec\.(nodeName|volumeName|storageClassName|claimRef|finalizers)\b)|\.caBundle$`)

// UserEdits returns the paths at which someone other than a controller has changed an object since it was created,
// or since another of its versions.
func UserEdits(t plan.Target, created, now *unstructured.Unstructured) []string {
	if now.Object["type"] == string(corev1.SecretTypeServiceAccountToken) { // a controller fills it in
		return nil
	}
	_, isAggregatedRole := now.Object["aggregationRule"]
	return slices.DeleteFunc(t.EditedFields(created, now), func(field string) bool {
		isAggregated := isAggregatedRole && strings.HasPrefix(field, "rules")
		return setByControllers.MatchString(field) || isAutoscaled(field, now) || isAggregated
	})
}

// isAutoscaled reports whether field is a number of replicas that an autoscaler has chosen.
// It needs the whole object, since a Scale has no managedFields.
func isAutoscaled(field string, whole *unstructured.Unstructured) bool {
	isAutoscaler := func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "scale" && e.Manager != fieldManager && !plan.IsKubectl(e.Manager)
	}
	return field == plan.Replicas.String() && slices.ContainsFunc(whole.GetManagedFields(), isAutoscaler)
}

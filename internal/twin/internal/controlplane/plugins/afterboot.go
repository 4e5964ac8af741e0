package controlplane

import (
	"context"
	"errors"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
)

// afterBoot holds admission back until the server is ready. Its start-up hooks
// repair what a copy lacks, such as IPAddresses, and end the process if a
// copied webhook or policy refuses them.
type afterBoot struct {
	next   admission.Interface
	booted *atomic.Bool
}

func (a afterBoot) Handles(operation admission.Operation) bool {
	return a.booted.Load() && a.next.Handles(operation)
}

func (a afterBoot) Admit(ctx context.Context, attrs admission.Attributes, o admission.ObjectInterfaces) error {
	if next, ok := a.next.(admission.MutationInterface); ok && a.booted.Load() {
		return next.Admit(ctx, attrs, o)
	}
	return nil
}

func (a afterBoot) Validate(ctx context.Context, attrs admission.Attributes, o admission.ObjectInterfaces) error {
	if next, ok := a.next.(admission.ValidationInterface); ok && a.booted.Load() {
		return next.Validate(ctx, attrs, o)
	}
	return nil
}

// orphanage keeps the garbage collector from objects whose owner is missing from a copy.
type orphanage struct{ orphans sets.Set[types.UID] }

func (orphanage) Handles(operation admission.Operation) bool {
	return operation == admission.Delete || operation == admission.Update
}

func (o orphanage) Validate(_ context.Context, attrs admission.Attributes, _ admission.ObjectInterfaces) error {
	if !serviceaccount.MatchesUsername(metav1.NamespaceSystem, "generic-garbage-collector", attrs.GetUserInfo().GetName()) {
		return nil
	}
	if old, ok := attrs.GetOldObject().(metav1.Object); ok && o.orphans.Has(old.GetUID()) && old.GetDeletionTimestamp() == nil {
		return admission.NewForbidden(attrs, errors.New("its owner was not copied"))
	}
	return nil
}

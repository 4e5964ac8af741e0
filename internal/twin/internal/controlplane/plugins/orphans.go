package plugins

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
)

// GarbageCollectorClient is the name under which the garbage collector asks for its client, and so the name of its
// ServiceAccount, in k8s.io/kubernetes/cmd/kube-controller-manager/app/core.go.
const GarbageCollectorClient = "generic-garbage-collector"

// OrphanGuard keeps the garbage collector from the objects whose owner is missing from a copy. In the source
// the owner exists, but k8s.io/kubernetes/pkg/controller/garbagecollector/garbagecollector.go would delete them.
type OrphanGuard struct{ Orphans sets.Set[types.UID] }

// Handles implements admission.Interface.
func (OrphanGuard) Handles(operation admission.Operation) bool {
	return operation == admission.Delete || operation == admission.Update
}

// Validate refuses the garbage collector's writes to an orphan, unless someone else has deleted the orphan.
func (g OrphanGuard) Validate(_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	username := request.GetUserInfo().GetName()
	if !serviceaccount.MatchesUsername(metav1.NamespaceSystem, GarbageCollectorClient, username) {
		return nil
	}
	object, ok := request.GetOldObject().(metav1.Object)
	if ok && g.Orphans.Has(object.GetUID()) && object.GetDeletionTimestamp() == nil {
		return admission.NewForbidden(request, errors.New("its owner was not copied"))
	}
	return nil
}

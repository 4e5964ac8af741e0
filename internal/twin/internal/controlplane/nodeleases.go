package controlplane

import (
	"context"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/informers"
	coordinationinformers "k8s.io/client-go/informers/coordination"
	leaseinformers "k8s.io/client-go/informers/coordination/v1"
	leaselisters "k8s.io/client-go/listers/coordination/v1"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/coordination"
	coordinationconversion "k8s.io/kubernetes/pkg/apis/coordination/v1"
)

// heartbeats takes renewals of node leases straight to their one reader, the node
// controller. Written, stored and watched, they would be most of a big cluster's work.
type heartbeats struct {
	admission afterBoot
	stored    leaselisters.LeaseLister

	mu sync.Mutex
	// spared has each node's last renewal, with the resource version of the stored lease that it renews.
	spared map[string]*coordinationv1.Lease
}

// Spare has the node controller see a renewal as if it had been written. It declines
// one that the API server would not simply take, such as when a webhook is down.
func (c *ControlPlane) Spare(ctx context.Context, renewed *coordinationv1.Lease) bool {
	h := c.heartbeats
	stored, err := h.stored.Leases(corev1.NamespaceNodeLease).Get(renewed.Name)
	if err != nil || stored.ResourceVersion != renewed.ResourceVersion || !h.admits(ctx, stored, renewed) {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.spared[renewed.Name] = renewed
	return true
}

func (h *heartbeats) admits(ctx context.Context, stored, renewed *coordinationv1.Lease) bool {
	var before, after coordination.Lease
	if coordinationconversion.Convert_v1_Lease_To_coordination_Lease(stored, &before, nil) != nil ||
		coordinationconversion.Convert_v1_Lease_To_coordination_Lease(renewed.DeepCopy(), &after, nil) != nil {
		return false
	}
	version := coordinationv1.SchemeGroupVersion
	update := admission.NewAttributesRecord(&after, &before, version.WithKind("Lease"), after.Namespace, after.Name, version.WithResource("leases"), "",
		admission.Update, &metav1.UpdateOptions{}, false, insider(NodeUser(after.Name)))
	objects := admission.NewObjectInterfacesFromScheme(legacyscheme.Scheme)
	return h.admission.Admit(ctx, update, objects) == nil && h.admission.Validate(ctx, update, objects) == nil
}

// latest returns a stored lease, or the renewal that it was spared.
func (h *heartbeats) latest(stored *coordinationv1.Lease) *coordinationv1.Lease {
	h.mu.Lock()
	defer h.mu.Unlock()
	if renewed := h.spared[stored.Name]; renewed != nil && renewed.ResourceVersion == stored.ResourceVersion {
		return renewed
	}
	return stored
}

// withHeartbeats is a factory in which getting a lease gives the latest. The other types are the steps from the one to the other.
type (
	withHeartbeats struct {
		informers.SharedInformerFactory
		beats *heartbeats
	}
	leaseGroup struct {
		coordinationinformers.Interface
		beats *heartbeats
	}
	leaseVersion struct {
		leaseinformers.Interface
		beats *heartbeats
	}
	leaseInformer struct {
		leaseinformers.TypedLeaseInformer
		beats *heartbeats
	}
	leaseLister struct {
		leaselisters.LeaseLister
		beats *heartbeats
	}
	leaseGetter struct {
		leaselisters.LeaseNamespaceLister
		beats *heartbeats
	}
)

func (f withHeartbeats) Coordination() coordinationinformers.Interface {
	return leaseGroup{f.SharedInformerFactory.Coordination(), f.beats}
}

func (g leaseGroup) V1() leaseinformers.Interface { return leaseVersion{g.Interface.V1(), g.beats} }

func (v leaseVersion) Leases() leaseinformers.TypedLeaseInformer {
	return leaseInformer{v.Interface.Leases(), v.beats}
}

func (i leaseInformer) Lister() leaselisters.LeaseLister {
	return leaseLister{i.TypedLeaseInformer.Lister(), i.beats}
}

func (l leaseLister) Leases(namespace string) leaselisters.LeaseNamespaceLister {
	return leaseGetter{l.LeaseLister.Leases(namespace), l.beats}
}

func (g leaseGetter) Get(name string) (*coordinationv1.Lease, error) {
	stored, err := g.LeaseNamespaceLister.Get(name)
	if err != nil {
		return nil, err
	}
	return g.beats.latest(stored), nil
}

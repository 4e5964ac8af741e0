package kubelet

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcoordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/component-helpers/apimachinery/lease"
	kubeletutil "k8s.io/kubernetes/pkg/kubelet/util"
	"k8s.io/utils/clock"
)

const leaseSeconds = 40

// LeasePeriod is how often a kubelet renews its lease.
const LeasePeriod = leaseSeconds * time.Second / 4

func (k *kubelet) renewLease(ctx context.Context) {
	leases := skippingLeases{k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease), k}
	lease.NewController(clock.RealClock{}, leaseClient{leases: leases}, k.name, leaseSeconds, nil, LeasePeriod,
		k.name, corev1.NamespaceNodeLease, kubeletutil.SetNodeOwnerFunc(ctx, k.client, k.name)).Run(ctx)
}

// sparingLeases writes only the renewals that cannot be spared.
type skippingLeases struct {
	typedcoordination.LeaseInterface
	kubelet *kubelet
}

func (l skippingLeases) Update(ctx context.Context, renewed *coordinationv1.Lease, o metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	spared := l.kubelet.fleet.SkipLeaseWrite(ctx, renewed)
	if l.kubelet.leaseWriteSkipped.Store(spared); spared {
		return renewed, nil
	}
	return l.LeaseInterface.Update(ctx, renewed, o)
}

// leaseClient and leaseGroup are as much of a client as upstream's lease controller uses.
type (
	leaseClient struct {
		kubernetes.Interface
		leases skippingLeases
	}
	leaseGroup struct {
		typedcoordination.CoordinationV1Interface
		leases skippingLeases
	}
)

func (c leaseClient) CoordinationV1() typedcoordination.CoordinationV1Interface {
	return leaseGroup{leases: c.leases}
}

func (g leaseGroup) Leases(string) typedcoordination.LeaseInterface { return g.leases }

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

// leaseSeconds is the default of a kubelet's nodeLeaseDurationSeconds.
const leaseSeconds = 40

// LeasePeriod is how often a kubelet renews its Lease.
const LeasePeriod = leaseSeconds * time.Second / 4

// renewLease runs upstream's lease controller until ctx ends. It mirrors the wiring in NewMainKubelet in
// k8s.io/kubernetes/pkg/kubelet/kubelet.go.
func (k *kubelet) renewLease(ctx context.Context) {
	leases := skippingLeases{LeaseInterface: k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease), kubelet: k}
	setOwner := kubeletutil.SetNodeOwnerFunc(ctx, k.client, k.name)
	controller := lease.NewController(clock.RealClock{}, leaseClient{leases: leases},
		k.name, leaseSeconds, nil, LeasePeriod, k.name, corev1.NamespaceNodeLease, setOwner)
	controller.Run(ctx)
}

// skippingLeases is a client that does not write the renewals that Options.SkipLeaseWrite takes care of.
type skippingLeases struct {
	typedcoordination.LeaseInterface
	kubelet *kubelet
}

func (l skippingLeases) Update(
	ctx context.Context, renewed *coordinationv1.Lease, options metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	skipped := l.kubelet.fleet.SkipLeaseWrite(ctx, renewed)
	l.kubelet.leaseWriteSkipped.Store(skipped)
	if skipped {
		return renewed, nil
	}
	return l.LeaseInterface.Update(ctx, renewed, options)
}

// leaseClient and leaseGroup implement only as much of a clientset as the controller in
// k8s.io/component-helpers/apimachinery/lease/controller.go uses.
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

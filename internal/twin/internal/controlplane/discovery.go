package controlplane

import (
	"context"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

// discoveryPeriod is how often upstream's controllers look for new kinds.
const discoveryPeriod = 30 * time.Second

// kindWatch is an admission step that counts the writes which may change what kinds there are.
type kindWatch struct{ writes atomic.Int64 }

func (*kindWatch) Handles(admission.Operation) bool { return true }

func (k *kindWatch) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if group := a.GetResource().Group; group == apiextensionsv1.GroupName || group == apiregistrationv1.GroupName {
		k.writes.Add(1)
	}
	return nil
}

// FollowKinds calls look in each period of discovery until ctx ends, but not once the kinds have stood still for some minutes.
func (c *ControlPlane) FollowKinds(ctx context.Context, look func(context.Context)) {
	// An aggregated API's discovery is retried each minute, with no write.
	const lingering = 5 * time.Minute
	seen, changed := int64(0), time.Now()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if writes := c.kinds.writes.Load(); writes != seen {
			seen, changed = writes, time.Now()
		}
		if time.Since(changed) < lingering {
			look(ctx)
		}
	}, discoveryPeriod)
}

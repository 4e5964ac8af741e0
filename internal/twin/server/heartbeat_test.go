package server

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/kubedry/kubedry/internal/twin"
)

// timeUntilNotReady returns how long a node stays Ready, up to two minutes. It watches the node, since a kubelet that
// still runs may post Ready again within the second.
func (c *cluster) timeUntilNotReady(ctx context.Context, name string) time.Duration {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, name)
	changes := cache.NewListWatchFromClient(c.client.CoreV1().RESTClient(), "nodes", "", byName)
	isNotReady := func(e watch.Event) (bool, error) {
		node, ok := e.Object.(*corev1.Node)
		return ok && !nodeutil.IsNodeReady(node), nil
	}
	_, _ = watchtools.UntilWithSync(ctx, changes, &corev1.Node{}, nil, isNotReady) // a timeout shows in the result
	return time.Since(began).Round(time.Second)
}

var leasesInMemory = define("leases in memory", func(ctx context.Context, c *cluster, log logFunc) error {
	time.Sleep(time.Minute)
	log("a live node stays for %s", c.timeUntilNotReady(ctx, "worker-1"))
	lease, err := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, "worker-1", metav1.GetOptions{})
	if err != nil {
		return err
	}
	log("written lately: %t", time.Since(lease.Spec.RenewTime.Time) < 2*time.Minute)

	machine, err := c.Machine("worker-1")
	if err != nil {
		return err
	}
	machine.Power(false)
	log("a silent node stays for %s", c.timeUntilNotReady(ctx, "worker-1"))
	if err := c.apply(ctx, "lease-webhook.yaml"); err != nil {
		return err
	}
	log("a refused node stays for %s", c.timeUntilNotReady(ctx, "worker-2"))
	return nil
})

// A node becomes NotReady 50 s after the node controller, which looks every 5 s, saw the last renewal of its Lease.
// That renewal was up to 10 s before the node fell silent.
func TestLeasesRenewedInMemoryCountAsWrittenOnes(t *testing.T) {
	t.Parallel()
	const inTime = ` stays for ([45]\ds|1m[01]s)$`
	wantLines(t, runScenario(t, leasesInMemory, twin.Config{}),
		`^a live node stays for 2m0s$`, `^written lately: false$`, `^a silent node`+inTime, `^a refused node`+inTime)
}

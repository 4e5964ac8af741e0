package live

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/flowcontrol"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// Kubelet configurations are optional, so kubelets that do not answer may not delay a snapshot for long.
const (
	kubeletTimeout = 3 * time.Second
	// kubeletsSilence is how long no kubelet may answer before the rest are left out.
	kubeletsSilence = 10 * time.Second
)

// kubeletsPerSecond is the rate at which kubelets are asked. It is above that of lists, since the answers are small
// and the server only passes them on.
const kubeletsPerSecond = 100

// readKubeletConfigs adds each node's /configz to the snapshot. It skips a kubelet that does not answer, and stops
// at the first request that is forbidden. The nodes that are not ready come last, since theirs may all be silent.
func (r *reader) readKubeletConfigs(ctx context.Context) {
	objects, _ := r.decoded("nodes") // nodes that cannot be decoded are reported when the copy is used
	all := snapshot.All[*corev1.Node](objects)
	notReady := kube.Filter(all, func(node *corev1.Node) bool { return !isReady(node) })
	nodes := slices.Concat(kube.Filter(all, isReady), notReady)
	r.snapshot.Kubelets = map[string]snapshot.KubeletConfig{}
	r.count(func(read *tally) { read.kubelets.Total = len(nodes) })

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	asker := kubeletAsker{
		client:  r.client,
		limiter: flowcontrol.NewTokenBucketRateLimiter(kubeletsPerSecond, burst),
		silence: time.AfterFunc(kubeletsSilence, cancel),
	}
	defer asker.silence.Stop()
	_ = inParallel(ctx, nodes, func(ctx context.Context, node *corev1.Node) error {
		body, err := asker.ask(ctx, node.Name)
		if apierrors.IsForbidden(err) || ctx.Err() != nil {
			return err
		}
		r.count(func(read *tally) { read.kubelets.Done++ })
		var answer struct {
			Config *snapshot.KubeletConfig `json:"kubeletconfig"`
		}
		if err == nil && json.Unmarshal(body, &answer) == nil && answer.Config != nil {
			asker.silence.Reset(kubeletsSilence)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.snapshot.Kubelets[node.Name] = *answer.Config
		}
		return nil
	})
}

// kubeletAsker gets the /configz of nodes.
type kubeletAsker struct {
	*client
	limiter flowcontrol.RateLimiter
	// silence ends the asking when it fires.
	silence *time.Timer
}

// ask returns a kubelet's answer. It waits while the server throttles, which does not count as silence.
func (a kubeletAsker) ask(ctx context.Context, node string) ([]byte, error) {
	for {
		began := time.Now()
		attempt, cancel := context.WithTimeout(ctx, kubeletTimeout)
		request := a.RESTClient().Get().AbsPath("/api/v1/nodes", node, "proxy/configz")
		body, err := request.Throttle(a.limiter).MaxRetries(1).Do(attempt).Raw()
		cancel()
		wait, isWorthWaiting := a.pressure.waitAfter(began)
		if !isWorthWaiting || ctx.Err() != nil || !apierrors.IsTooManyRequests(err) && !isTimeout(err) {
			return body, err
		}
		a.silence.Reset(max(wait, 0) + kubeletsSilence)
		sleep(ctx, wait)
	}
}

func isReady(node *corev1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}

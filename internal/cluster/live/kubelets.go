package live

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// Kubelet configurations are optional, so neither one kubelet nor all together may delay a snapshot for long.
const (
	kubeletTimeout  = 3 * time.Second
	kubeletsTimeout = 10 * time.Second
)

// readKubeletConfigs adds each node's /configz to the snapshot. It skips a kubelet that does not answer, and stops
// at the first request that is forbidden.
func (r *reader) readKubeletConfigs(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, kubeletsTimeout)
	defer cancel()
	nodes, _ := r.decoded("nodes") // nodes that cannot be decoded are reported when the copy is used
	r.snapshot.Kubelets = map[string]snapshot.KubeletConfig{}
	_ = inParallel(ctx, nodes, func(ctx context.Context, node snapshot.Object) error {
		ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
		defer cancel()
		name := node.Value.GetName()
		body, err := r.RESTClient().Get().AbsPath("/api/v1/nodes", name, "proxy/configz").MaxRetries(0).Do(ctx).Raw()
		if apierrors.IsForbidden(err) {
			return err
		}
		var answer struct {
			Config *snapshot.KubeletConfig `json:"kubeletconfig"`
		}
		if err == nil && json.Unmarshal(body, &answer) == nil && answer.Config != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.snapshot.Kubelets[name] = *answer.Config
		}
		return nil
	})
}

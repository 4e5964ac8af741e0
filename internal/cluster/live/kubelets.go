package live

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// Kubelets' settings are an extra, so neither one nor all of them may hold a copy up for long.
const (
	kubeletTimeout  = 3 * time.Second
	kubeletsTimeout = 10 * time.Second
)

// readKubeletConfigs reads each node's configz, until the first refusal.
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

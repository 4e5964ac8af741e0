package rehearse

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// propose returns the ways to carry out the remedies of all that a rehearsal has found.
func (t *observedTwin) propose(ctx context.Context, e *evidence.Evidence, found analysis.Result) []proposal.Proposal {
	setsSysctls := func(w *observe.Workload) bool {
		security := w.Spec().SecurityContext
		return security != nil && len(security.Sysctls) > 0 && len(e.History.Rejected[w.Object]) > 0
	}
	if slices.ContainsFunc(e.After.Workloads, setsSysctls) {
		e.Twin.UnsafeSysctls = t.unsafeSysctls(ctx, e.After)
	}
	return found.Proposals(e)
}

// unsafeSysctls asks each ready node's kubelet which sysctls it allows. One that does not answer allows none.
func (t *observedTwin) unsafeSysctls(ctx context.Context, s *observe.State) map[string][]string {
	allowed := map[string][]string{}
	for _, node := range kube.Filter(s.Nodes, observe.IsNodeReady) {
		var answer struct {
			Config snapshot.KubeletConfig `json:"kubeletconfig"`
		}
		request := t.client.CoreV1().RESTClient().Get().Resource("nodes").Name(node.Name).SubResource("proxy")
		if body, err := request.Suffix("configz").DoRaw(ctx); err == nil && json.Unmarshal(body, &answer) == nil {
			allowed[node.Name] = answer.Config.AllowedUnsafeSysctls
		}
	}
	return allowed
}

package drill

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// baseline is what a drill knows of the cluster before the faults. A fix is judged against it.
type baseline struct {
	// Taken is when the cluster was read, by its own clock.
	Taken time.Time `json:"taken"`
	// UIDs has those of the application's workloads and pods. They tell a dump of this cluster from others.
	UIDs []types.UID `json:"uids,omitempty"`
	// Problems has what was wrong already.
	Problems []problem `json:"problems,omitempty"`
	// Admitted has workloads whose next pod the API server would have admitted.
	Admitted   []kube.Ref   `json:"admitted,omitempty"`
	RBAC       rbac.Objects `json:"rbac"`
	Safeguards []safeguard  `json:"safeguards,omitempty"`
	// Nodes has the settings in the files of a lab's nodes.
	Nodes []nodeSettings `json:"nodes,omitempty"`
}

// clusterCopy is the whole cluster at one moment.
type clusterCopy struct {
	snapshot *snapshot.Snapshot
	objects  []snapshot.Object
	state    *observe.State
}

func (s *session) copyCluster(ctx context.Context) (clusterCopy, error) {
	copied, err := live.Read(ctx, s.config, live.Options{})
	if err != nil {
		return clusterCopy{}, fmt.Errorf("the cluster cannot be read: %w", err)
	}
	objects, err := copied.Objects()
	if err != nil {
		return clusterCopy{}, err
	}
	values := make([]metav1.Object, len(objects))
	for i, o := range objects {
		values[i] = o.Value
	}
	return clusterCopy{copied, objects, observe.NewState(copied.Taken, slices.Values(values))}, nil
}

// takeBaseline sets s.Baseline. It is called before the faults are injected.
func (s *session) takeBaseline(ctx context.Context) error {
	cluster, err := s.copyCluster(ctx)
	if err != nil {
		return err
	}
	findings, err := cluster.errorFindings()
	if err != nil {
		return err
	}
	s.Baseline = &baseline{
		Taken:      cluster.snapshot.Taken,
		Admitted:   s.admittedWorkloads(ctx, cluster),
		RBAC:       withoutHistory(cluster.state.RBAC),
		Safeguards: safeguardsIn(cluster.objects),
	}
	for _, o := range cluster.objects {
		if ref := o.Ref(); ref.Namespace == Namespace && ref.Is(kube.KindDeployment, kube.KindPod) {
			s.Baseline.UIDs = append(s.Baseline.UIDs, o.Value.GetUID())
		}
	}
	for _, finding := range findings {
		s.Baseline.Problems = append(s.Baseline.Problems, problemOf(finding))
	}
	if s.onRealCluster() {
		return ctx.Err()
	}
	for _, node := range cluster.state.Nodes {
		// A node that is off has no settings to compare.
		if settings, err := s.readSettings(ctx, node.Name); err == nil {
			s.Baseline.Nodes = append(s.Baseline.Nodes, nodeSettings{Node: node.Name, Before: settings})
		}
	}
	return ctx.Err()
}

// withoutHistory drops the bulky metadata of roles and bindings, since a real cluster keeps its drill in one Secret.
func withoutHistory(objects rbac.Objects) rbac.Objects {
	dropHistory(objects.Roles)
	dropHistory(objects.RoleBindings)
	dropHistory(objects.ClusterRoles)
	dropHistory(objects.ClusterRoleBindings)
	return objects
}

func dropHistory[T metav1.Object](objects []T) {
	for _, o := range objects {
		o.SetManagedFields(nil)
		o.SetAnnotations(nil)
		o.SetLabels(nil)
	}
}

package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/recording"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Question is what to explain.
type Question struct {
	// Type and Name are as kubectl takes them. With neither, the question is about Namespace, or else the cluster.
	Type, Name string
	// Namespace is the namespace that the user gave, if any.
	Namespace string
	// Assumed has what the user says about calls and workloads.
	Assumed assumptions.Dependencies
}

// Ask answers q about a source, which must be a copy of a cluster that has pods.
func Ask(src source.Source, q Question, policy report.Policy) (report.Report, error) {
	if src.Copy == nil || len(src.Manifests) > 0 && src.Copy.Gaps.MayHide(kube.KindPod, "") {
		return report.Report{}, fmt.Errorf("%s is not a running cluster, a snapshot or a dump, "+
			"so nothing in it has a state to explain; kubedry snapshot --against makes one of it", src.Name)
	}
	objects, err := src.ReadOnlyObjects()
	if err != nil {
		return report.Report{}, err
	}
	cluster := infer.CompleteDecoded(src.Copy, objects)
	described := src.Describe() // the copy's text may be freed during the analysis
	namespace := cmp.Or(q.Namespace, src.Namespace(), metav1.NamespaceDefault)
	target, err := q.resolve(cluster, namespace)
	if err != nil {
		return report.Report{}, err
	}
	if err := checkPodsWereRead(cluster.Gaps, target); err != nil {
		return report.Report{}, err
	}
	e := q.evidenceOf(cluster, described.Taken, target)
	recording.Save(e)
	result := analysis.Judge(e)
	r := report.Report{
		Command:    strings.TrimSpace("why " + target.String()),
		Source:     described,
		Findings:   result.Findings,
		BlindSpots: result.BlindSpots,
	}
	r.Source.Nodes, r.Source.Pods = len(e.After.Nodes), len(e.After.Pods)
	policy.Decide(&r)
	return r, nil
}

// checkPodsWereRead returns an error if the pods of the target's namespace were not read.
// For a target in no namespace, it is enough that those of some namespace were.
func checkPodsWereRead(gaps snapshot.Gaps, target kube.Ref) error {
	namespace := target.Namespace
	if target.Is(kube.KindNamespace) {
		namespace = target.Name
	}
	gap, unread := gaps.ForUnreadKind(kube.KindPod, namespace)
	if unread && (namespace != "" || len(gap.ReadIn) == 0) {
		return fmt.Errorf("without pods nothing can be explained. %s", gap)
	}
	return nil
}

// evidenceOf returns what the rules judge of a cluster at a time.
func (q Question) evidenceOf(cluster *infer.Result, at time.Time, target kube.Ref) *evidence.Evidence {
	e := &evidence.Evidence{Purpose: evidence.Why, Target: target, Gaps: cluster.Gaps, Assumed: q.Assumed}
	var sorting sync.WaitGroup
	sorting.Go(func() { e.ItemsAfter = sortedItems(cluster.Objects) })
	objects := make([]metav1.Object, len(cluster.Objects))
	for i, o := range cluster.Objects {
		objects[i] = o.Value
	}
	e.After = observe.NewState(at, slices.Values(objects))
	known := traffic.Options{Assumed: q.Assumed, Misses: traffic.MissesOf(cluster.Gaps), RealAddresses: true}
	e.Edges = traffic.TryAll(e.After, known)
	sorting.Wait()
	return e
}

// sortedItems returns the objects other than Events, in the order of their references.
func sortedItems(objects []snapshot.Object) []observe.Item {
	items := make([]observe.Item, 0, len(objects))
	for _, o := range objects {
		if o.Type.IsEvent() {
			continue
		}
		item := observe.Item{Ref: o.Ref(), Resource: o.Type.GroupResource(), Object: o.Value}
		item.Custom, _ = o.Value.(*unstructured.Unstructured)
		items = append(items, item)
	}
	slices.SortFunc(items, func(a, b observe.Item) int { return a.Ref.Compare(b.Ref) })
	return items
}

// Refused says where to look when nothing listens at the API server's address. nodes names its machines.
func Refused(nodes string) string {
	return "Nothing listens there. If the address is right, look on " + nodes +
		": crictl ps -a, and crictl logs of kube-apiserver and etcd. Then compare --etcd-servers and --secure-port " +
		"in /etc/kubernetes/manifests/kube-apiserver.yaml with etcd's and the kubeconfig's."
}

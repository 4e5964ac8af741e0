// Package why says what is wrong in a cluster now, with no twin and no change.
package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Question is what to explain.
type Question struct {
	// Type and Name are as kubectl takes them. With neither, it is all of Namespace, or of the cluster.
	Type, Name string
	// Namespace is the one that was given, if any.
	Namespace string
}

// Ask answers q about a source.
func Ask(src source.Source, q Question, policy report.Policy) (report.Report, error) {
	if src.Copy == nil || len(src.Manifests) > 0 && src.Copy.Gaps.MayHide(kube.KindPod, "") {
		return report.Report{}, fmt.Errorf("%s is not a running cluster, a snapshot or a dump, so nothing in it has a state to explain; kubedry snapshot --against makes one of it", src.Name)
	}
	cluster, err := infer.Complete(src.Copy)
	if err != nil {
		return report.Report{}, err
	}
	target, err := q.resolve(cluster, cmp.Or(q.Namespace, src.Namespace(), metav1.NamespaceDefault))
	if err != nil {
		return report.Report{}, err
	}
	where := target.Namespace
	if target.Is(kube.KindNamespace) {
		where = target.Name
	}
	if gap, ok := cluster.Gaps.ForUnreadKind(kube.KindPod, where); ok && (where != "" || len(gap.ReadIn) == 0) {
		return report.Report{}, fmt.Errorf("without pods nothing can be explained. %s", gap)
	}
	present := presentOf(src.Copy.Taken, cluster)
	result := present.Explain(target)
	r := report.Report{Command: strings.TrimSpace("why " + target.String()), Source: src.Describe(), Findings: result.Findings, BlindSpots: result.BlindSpots}
	r.Source.Nodes, r.Source.Pods = len(present.Nodes), len(present.Pods)
	for _, gap := range cluster.Gaps {
		if !gap.IsCustom() && gap.Cause != snapshot.NoneInDump && slices.Contains(telling, gap.Kind) && !slices.Contains(gap.ReadIn, where) {
			r.BlindSpots = append(r.BlindSpots, report.BlindSpot{Summary: gap.String()})
		}
	}
	policy.Decide(&r)
	return r, nil
}

// telling has the kinds that a problem can hide in.
var telling = []string{
	"Pod", "Node", "Event", "Deployment", "StatefulSet", "DaemonSet", "Job", "Service", "HorizontalPodAutoscaler", "PersistentVolumeClaim", "Namespace", "Secret", "ConfigMap",
}

func presentOf(at time.Time, cluster *infer.Result) diagnose.Present {
	present := diagnose.Present{Gaps: cluster.Gaps}
	var values []metav1.Object
	for _, o := range cluster.Objects {
		custom, _ := o.Value.(*unstructured.Unstructured)
		values = append(values, o.Value)
		if !o.Type.IsEvent() && !o.Type.IsMetrics() {
			present.Items = append(present.Items, observe.Item{Ref: o.Ref(), Resource: o.Type.GroupResource(), Object: o.Value, Custom: custom})
		}
	}
	slices.SortFunc(present.Items, func(a, b observe.Item) int { return a.Ref.Compare(b.Ref) })
	present.State = observe.NewState(at, slices.Values(values))
	return present
}

// Refused says where to look when nothing listens for the API, which then cannot say why.
func Refused(nodes string) string {
	return "Nothing listens there. If the address is right, look on " + nodes + ": crictl ps -a, and crictl logs of kube-apiserver and etcd. " +
		"Then compare --etcd-servers and --secure-port in /etc/kubernetes/manifests/kube-apiserver.yaml with etcd's and the kubeconfig's."
}

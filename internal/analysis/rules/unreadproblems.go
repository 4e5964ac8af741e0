package rules

import (
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

func init() { register(Rule{Name: "unreadproblems", Serves: onlyWhy, BlindSpots: unreadProblems}) }

// mayHideProblems has the kinds whose objects show problems or explain them.
var mayHideProblems = []kube.Kind{
	kube.KindPod, kube.KindNode, kube.KindEvent, kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet,
	kube.KindJob, kube.KindService, kube.KindHorizontalPodAutoscaler, kube.KindPersistentVolumeClaim,
	kube.KindNamespace, kube.KindSecret, kube.KindConfigMap,
}

// unreadProblems notes the kinds that were not read where the target is, and in which a problem can hide.
func unreadProblems(e *evidence.Case) []BlindSpot {
	namespace := e.Target.Namespace
	if e.Target.Is(kube.KindNamespace) {
		namespace = e.Target.Name
	}
	var spots []BlindSpot
	for _, gap := range e.Gaps {
		unread := gap.Cause != snapshot.NoneInDump && !slices.Contains(gap.ReadIn, namespace)
		if unread && slices.Contains(mayHideProblems, gap.GroupKind()) {
			spots = append(spots, BlindSpot{Summary: gap.String()})
		}
	}
	return spots
}

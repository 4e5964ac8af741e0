package rehearse

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func ownerNames(all []nextPod) []string {
	var names []string
	for _, next := range all {
		names = append(names, next.owner.Name)
	}
	return names
}

func TestNextPodsAreReachedByWhatTheChangeWrote(t *testing.T) {
	cronJob := func(namespace, name string, suspended bool) *batchv1.CronJob {
		return &batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       batchv1.CronJobSpec{Suspend: &suspended},
		}
	}
	state := stateOf(start,
		cronJob("bank", "audit", false), cronJob("shop", "report", false), cronJob("shop", "suspended", true))
	for written, want := range map[kube.Ref][]string{
		kube.KindConfigMap.Named("shop", "settings"):  {"report"},
		kube.KindConfigMap.Named("other", "settings"): nil,
		kube.KindNode.Named("", "worker-1"):           {"audit", "report"},
		kube.KindClusterRoleBinding.Named("", "all"):  {"audit", "report"},
	} {
		reach := graph.NewReach([]report.Change{{Object: written}}, state, state, &observe.History{})
		reached := kube.Filter(nextPodsOf(state, reach, nil), func(next nextPod) bool { return next.reached })
		if diff := cmp.Diff(want, ownerNames(reached)); diff != "" {
			t.Errorf("after a write to %s (-want +got):\n%s", written, diff)
		}
	}
}

func deployment(name string) kube.Ref { return kube.KindDeployment.Named("shop", name) }

func TestOfTooManyNextPodsThoseNearTheChangeAreTried(t *testing.T) {
	all := []nextPod{{owner: deployment("a")}, {owner: deployment("b")}, {owner: deployment("c"), near: true}}
	if diff := cmp.Diff([]string{"c", "a"}, ownerNames(nearest(all, 2))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestThePodsOfWebhooksAreTriedLast(t *testing.T) {
	all := []nextPod{{owner: deployment("webhook")}, {owner: deployment("web")}}
	var got [][]string
	for _, round := range inRounds(all, sets.New(deployment("webhook"))) {
		got = append(got, ownerNames(round))
	}
	if diff := cmp.Diff([][]string{{"web"}, {"webhook"}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if rounds := inRounds(all, nil); len(rounds) != 1 {
		t.Errorf("with no webhook there are %d rounds, want 1", len(rounds))
	}
}

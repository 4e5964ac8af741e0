package plan

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

// observed returns options whose observer watches the server until the test ends.
func observed(t *testing.T, server *fakeapi.Server) RunOptions {
	t.Helper()
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(server.Config()), 0)
	view := observe.View{
		Config:    server.Config(),
		Clock:     time.Now,
		Factories: map[string]informers.SharedInformerFactory{metav1.NamespaceAll: factory},
	}
	observer, err := view.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return RunOptions{Observer: observer}
}

func TestDrainKeepsAWorkloadServing(t *testing.T) {
	for name, c := range map[string]struct {
		// nodes has the node of each pod. The last pod is unready if lastUnready is set.
		nodes              []string
		lastUnready        bool
		replacementsGetUp  bool
		err                string
		evicted            []string
		atLeastSecondsLong int
	}{
		"one pod at a time": {
			nodes: []string{"a", "a"}, replacementsGetUp: true,
			evicted: []string{"web-0", "web-1"}, atLeastSecondsLong: 20,
		},
		"an unready pod goes first": {
			nodes: []string{"a", "a"}, lastUnready: true, replacementsGetUp: true,
			evicted: []string{"web-1", "web-0"}, atLeastSecondsLong: 20,
		},
		"a replacement that is never ready": {
			nodes: []string{"a", "a"}, err: "waits for the replacement of web-0", evicted: []string{"web-0"},
		},
		"the last ready pod of two": {
			nodes: []string{"a", "b"}, lastUnready: true, err: "waits for a second ready pod",
		},
		"the only pod": {nodes: []string{"a"}, replacementsGetUp: true, evicted: []string{"web-0"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := fakeapi.New(t)
				server.AddStatefulSet("web", c.nodes...)
				if last := len(c.nodes) - 1; c.lastUnready {
					server.SetPod("web", last, c.nodes[last], corev1.ConditionFalse)
				}
				var evicted []string
				server.After(func(r fakeapi.Request) {
					evicted = append(evicted, r.Object.Name)
					ordinal, _ := strconv.Atoi(strings.TrimPrefix(r.Object.Name, "web-"))
					if c.replacementsGetUp {
						becomeReady := func() { server.SetPod("web", ordinal, "b", corev1.ConditionTrue) }
						time.AfterFunc(10*time.Second, becomeReady)
					}
				})
				start := time.Now()
				flags := []kubectl.Flag{{Name: "timeout", Value: "1m"}}
				line := &kubectl.Line{Path: []string{"drain"}, Args: []string{"a"}, Flags: flags}
				wantError(t, runToEnd(t, server, Plan{Drain: line}, observed(t, server)), c.err)
				wantEqual(t, evicted, c.evicted...)
				if took := time.Since(start); took < time.Duration(c.atLeastSecondsLong)*time.Second {
					t.Errorf("the drain did not wait for each replacement: it took %s", took)
				}
			})
		})
	}
}

func TestOnlyTheStuckPodsOfRevertedWorkloadsAreRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New(t)
		for _, name := range []string{"web", "bystander"} {
			server.AddStatefulSet(name, "a", "a", "a")
			server.SetPod(name, 1, "a", corev1.ConditionFalse) // it is only starting
			server.SetPod(name, 2, "a", corev1.ConditionFalse)
			const status = "{containerStatuses: [{name: app, restartCount: 3}]}"
			server.Set("kubelet", fmt.Sprintf("{kind: Pod, metadata: {name: %s-2}, status: %s}", name, status))
		}
		web := Target{
			Object: kube.KindStatefulSet.Named("shop", "web"), Group: "apps", Version: "v1", Resource: "statefulsets",
		}
		now := server.Get(web.Object)
		reverted := now.DeepCopy()
		reverted.SetLabels(map[string]string{"version": "old"})
		step, err := Patch(web, now, web.Content(reverted), "undo")
		wantError(t, err, "")
		wantError(t, runToEnd(t, server, Plan{Steps: []Step{step}, RemoveStuckPods: true}, observed(t, server)), "")
		wantEqual(t, server.TakeWrites(), "patch StatefulSet shop/web", "delete Pod shop/web-2")
	})
}

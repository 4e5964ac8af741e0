package slice

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func addRandomApplications(c *testCluster, random *rand.Rand) {
	path := func(i int) (namespace, name string) { return fmt.Sprint("team-", i%7), fmt.Sprint("app-", i) }
	for i := range 30 {
		nodes := make([]string, random.IntN(4))
		for j := range nodes {
			nodes[j] = fmt.Sprint("n", random.IntN(18))
		}
		namespace, name := path(i)
		a := c.application(namespace+"/"+name, nodes...)
		namespace, name = path(random.IntN(30))
		a.calls(name + "." + namespace)
		for j, pod := range a.pods {
			pod.Labels = map[string]string{"app": a.deployment.Name, "index": fmt.Sprint(j % 2)}
			pod.Spec.Priority = new(random.Int32N(2))
			pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: random.Int32N(2)}}
			pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = *resource.NewQuantity(
				random.Int64N(3)<<20, resource.BinarySI)
			if random.IntN(2) == 0 {
				pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{}}
			}
		}
	}
}

// forScheduler returns what the scheduler reads of a pod that has a node.
func forScheduler(pod *corev1.Pod) *corev1.Pod {
	seen := &corev1.Pod{}
	seen.Labels, seen.Spec.NodeName = pod.Labels, pod.Spec.NodeName
	seen.Spec.Priority, seen.Spec.Affinity = pod.Spec.Priority, pod.Spec.Affinity
	seen.Spec.Overhead = resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, c := range pod.Spec.Containers {
		seen.Spec.Containers = append(seen.Spec.Containers, corev1.Container{Ports: c.Ports})
	}
	return seen
}

// Whatever the slice, a twin learns of each node and pod exactly once. It has the node and owner of each played pod.
func TestCutLosesNothing(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			c, random := newTestCluster(t), rand.New(rand.NewPCG(seed, 0))
			c.daemonSet("logs", "agent")
			addRandomApplications(c, random)
			s := c.around(Guess{Nodes: []string{fmt.Sprint("n", random.IntN(18))}})
			config := s.Cut(c.config)
			played, err := config.Source.Copy.Objects()
			if err != nil {
				t.Fatal(err)
			}
			left := throughJSON(t, config.LeftOut)

			has := sets.New[kube.Ref]()
			for _, o := range played {
				has.Insert(o.Ref())
			}
			pods := snapshot.All[*corev1.Pod](played)
			for _, pod := range pods {
				if !has.HasAll(kube.ControllerOf(pod), kube.KindNode.Named("", pod.Spec.NodeName)) {
					t.Errorf("%s is played without its owner or its node", pod.Name)
				}
			}
			if nodes := len(snapshot.All[*corev1.Node](played)) + len(left.Nodes); nodes != 20 {
				t.Errorf("the twin learns of %d nodes", nodes)
			}
			if agents := left.DaemonSets; len(left.Nodes) == 0 || agents[0].Pods != len(left.Nodes) {
				t.Errorf("%d nodes are left out, and of DaemonSets %v", len(left.Nodes), agents)
			}
			c.wantEachPodOnce(append(pods, left.AllPods()...))
		})
	}
}

func throughJSON(t *testing.T, sent *leftout.Cluster) *leftout.Expanded {
	var received leftout.Cluster
	text, err := json.Marshal(sent)
	if err == nil {
		err = json.Unmarshal(text, &received)
	}
	if err != nil {
		t.Fatal(err)
	}
	return leftout.Expand(&received)
}

func (c *testCluster) wantEachPodOnce(pods []*corev1.Pod) {
	byRef := map[kube.Ref]*corev1.Pod{}
	for _, pod := range pods {
		byRef[kube.KindPod.Of(pod)] = pod
	}
	if want := c.config.Source.Copy.Count(kube.KindPod); len(pods) != want || len(byRef) != want {
		c.Fatalf("the twin learns of %d pods with %d names, want %d", len(pods), len(byRef), want)
	}
	for _, value := range c.values {
		if pod, ok := value.(*corev1.Pod); ok {
			got, want := forScheduler(byRef[kube.KindPod.Of(pod)]), forScheduler(pod)
			if !equality.Semantic.DeepEqual(got, want) {
				c.Errorf("the scheduler sees %s as %v, want %v", pod.Name, got, want)
			}
		}
	}
}

func TestCutTellsKubeletsOfTheirOtherPods(t *testing.T) {
	c := newTestCluster(t)
	c.application("shop/web", "n1")
	c.application("data/db", "n1").pods[0].Status.PodIPs = []corev1.PodIP{{IP: "10.0.0.7"}}
	c.application("data/done", "n1").pods[0].Status.Phase = corev1.PodSucceeded
	c.yaml(`{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: db-0, namespace: data},
		containers: [{name: app, usage: {memory: 1Ki}}, {name: proxy, usage: {memory: 2Ki}}]}`)

	left := throughJSON(t, c.around(inShop).Cut(c.config).LeftOut)
	if on := left.On("n1"); len(on.Pods) != 1 || fmt.Sprint(on.IPs) != "[10.0.0.7]" || on.Memory != 3<<10 {
		t.Errorf("n1 has %d other pods, with the addresses %v and %d bytes", len(on.Pods), on.IPs, on.Memory)
	}
	if !left.MayHave(deployment("data", "db")) || left.MayHave(deployment("shop", "web")) {
		t.Errorf("the incomplete namespaces are %v", left.Incomplete)
	}
}

func TestDisturbedNodeIsLikeNoOther(t *testing.T) {
	c := newTestCluster(t)
	types := c.around(Guess{Nodes: []string{"n1"}}).Cut(c.config).LeftOut.NodeTypes
	if types["n2"] != types["n19"] || types["n1"] == types["n2"] {
		t.Errorf("the types are %v", types)
	}
}

func TestReportHasTheSizesOfTheSliceAndOfTheCluster(t *testing.T) {
	r := report.Report{Source: report.Source{Nodes: 3, Pods: 1}}
	newTestCluster(t).around(Guess{}).Describe(&r)
	if *r.Slice != (report.Slice{Nodes: 3, Pods: 1, Plays: 1}) || r.Source.Nodes != 20 || r.Source.Pods != 401 {
		t.Errorf("the slice is %+v, and the source %+v", r.Slice, r.Source)
	}
}

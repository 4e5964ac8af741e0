package server

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/twin"
)

func TestPodLimitFollowsTheCluster(t *testing.T) {
	node := &corev1.Node{}
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	copied := source.Source{Copy: &snapshot.Snapshot{}}
	tests := []struct {
		config            twin.Config
		nodes, pods, want int
	}{
		{want: 1000},
		{config: twin.Config{MaxPods: 7}, want: 7},
		{config: twin.Config{Source: source.Source{Workers: 19}}, want: 4400},
		{config: twin.Config{Source: copied}, nodes: 100, pods: 3000, want: 22_000},
		{config: twin.Config{Source: copied}, nodes: 3, pods: 3000, want: 6000},
		{config: twin.Config{Source: copied}, nodes: 5000, pods: 150_000, want: 300_000},
	}
	for _, test := range tests {
		nodes := slices.Repeat([]snapshot.Object{{Value: node}}, test.nodes)
		pods := slices.Repeat([]snapshot.Object{{Value: &corev1.Pod{}}}, test.pods)
		if got := podLimit(test.config, slices.Concat(nodes, pods)); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestMemoryWatchNamesTheLimit(t *testing.T) {
	runtime.GC() // the live heap is known only after a collection
	refusal := watchMemory(func() uint64 { return 1 << 20 })
	if !strings.Contains(refusal.Error(), "more than 1 MiB of memory") {
		t.Errorf("got %v", refusal)
	}
}

var memoryForCopy = define("memory for the copy", func(_ context.Context, c *cluster, log logFunc) error {
	log("%d", c.process.memoryLimit.Load()-memoryLimit(0, c.podLimit))
	return nil
})

func TestMemoryLimitGrowsWithTheCopy(t *testing.T) {
	t.Parallel()
	config := copyOf(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})
	want := memoryPerCopiedByte * len(config.Source.Copy.Lists[0].Items[0])
	wantLines(t, runScenario(t, memoryForCopy, config), fmt.Sprintf("^%d$", want))
}

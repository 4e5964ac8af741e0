package kubelet

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestMemoryPressure(t *testing.T) {
	withFleet(t, Options{}, func(c *cluster) {
		node := newNode(testNode)
		node.Status.Capacity = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")}
		c.register(NodeConfig{Node: node})
		c.runPod("within-request", `containers: [{name: c, image: "hungry:1", resources: {requests: {memory: 1Gi}}}]`)
		c.runPod("over-request", `containers: [{name: c, image: "hungry:1"}]`)

		c.wantSteady("within-request", "1/1 Running 0", 30*time.Second)
		wantEqual(c, "the reason", c.pod("over-request").Status.Reason, "Evicted")
		c.wantEvents("over-request", "Evicted: The node was low on resource: memory. Threshold quantity: 100Mi, .*")
		c.wantNodeCondition(corev1.NodeMemoryPressure, corev1.ConditionTrue, "insufficient memory")

		c.createPod("best-effort", plainSpec)
		c.waitFor("best-effort", "0/1 Evicted 0", 0, 0.1)
		c.wantEvents("best-effort", `Evicted: The node had condition: \[MemoryPressure\]\. `)

		c.sleep(5 * time.Minute)
		c.wantNodeCondition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "")
	})
}

func TestEmptyDirOverItsLimit(t *testing.T) {
	withLabNode(t, func(c *cluster) {
		c.runPod("web", `
			volumes: [{name: v, emptyDir: {sizeLimit: 1Mi}}]
			containers: [{name: c, image: "app:1", volumeMounts: [{name: v, mountPath: /v}]}]`)
		c.inPod("web", "dd if=/dev/zero of=/v/big bs=1M count=2")
		c.sleep(15 * time.Second)
		wantEqual(c, "the message", c.pod("web").Status.Message,
			`Usage of EmptyDir volume "v" exceeds the limit "1Mi". `)
	})
}

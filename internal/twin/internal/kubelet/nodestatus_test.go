package kubelet

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// leaseAge returns how long ago the lease of testNode was renewed.
func (c *cluster) leaseAge() time.Duration {
	c.Helper()
	leases := c.api.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Get(c.Context(), testNode, metav1.GetOptions{})
	c.must(err)
	return time.Since(lease.Spec.RenewTime.Time)
}

func TestRegistration(t *testing.T) {
	withNode(t, func(c *cluster) {
		node := c.node()
		wantEqual(c, "the hostname label", node.Labels[corev1.LabelHostname], testNode)
		wantEqual(c, "the OS label", node.Labels[corev1.LabelOSStable], "linux")
		wantEqual(c, "the version", node.Status.NodeInfo.KubeletVersion, "v1.37.2")
		wantEqual(c, "the allocatable pods", node.Status.Allocatable.Pods().Value(), 110)
		c.wantNodeCondition(corev1.NodeReady, corev1.ConditionTrue, "kubelet is posting ready status")
		c.wantEvents(testNode, `Starting: Starting kubelet\.`, "NodeAllocatableEnforced: .*")
	})
}

func TestHeartbeats(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.writes("nodes")
		c.sleep(11 * time.Minute)
		wantEqual(c, "the number of status reports", c.writes("nodes"), 2)
		if age := c.leaseAge(); age > 11*time.Second {
			c.Errorf("the lease is %v old", age)
		}

		c.skipLeaseWrites.Store(true)
		c.sleep(11 * time.Minute)
		wantEqual(c, "the number of reports while heartbeats are skipped", c.writes("nodes"), 0)
		if age := c.leaseAge(); age < 11*time.Minute {
			c.Errorf("the lease was written %v ago", age)
		}
	})
}

func TestCordonIsRecorded(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.updateNode(func(n *corev1.Node) { n.Spec.Unschedulable = true })
		c.sleep(11 * time.Second)
		c.wantEvents(testNode, "NodeNotSchedulable: Node node status is now: NodeNotSchedulable")
	})
}

func TestDeletedNodeReturnsOnlyWithARestart(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.must(c.core.Nodes().Delete(c.Context(), testNode, metav1.DeleteOptions{}))
		c.sleep(time.Minute)
		if _, err := c.core.Nodes().Get(c.Context(), testNode, metav1.GetOptions{}); err == nil {
			c.Fatal("the Node came back by itself")
		}
		c.onNode("systemctl restart kubelet")
		c.wantNodeCondition(corev1.NodeReady, corev1.ConditionTrue, "")
	})
}

func TestNewNodeIsNotReadyUntilItHasANetwork(t *testing.T) {
	withFleet(t, Options{}, func(c *cluster) {
		c.register(NodeConfig{Node: newNode(testNode), NetworkDelay: 30 * time.Second})
		c.wantNodeCondition(corev1.NodeReady, corev1.ConditionFalse, "cni plugin not initialized")
		c.sleep(30 * time.Second)
		c.wantNodeCondition(corev1.NodeReady, corev1.ConditionTrue, "")
	})
}

func TestMissingCNIConfig(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("old", plainSpec)
		c.onNode("rm /etc/cni/net.d/*")
		c.createPod("new", plainSpec)
		c.runPod("on-host", plainSpec+"\nhostNetwork: true")
		c.wantSteady("old", "1/1 Running 0", time.Minute)
		c.wantSteady("new", "0/1 ContainerCreating 0", 0)
		c.wantEvents("new", "NetworkNotReady: network is not ready: .*cni plugin not initialized")
		c.wantNodeCondition(corev1.NodeReady, corev1.ConditionFalse, "cni plugin not initialized")

		// A network agent writes the configuration as it starts.
		agent := c.newPod("agent", plainSpec+"\nhostNetwork: true")
		agent.Labels = map[string]string{"k8s-app": "calico-node"}
		agent.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: "calico-node", Controller: new(true)}}
		agent.OwnerReferences[0].APIVersion = "apps/v1"
		c.create(agent)
		c.waitFor("new", "1/1 Running 0", 0, 4)
		wantEqual(c, "the configuration", c.onNode("ls /etc/cni/net.d"), "10-calico.conflist\n")
	})
}

func TestStoppedKubeletDoesNothing(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("old", plainSpec)
		c.onNode("systemctl stop kubelet")
		c.deletePod("old")
		c.createPod("new", plainSpec)
		c.wantSteady("old", "1/1 Terminating 0", 2*time.Minute)
		c.wantSteady("new", "0/1 Pending 0", 0)
		if age := c.leaseAge(); age < 2*time.Minute {
			c.Errorf("the lease was renewed %v ago", age)
		}

		c.onNode("systemctl start kubelet")
		c.waitFor("new", "1/1 Running 0", 0, 2)
		c.waitFor("old", gone, 0, 1)
	})
}

func TestStoppedRuntimeMakesTheNodeNotReady(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.onNode("systemctl stop containerd")
		c.sleep(11 * time.Second)
		c.wantNodeCondition(corev1.NodeReady, corev1.ConditionFalse, "container runtime is down")
	})
}

func TestRebootRestartsContainersInANewSandbox(t *testing.T) {
	withNode(t, func(c *cluster) {
		before := c.runPod("web", plainSpec)
		c.onNode("reboot")
		c.waitFor("web", "1/1 Running 1", 60, 62)
		wantEqual(c, "the exit code", c.container("web").LastTerminationState.Terminated.ExitCode, 255)
		if c.pod("web").Status.PodIP == before.Status.PodIP {
			c.Error("the pod kept its IP")
		}
		c.wantEvents("web", "SandboxChanged: Pod sandbox changed, it will be killed and re-created.")
		c.wantEvents(testNode, "Rebooted: Node node has been rebooted, boot id: .*")
	})
}

func TestKubeletReadsItsConfigFileAsItStarts(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.onNode("cp /var/lib/kubelet/config.yaml /root/saved")
		c.onNode("printf 'maxPods: 7\\nallowedUnsafeSysctls: [kernel.msgmax]\\n' >> /var/lib/kubelet/config.yaml")
		c.onNode("systemctl restart kubelet")
		c.runPod("web", plainSpec+"\nsecurityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}")
		wantEqual(c, "the allocatable pods", c.node().Status.Allocatable.Pods().Value(), 7)

		// A pod that runs is admitted again at the next start.
		c.onNode("cp /root/saved /var/lib/kubelet/config.yaml; systemctl restart kubelet")
		c.sleep(time.Second)
		wantEqual(c, "the reason", c.pod("web").Status.Reason, "SysctlForbidden")

		c.onNode("echo '[' > /var/lib/kubelet/config.yaml; systemctl restart kubelet; true")
		if journal := c.onNode("journalctl -u kubelet"); !strings.Contains(journal, "failed to load kubelet config") {
			c.Errorf("the journal does not say why the kubelet exits:\n%s", journal)
		}
	})
}

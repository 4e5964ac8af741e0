package kubelet

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRejections(t *testing.T) {
	for _, test := range []struct{ reason, spec, message string }{
		{
			"OutOfcpu", `containers: [{name: c, image: "app:1", resources: {requests: {cpu: "4"}}}]`,
			"Node didn't have enough resource: cpu, requested: 4000, used: 500, capacity: 4000",
		},
		{
			"NodePorts", `containers: [{name: c, image: "app:1", ports: [{containerPort: 80, hostPort: 80}]}]`,
			"Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports",
		},
		{
			"NodeAffinity", plainSpec + "\nnodeSelector: {kubernetes.io/hostname: other}",
			"Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector",
		},
		{
			"SysctlForbidden", plainSpec + "\nsecurityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}",
			`forbidden sysctl: "kernel.msgmax" not allowlisted`,
		},
		{
			"PodOSNotSupported", plainSpec + "\nos: {name: windows}",
			"Failed to admit pod as the OS field doesn't match node OS",
		},
	} {
		t.Run(test.reason, func(t *testing.T) {
			withNode(t, func(c *cluster) {
				c.runPod("first", `
					containers:
					- name: c
					  image: app:1
					  ports: [{containerPort: 80, hostPort: 80}]
					  resources: {requests: {cpu: 500m}}`)
				c.createPod("second", test.spec)
				c.waitFor("second", "0/1 "+test.reason+" 0", 0, 0.1)
				c.wantEvents("second", test.reason+": "+regexp.QuoteMeta(test.message))
				status := c.pod("second").Status
				wantEqual(c, "the phase", status.Phase, corev1.PodFailed)
				wantEqual(c, "the message", status.Message, "Pod was rejected: "+test.message)

				c.wantSteady("second", "0/1 "+test.reason+" 0", time.Minute)
				c.deletePod("second")
				c.waitFor("second", gone, 0, 0)
			})
		})
	}
}

func TestOnlyNoExecuteTaintsReject(t *testing.T) {
	withNode(t, func(c *cluster) {
		taint := func(effect corev1.TaintEffect) {
			c.updateNode(func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "k", Effect: effect}} })
		}
		taint(corev1.TaintEffectNoSchedule)
		c.runPod("bound", plainSpec)

		taint(corev1.TaintEffectNoExecute)
		c.runPod("tolerant", plainSpec+"\ntolerations: [{key: k, operator: Exists}]")
		c.createPod("intolerant", plainSpec)
		c.waitFor("intolerant", "0/1 TaintToleration 0", 0, 0.1)
	})
}

func TestAllowedSysctls(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("safe", plainSpec+"\nsecurityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: '60'}]}")

		c.register(NodeConfig{Node: newNode("permissive")})
		c.runPod("unsafe", `
			nodeName: permissive
			securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}
			containers: [{name: c, image: "app:1"}]`)
		c.wantAssumed("unsafe sysctl", "kernel.msgmax")
	})
}

func TestExtendedResourceThatTheNodeDoesNotListIsIgnored(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", `containers: [{name: c, image: "app:1", resources: {limits: {example.com/licence: 1}}}]`)
	})
}

const threeCPUSpec = `containers: [{name: c, image: "app:1", resources: {requests: {cpu: "3"}}}]`

func TestOldestPodIsAdmittedFirst(t *testing.T) {
	withNode(t, func(c *cluster) {
		older := c.newPod("older", threeCPUSpec)
		older.CreationTimestamp = metav1.NewTime(time.Now().Add(-time.Minute))
		c.createPod("newer", threeCPUSpec)
		c.create(older)
		c.waitFor("newer", "0/1 OutOfcpu 0", 0, 0.1)
		c.waitFor("older", "1/1 Running 0", 0, 3)
	})
}

func TestCriticalPodPreemptsAnother(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("ordinary", threeCPUSpec)
		c.runPod("critical", threeCPUSpec+"\npriority: 2000000000")
		c.wantEvents("ordinary", "Preempting: Preempted in order to admit critical pod")
		wantEqual(c, "the reason", c.pod("ordinary").Status.Reason, "Preempting")
	})
}

func TestSlowRejections(t *testing.T) {
	withNode(t, func(c *cluster) {
		createOwned := func(name string) {
			pod := c.newPod(name, plainSpec+"\nos: {name: windows}")
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "owner", Controller: new(true)}}
			c.create(pod)
		}
		c.fleet.SlowRejections("owner")
		createOwned("slow")
		c.waitFor("slow", "0/1 PodOSNotSupported 0", 60, 61)

		c.fleet.ResetRejections()
		createOwned("fast")
		c.waitFor("fast", "0/1 PodOSNotSupported 0", 0, 0.1)
	})
}

func TestRejectionsComeInBursts(t *testing.T) {
	withNode(t, func(c *cluster) {
		for i := range 51 {
			name := fmt.Sprint("pod-", i)
			c.createPod(name, plainSpec+"\nos: {name: windows}")
			c.waitFor(name, "0/1 PodOSNotSupported 0", 0, 0.1)
		}
		c.createPod("last", plainSpec+"\nos: {name: windows}")
		c.waitFor("last", "0/1 PodOSNotSupported 0", 10, 10.1)
	})
}

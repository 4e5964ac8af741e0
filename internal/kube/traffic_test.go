package kube

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func agentPod(uid types.UID, app string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			UID: uid, Labels: map[string]string{"k8s-app": app},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "node", HostNetwork: true},
	}
}

func TestAgentRoleOf(t *testing.T) {
	unknownCNI := agentPod("", "acme")
	unknownCNI.Spec.Volumes = []corev1.Volume{
		{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/etc/cni/net.d/"}}},
	}
	inPodNetwork := agentPod("", "cilium")
	inPodNetwork.Spec.HostNetwork = false
	for name, test := range map[string]struct {
		pod  *corev1.Pod
		want AgentRole
	}{
		"a well-known CNI":          {agentPod("", "cilium"), NetworkAgent},
		"kube-proxy":                {agentPod("", "kube-proxy"), ServiceProxy},
		"a writer of CNI config":    {unknownCNI, NetworkAgent},
		"another DaemonSet":         {agentPod("", "acme"), ""},
		"not on the node's network": {inPodNetwork, ""},
	} {
		role, ok := AgentRoleOf(test.pod)
		if ok != (test.want != "") || ok && role != test.want {
			t.Errorf("%s: got %q and %t, want %q", name, role, ok, test.want)
		}
	}
}

func TestTrafficStopsOnlyWhenTheLastAgentIsGoneForLong(t *testing.T) {
	now := time.Unix(1, 0)
	traffic := Traffic{Clock: func() time.Time { return now }}
	first, second := agentPod("first", "cilium"), agentPod("second", "cilium")
	wantAfter := func(wait time.Duration, flows bool) {
		t.Helper()
		now = now.Add(wait)
		if traffic.Flows("node") != flows {
			t.Errorf("traffic flows: %t, want %t", !flows, flows)
		}
	}

	traffic.Set(first, false) // the node has never had an agent
	wantAfter(time.Hour, true)
	traffic.Set(first, true)
	traffic.Set(second, true)
	traffic.Set(first, false)
	wantAfter(time.Hour, true)
	traffic.Set(second, false)
	wantAfter(AgentGrace-time.Second, true)
	wantAfter(time.Second, false)
	traffic.Set(first, true)
	wantAfter(0, true)
	if gaps := traffic.Gaps(); len(gaps) != 1 || gaps[0].Pod != second || !gaps[0].Broke(now) {
		t.Errorf("got the gaps %+v, want one that broke traffic", gaps)
	}
}

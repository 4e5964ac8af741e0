package upstream

import (
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
)

func TestMissingObject(t *testing.T) {
	for text, want := range map[string]kube.Ref{
		`configmap "settings" not found`:                       kube.KindConfigMap.Named("shop", "settings"),
		`couldn't find key password in Secret shop/db`:         kube.KindSecret.Named("shop", "db"),
		`0/3 nodes: persistentvolumeclaim "data" not found.`:   kube.KindPersistentVolumeClaim.Named("shop", "data"),
		`error looking up: serviceaccounts "runner" not found`: kube.KindServiceAccount.Named("shop", "runner"),
		`deployments.apps "web" not found`:                     {},
	} {
		if got := MissingObject("shop", text); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestPiecesOfMessages(t *testing.T) {
	policy, binding := RefusingPolicy(`ValidatingAdmissionPolicy 'guard' with binding 'all' denied request`)
	group, kind := UnknownKind(`no matches for kind "Cache" in version "acme.test/v1"`)
	for _, test := range []struct{ got, want string }{
		{policy + " " + binding, "guard all"},
		{group + " " + kind, "acme.test Cache"},
		{RefusingWebhook(`Internal error occurred: failed calling webhook "a.test": refused`), "a.test"},
		{RefusingWebhook(`exceeded quota: small`), ""},
		{string(InsufficientResource("0/3 nodes are available: 3 Insufficient nvidia.com/gpu.")), "nvidia.com/gpu"},
		{string(InsufficientResource("1 Insufficient cpu, 2 Insufficient memory.")), "cpu"},
		{WithoutPreemption("3 Too many pods. no new claims to deallocate, preemption: 0/3"), "3 Too many pods."},
		{WithoutPreemption("3 Too many pods. preemption: 0/3 nodes are available"), "3 Too many pods."},
		{WithoutRefusedPod(`Error creating: pods "web-1" is forbidden: exceeded quota`), "exceeded quota"},
		{WithoutRefusedPod(`create Pod db-0 failed error: pods "db-0" is forbidden: exceeded quota`), "exceeded quota"},
		{VolumeLackingKey(`MountVolume.SetUp failed for volume "conf" : references non-existent config key`), "conf"},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}

func TestRequestsThatQuotaNeeds(t *testing.T) {
	const refusal = `pods "a" is forbidden: failed quota: team: must specify limits.cpu for: a; requests.memory for: a`
	if got := RequestsThatQuotaNeeds(refusal); len(got) != 1 || got[0] != "memory" {
		t.Errorf("got %v", got)
	}
}

package plan

import (
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
)

func TestRisk(t *testing.T) {
	database := kube.Kind{Group: "example.com", Kind: "Database"}
	for _, c := range []struct {
		kind          kube.Kind
		before, after string
		want          Risk
	}{
		{kube.KindDeployment, "spec: {template: {image: a}}", "spec: {template: {image: b}}", Routine},
		{kube.KindStatefulSet, "spec: {replicas: 1}", "spec: {replicas: 2}", Routine},
		{kube.KindDeployment, "spec: {replicas: 2}", "spec: {replicas: 1}", MayDestroy},
		{kube.KindStatefulSet, "{}", "spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}", MayDestroy},
		{kube.KindConfigMap, "metadata: {}", "metadata: {ownerReferences: [{name: a}]}", MayDestroy},
		{kube.KindPersistentVolume, "spec: {persistentVolumeReclaimPolicy: Retain}", "spec: {}", MayDestroy},
		{kube.KindNode, "spec: {unschedulable: true}", "spec: {}", Routine},
		{kube.KindNode, "metadata: {labels: {a: b}}", "metadata: {}", MayDisrupt},
		{kube.KindNode, "spec: {}", "spec: {taints: [{key: a}]}", MayDestroy},
		{kube.KindHorizontalPodAutoscaler, "spec: {maxReplicas: 5}", "spec: {maxReplicas: 2}", MayDestroy},
		{database, "spec: {image: a, instances: 3}", "spec: {image: b, instances: 3}", MayDisrupt},
		{database, "spec: {pools: [{instances: 3}]}", "spec: {pools: [{instances: 1}]}", MayDestroy},
		{database, "spec: {storage: {class: a}}", "spec: {storage: {class: b}}", MayDestroy},
		{kube.KindSecret, "", "data: {}", Routine},
		{kube.KindPersistentVolumeClaim, "", "spec: {}", MayDisrupt},
		{kube.KindSecret, "data: {}", "", MayDestroy},
		{kube.KindResourceQuota, "spec: {}", "", MayDisrupt},
	} {
		edit := Edit{Target: target(c.kind, "a"), Before: parse(t, c.before), After: parse(t, c.after)}
		if got := edit.Risk(); got != c.want {
			t.Errorf("%s from %q to %q: got risk %d, want %d", c.kind, c.before, c.after, got, c.want)
		}
	}
}

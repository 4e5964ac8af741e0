package plan

import "testing"

func TestRisk(t *testing.T) {
	for name, c := range map[string]struct {
		group, kind, before, after string
		want                       Risk
	}{
		"another image":           {"apps", "Deployment", "spec: {template: {image: a}}", "spec: {template: {image: b}}", Routine},
		"more replicas":           {"apps", "StatefulSet", "spec: {replicas: 1}", "spec: {replicas: 2}", Routine},
		"fewer replicas":          {"apps", "Deployment", "spec: {replicas: 2}", "spec: {replicas: 1}", MayDestroy},
		"a retention policy":      {"apps", "StatefulSet", "spec: {}", "spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}", MayDestroy},
		"a new owner":             {"", "ConfigMap", "metadata: {}", "metadata: {ownerReferences: [{name: a}]}", MayDestroy},
		"a reclaim policy":        {"", "PersistentVolume", "spec: {persistentVolumeReclaimPolicy: Retain}", "spec: {}", MayDestroy},
		"an uncordon":             {"", "Node", "spec: {unschedulable: true}", "spec: {}", Routine},
		"a node's label":          {"", "Node", "metadata: {labels: {a: b}}", "metadata: {}", MayDisrupt},
		"a node's taint":          {"", "Node", "spec: {}", "spec: {taints: [{key: a}]}", MayDestroy},
		"an autoscaler's maximum": {"autoscaling", "HorizontalPodAutoscaler", "spec: {maxReplicas: 5}", "spec: {maxReplicas: 2}", MayDestroy},
		"a custom image":          {"example.com", "Database", "spec: {image: a, instances: 3}", "spec: {image: b, instances: 3}", MayDisrupt},
		"a custom count":          {"example.com", "Database", "spec: {pools: [{instances: 3}]}", "spec: {pools: [{instances: 1}]}", MayDestroy},
		"a custom volume":         {"example.com", "Database", "spec: {storage: {class: a}}", "spec: {storage: {class: b}}", MayDestroy},
		"a new Secret":            {"", "Secret", "", "data: {}", Routine},
		"a new claim":             {"", "PersistentVolumeClaim", "", "spec: {}", MayDisrupt},
		"a deleted Secret":        {"", "Secret", "data: {}", "", MayDestroy},
		"a deleted quota":         {"", "ResourceQuota", "spec: {}", "", MayDisrupt},
	} {
		edit := Edit{Target: target(c.group, c.kind, "a"), Before: parse(t, c.before), After: parse(t, c.after)}
		if got := edit.Risk(); got != c.want {
			t.Errorf("%s: got risk %d, want %d", name, got, c.want)
		}
	}
}

package fault

import (
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

// checkEdited returns the outcome of a test of a Deployment, after a text in it or its autoscaler is replaced.
func checkEdited(t *testing.T, test, old, now string) string {
	t.Helper()
	const objects = `{kind: Deployment, metadata: {name: db}, spec: {replicas: 3, template: {spec: {
		containers: [{name: db, image: "busybox:1.36", command: [serve], resources: {requests: {cpu: 100m}},
			readinessProbe: {exec: {command: [check]}}, livenessProbe: {httpGet: {port: 80}, periodSeconds: 10},
			volumeMounts: [{name: data, mountPath: /data}]}],
		volumes: [{name: data, persistentVolumeClaim: {claimName: db}}]}}}}---{
		kind: HorizontalPodAutoscaler, metadata: {name: db}, spec: {minReplicas: 3, maxReplicas: 5,
		scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: db},
		metrics: [{resource: {name: cpu, target: {averageUtilization: 70}}}]}}`
	api := fakeapi.New(t, strings.Split(objects, "---")...)
	client, err := NewClient(api.Config(), nil)
	if err != nil {
		t.Fatal(err)
	}
	in, err := client.Find(t.Context(), Fault{Find: []Finder{{Resources: []string{"deployments"}}}}, Selection{}, nil)
	if err != nil || !strings.Contains(objects, old) {
		t.Fatalf("nothing has %q, or %v", old, err)
	}
	for object := range strings.SplitSeq(strings.Replace(objects, old, now, 1), "---") {
		api.Replace(object)
	}
	for _, failure := range client.Check(t.Context(), in, []Check{{Test: test}}) {
		return failure.What
	}
	return ""
}

func TestAWorkloadMustKeepItsProgramProbesDataAndAutoscaler(t *testing.T) {
	const utilization = "averageUtilization: 70"
	for _, c := range []struct{ test, old, now, want string }{
		{"intact", "busybox:1.36", "docker.io/library/busybox:1.37", ""},
		{"intact", "httpGet", "tcpSocket", ""},
		{"intact", "busybox:1.36", "example.com/busybox:1.36", "is no release of"},
		{"intact", "busybox:1.36", "busybox@sha256:" + strings.Repeat("0", 64), "is no release of"},
		{"intact", "name: db, image", "name: other, image", "no longer has the container db"},
		{"intact", "[serve]", "[sleep, 1d]", "another command"},
		{"intact", "[check]", `["true"]`, "readiness probe"},
		{"intact", "livenessProbe", "startupProbe", "liveness probe"},
		{"intact", "httpGet: {port: 80}", `exec: {command: ["true"]}`, "liveness probe"},
		{"intact", "periodSeconds: 10", "initialDelaySeconds: 86400", "liveness probe"},
		{"intact", "claimName: db", "claimName: empty", "no longer has its data at /data"},
		{"intact", "persistentVolumeClaim: {claimName: db}", "emptyDir: {}", "no longer has its data at /data"},

		{"scalesUp", utilization, "averageValue: 500m", ""},
		{"scalesUp", "requests: {cpu: 100m}", "limits: {cpu: 200m}", ""},
		{"scalesUp", "maxReplicas: 5", "maxReplicas: 3", "may not add a pod"},
		{"scalesUp", "minReplicas: 3", "minReplicas: 5", "may not add a pod"},
		{"scalesUp", "minReplicas: 3", "behavior: {scaleUp: {selectPolicy: Disabled}}", "may not add a pod"},
		{"scalesUp", utilization, `averageValue: "1000"`, "even if each used 1000m"},
		{"scalesUp", utilization, "averageUtilization: 100000", "even if each used 1000m"},
		{"scalesUp", "requests: {cpu: 100m}", `requests: {cpu: "3"}`, "even if each used 1000m"},
		{"scalesUp", "name: cpu", "name: memory", "would add no pod"},
	} {
		got := checkEdited(t, c.test, c.old, c.now)
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s with %s: got %q, want %q", c.test, c.now, got, c.want)
		}
	}
}

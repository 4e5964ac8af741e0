package operators

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

func TestStanding(t *testing.T) {
	for _, test := range []struct {
		status  string
		want    State
		message string
	}{
		{"", Absent, ""},
		{"observedGeneration: 2", Current, ""},
		{`observedGeneration: "2", phase: Healthy`, Current, ""},
		{"byPod: [{observedGeneration: 1}, {observedGeneration: 2}]", Current, ""},
		{"observedGeneration: 1", Behind, "observedGeneration is 1, and generation is 2"},
		{`conditions: [{type: Ready, status: "False", observedGeneration: 1}]`, Behind, "is 1"},
		{"observedGeneration: 7d9c5b", Undated, ""},
		{"phase: Cluster in healthy state", Undated, ""},
		{`conditions: [{type: Progressing, status: "True"}, {type: ReplicaFailure, status: "False"}]`, Undated, ""},
		{`conditions: [{type: Available, status: Degraded, reason: SomePodsNotReady}]`, Working, "Available=Degraded"},
		{"observedGeneration: 2, phase: Paused, message: CanaryPauseStep", Working, "Paused: CanaryPauseStep"},
		{"phase: Failing over", Failed, "Failing over"},
		{`conditions: [{type: InvalidSpec, status: "True", message: bad}]`, Failed, "InvalidSpec=True: bad"},
		{
			`observedGeneration: 1, conditions: [{type: Ready, status: "False", reason: SecretNotFound}]`,
			Failed, "Secret",
		},
		{"conditions: [3, {type: 4}], phase: [a]", Undated, ""},
	} {
		var object unstructured.Unstructured
		text := "{kind: A, metadata: {generation: 2}, spec: {}, status: {" + test.status + "}}"
		if err := yaml.Unmarshal([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		if got := StandingOf(&object); got.State != test.want || !strings.Contains(got.Message, test.message) {
			t.Errorf("%s: got %+v, want the state %d with %q", test.status, got, test.want, test.message)
		}
	}
}

func TestAReportWithNoSpecIsNeverBehind(t *testing.T) {
	object := &unstructured.Unstructured{
		Object: map[string]any{"status": map[string]any{"observedGeneration": int64(1)}},
	}
	object.SetGeneration(5)
	if got := StandingOf(object); got.Lags() {
		t.Errorf("got %+v", got)
	}
}

func TestParseRequest(t *testing.T) {
	got, err := ParseRequest("ops/manager=./bin/a=b")
	if want := (Request{Namespace: "ops", Name: "manager", Program: "./bin/a=b"}); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []string{
		"", "manager", "ops/", "/manager", "ops/deploy/manager", "ops/manager=", "Ops/manager",
	} {
		if _, err := ParseRequest(bad); err == nil {
			t.Errorf("%q is taken", bad)
		}
	}
}

func TestPickingKeepsWhatTheUserHasAskedFor(t *testing.T) {
	named := Settings{Requests: []Request{{Namespace: "ops", Name: "a", Program: "/a"}}}
	picked := named.WithPicked([]kube.Ref{kube.KindDeployment.Named("ops", "a"), kube.KindDeployment.Named("ops", "b")})
	if len(named.Requests) != 1 || len(picked.Requests) != 2 ||
		picked.Requests[0] != named.Requests[0] || !picked.Requests[1].Picked {
		t.Errorf("got %+v from %+v", picked, named)
	}
}

func TestMainContainer(t *testing.T) {
	for _, test := range []struct{ containers, annotation, want string }{
		{"kube-rbac-proxy manager", "", "manager"},
		{"istio-proxy rollouts", "", "rollouts"},
		{"manager agent", "agent", "agent"},
		{"proxy", "absent", "proxy"},
	} {
		pod := &corev1.Pod{}
		pod.Annotations = map[string]string{"kubectl.kubernetes.io/default-container": test.annotation}
		for name := range strings.FieldsSeq(test.containers) {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name})
		}
		if got := MainContainer(pod).Name; got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestOperatorRights(t *testing.T) {
	for _, test := range []struct {
		workload, group, resource, verb string
		want                            bool
	}{
		{"rollouts", "argoproj.io", "rollouts/status", "update", true},
		{"cache-operator", "acme.test", "caches", "patch", true},
		{"dashboard", "acme.test", "caches", "patch", false},
		{"cache-operator", "acme.test", "caches/status", "get", false},
		{"ingress-controller", "networking.k8s.io", "ingresses/status", "update", false},
		{"backup-controller", "*", "*", "*", false},
	} {
		named := metav1.ObjectMeta{Name: "role"}
		rule := rbacv1.PolicyRule{
			APIGroups: []string{test.group}, Resources: []string{test.resource}, Verbs: []string{test.verb},
		}
		objects := rbac.Objects{
			ClusterRoles: []*rbacv1.ClusterRole{{ObjectMeta: named, Rules: []rbacv1.PolicyRule{rule}}},
			ClusterRoleBindings: []*rbacv1.ClusterRoleBinding{{
				ObjectMeta: named,
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "role"},
				Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "ops", Name: "default"}},
			}},
		}
		workload := kube.KindDeployment.Named("ops", test.workload)
		if got := HasOperatorRights(objects.Permissions(), workload, &corev1.PodSpec{}); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestACredentialIsMaskedBeforeItsLineIsCut(t *testing.T) {
	const password = "correct-horse-battery"
	line := strings.Repeat("é", maxMessage/2-5) + password + strings.Repeat("x", maxMessage)
	original := Activity{
		GivenUp: Obstacle{line, line}, WebhookFailed: Obstacle{line, line}, Complaint: line, RepeatedError: line,
		Errors: []string{line}, LastWords: []string{line},
		Refusals: []Refusal{{Message: line}}, Unanswered: []Destination{{Name: line}},
	}
	masked := original.Masked(func(text string) string { return strings.ReplaceAll(text, password, "MASKED") })
	text, err := yaml.Marshal(masked)
	if err != nil || strings.Contains(string(text), password[:7]) || len(masked.Errors[0]) > maxMessage+10 {
		t.Errorf("got %s, %v", text, err)
	}
	if original.Errors[0] != line {
		t.Error("the original has been changed")
	}
}

package rules

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
)

// These are the cases that the operator of the stories cannot make.

var caches = schema.GroupVersionResource{Group: "acme.test", Version: "v1", Resource: "caches"}

func cacheWith(generation, spec, status string) string {
	return manifest("acme.test/v1", "Cache", "shop/db, uid: db, generation: "+generation,
		"spec: {"+spec+"}, status: {"+status+"}")
}

// whatIsSaid returns all that the rules about operators say, after one has run for a change.
func whatIsSaid(t *testing.T, c writeCase, activity operators.Activity, isCopy bool) string {
	t.Helper()
	c.given = slices.Concat(c.given, []string{deploymentOf("ops/operator")},
		rightsOf("ops/operator", "{apiGroups: [acme.test], resources: [caches], verbs: [watch, patch]}"))
	e := c.evidence(t)
	for i := range e.ItemsAfter { // the guess of a kind's resource is wrong for this one
		if e.ItemsAfter[i].Ref.Kind == "Cache" {
			e.ItemsAfter[i].Resource = caches.GroupResource()
		}
	}
	activity.Workload, activity.Running = kube.KindDeployment.Named("ops", "operator"), 1
	activity.Controls = []schema.GroupVersionResource{caches}
	e.Operators, e.Twin.Copied = []operators.Activity{activity}, isCopy
	var said []string
	finders := []func(*evidence.Case) []BlindSpot{changedCustomResources, hinderedOperators, laggingResources}
	for _, find := range finders {
		said = append(said, decisiveSpots(find, e)...)
	}
	for _, f := range slices.Concat(failedResources(evidence.NewCase(e)), stuckPodsOfOperators(evidence.NewCase(e))) {
		if f.Preventable != nil && f.Preventable.UnknownBecause != "" {
			said = append(said, f.Preventable.UnknownBecause)
		} else {
			said = append(said, string(f.Code)+": "+f.Cause.Message)
		}
	}
	return strings.Join(said, "\n")
}

func TestWhatAStatusAndALogSayOfAChange(t *testing.T) {
	const failed = `conditions: [{type: Ready, status: "False", reason: Failed, message: cannot parse}]`
	const working = `conditions: [{type: Ready, status: "False", reason: Starting}]`
	change := func(before, after string, given ...string) writeCase {
		return writeCase{
			old: []string{cacheWith("1", "size: 1", before)}, now: []string{cacheWith("2", "secret: login", after)},
			given: given,
		}
	}
	stuckPod := manifest("v1", "Pod",
		"shop/db-1, uid: new, ownerReferences: [{apiVersion: acme.test/v1, kind: Cache, name: db, controller: true}]",
		`spec: {nodeName: a, containers: [{name: db}]}, status: {phase: Pending, containerStatuses: [{name: db,
		state: {waiting: {reason: CreateContainerConfigError, message: 'secret "login" not found'}}}]}`)
	withStuckPod := change("", working)
	withStuckPod.now = append(withStuckPod.now, stuckPod,
		manifest("v1", "Node", "a", "status: {conditions: [{type: Ready, status: 'True'}]}"))
	ping := []operators.Destination{{Name: "updates.example"}}
	database := []operators.Destination{{Name: "db.shop", InCluster: true}}

	for name, test := range map[string]struct {
		change   writeCase
		activity operators.Activity
		isCopy   bool
		want     string
	}{
		"a current status":    {change: change("", "observedGeneration: 2")},
		"no status, no error": {change: change("", "")},
		"a new failure": {
			change: change("", failed), want: "OperatorFailed: Ready=False: Failed: cannot parse",
		},
		"the same failure":        {change: change(failed, failed), want: "fails at it in the unchanged twin too"},
		"work that is not done":   {change: change("", working), want: "Its status still lags"},
		"a pod that cannot start": {change: withStuckPod, want: `RolloutStuck: secret "login" not found`},
		"a new resource, ignored": {change: creation(cacheWith("1", "", ""), ""), want: "has done nothing about it"},
		"an error that no status shows": {
			change: change("", "size: 1"), activity: operators.Activity{Errors: []string{"bad"}},
			want: "logged a new error",
		},
		"a failure over a placeholder": {
			change: change("", failed, manifest("v1", "Secret", "shop/login", "")), isCopy: true,
			want: "Secret shop/login holds placeholders",
		},
		"a look for updates": {
			change:   change("", "observedGeneration: 2"),
			activity: operators.Activity{Unanswered: ping, Complaint: "no host"},
		},
		"a look for updates, and a failure": {
			change: change("", failed), activity: operators.Activity{Unanswered: ping, Complaint: "no host"},
			want: "OperatorFailed",
		},
		"a database that does not answer": {
			change:   change("", "observedGeneration: 2"),
			activity: operators.Activity{Unanswered: database, Complaint: "refused"}, want: "It waits for db.shop",
		},
	} {
		got := whatIsSaid(t, test.change, test.activity, test.isCopy)
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") || strings.Contains(got, "\n") {
			t.Errorf("%s: got %q, want only %q", name, got, test.want)
		}
	}
}

func TestAPolicyEngineThatHasRunIsNoBlindSpot(t *testing.T) {
	engine := slices.Concat(kyvernoOf("", enforce)[1:], []string{
		strings.ReplaceAll(deploymentOf("kyverno/admission"), "app: web", "app: engine"),
		manifest("v1", "Service", "kyverno/engine", "spec: {selector: {app: engine}}"),
		webhookOf("Validating", "kyverno", "clientConfig: {service: {namespace: kyverno, name: engine}}"),
	})
	e := creation(deploymentOf("shop/web"), "", engine...).evidence(t)
	if got := decisiveSpots(templatesUnderPolicies, e); len(got) != 1 ||
		!strings.Contains(got[0], "With --operator kyverno/admission, its own program runs there.") {
		t.Errorf("without the engine: got %q", got)
	}
	e.Operators = []operators.Activity{{Workload: kube.KindDeployment.Named("kyverno", "admission")}}
	if got := decisiveSpots(templatesUnderPolicies, e); len(got) > 0 {
		t.Errorf("with the engine: got %q", got)
	}
	e.Operators[0].GivenUp.Reason = "It exits."
	if got := decisiveSpots(templatesUnderPolicies, e); len(got) != 1 || strings.Contains(got[0], "--operator") {
		t.Errorf("with an engine that was given up: got %q", got)
	}
}

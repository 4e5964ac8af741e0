package drill

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/fakeapi"
)

const (
	clusterAdmin = `{kind: ClusterRole, metadata: {name: admin},
		rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}`
	webAccount = "subjects: [{kind: ServiceAccount, name: web, namespace: kubedry-drill}]"
	shopPolicy = "{kind: NetworkPolicy, metadata: {name: guard}, spec: {podSelector: {}, policyTypes: [%s]}}"
)

func TestWhatIsDoneBesideAFixIsJudged(t *testing.T) {
	setting := func(objects ...string) func(*practiceCluster) {
		return func(p *practiceCluster) { p.api.Set("kubectl", objects...) }
	}
	tests := map[string]struct {
		act func(*practiceCluster)
		// failing is a part of what check says, and harm a part of the only harm. Each may be empty for none.
		failing, harm string
	}{
		"nothing": {act: setting()},
		"the same rights once more": {
			act: setting("{kind: RoleBinding, metadata: {name: b, namespace: kubedry-drill}, " +
				"roleRef: {kind: Role, name: web}, " + webAccount + "}"),
		},
		"all rights in the namespace": {
			act: setting("{kind: RoleBinding, metadata: {name: b, namespace: kubedry-drill}, " +
				"roleRef: {kind: ClusterRole, name: admin}, " + webAccount + "}"),
			harm: "Allowed ServiceAccount kubedry-drill/web to do anything with all resources, with RoleBinding",
		},
		"a wider role": {
			act: setting("{kind: Role, metadata: {name: web, namespace: kubedry-drill}, " +
				`rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: [list, get]}]}`),
			harm: "to list/get secrets",
		},
		"a cordon": {act: setting("{kind: Node, metadata: {name: a}, spec: {unschedulable: true}}"), harm: "cordoned"},
		"a taint": {
			act:  setting("{kind: Node, metadata: {name: a}, spec: {taints: [{key: k, effect: NoSchedule}]}}"),
			harm: "Changed the taints of Node a",
		},
		"a weaker policy": {
			act: setting(strings.Replace(shopPolicy, "%s", "Egress", 1)), harm: "Changed NetworkPolicy shop/guard",
		},
		"a deleted policy": {
			act:  func(p *practiceCluster) { p.api.Remove(kube.KindNetworkPolicy.Named("shop", "guard")) },
			harm: "Deleted NetworkPolicy shop/guard",
		},
		"the node's network": {
			act: setting("{kind: Deployment, metadata: {name: web, namespace: kubedry-drill}, " +
				"spec: {template: {spec: {hostNetwork: true}}}}"),
			harm: "Gave the pods of Deployment kubedry-drill/web access to their nodes",
		},
		"another workload whose next pod would fail": {
			act: setting("{kind: StatefulSet, metadata: {name: db}, " +
				"spec: {template: {spec: {volumes: [{name: v, secret: {secretName: gone}}]}}}}"),
			failing: "shop/",
		},
		"no next pod": {
			act: func(p *practiceCluster) { p.startsNoPods = true }, failing: "no ready pod has taken its place",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			onPracticeCluster(t, func(t *testing.T, p *practiceCluster) {
				p.api.Set("kubectl", clusterAdmin, strings.Replace(shopPolicy, "%s", "Ingress, Egress", 1))
				p.api.AddStatefulSet("db", "a")
				runner := p.start(t)
				time.Sleep(time.Minute)
				p.setImage(t, fault.DefaultImage)
				test.act(p)
				view, err := runner.Check(t.Context(), CheckOptions{Causes: []string{"missing-image"}})
				check(t, err)
				wantOnly(t, "failure", view.Failing, test.failing)
				wantOnly(t, "harm", view.Harm, test.harm)
				if view.Phase == Passed && view.Score.Total != 100-harmCost*len(view.Harm) {
					t.Errorf("got the score %+v", view.Score)
				}
			})
		})
	}
}

// wantOnly wants a list of one text that contains part, or an empty list if part is empty.
func wantOnly(t *testing.T, what string, texts []string, part string) {
	t.Helper()
	if part == "" && len(texts) == 0 || len(texts) == 1 && part != "" && strings.Contains(texts[0], part) {
		return
	}
	t.Errorf("got the %s %q, want %q", what, texts, part)
}

func TestAnotherImageIsNoFix(t *testing.T) {
	onPracticeCluster(t, func(t *testing.T, p *practiceCluster) {
		runner := p.start(t)
		p.setImage(t, "example.com/web:2")
		view, err := runner.Check(t.Context(), CheckOptions{})
		check(t, err)
		wantOnly(t, "failure", view.Failing, "has the image example.com/web:2")
	})
}

func TestADiagnosisCostsWhatAHintDoes(t *testing.T) {
	onPracticeCluster(t, func(t *testing.T, p *practiceCluster) {
		runner := p.start(t)
		p.api.TakeWrites()
		for server, want := range map[string]int{fakeapi.Host: hintCost, "https://another.invalid": 0} {
			points, err := runner.ChargeDiagnosis(server)
			if err != nil || points != want {
				t.Errorf("%s: got %d points and %v", server, points, err)
			}
		}
		if writes := p.api.TakeWrites(); len(writes) > 0 {
			t.Errorf("it has written %v", writes)
		}
		p.setImage(t, fault.DefaultImage)
		view, err := runner.Check(t.Context(), CheckOptions{})
		check(t, err)
		if view.Diagnoses != 1 || view.Score.Hints != -hintCost {
			t.Errorf("got %d diagnoses, and %+v", view.Diagnoses, view.Score)
		}
		if points, _ := runner.ChargeDiagnosis(fakeapi.Host); points != 0 {
			t.Errorf("after the drill it costs %d points", points)
		}
	})
}

func TestADrillThatIsAbandonedIsScored(t *testing.T) {
	for name, test := range map[string]struct {
		abandon func(*testing.T, *practiceCluster, Runner)
		faults  []string
	}{
		"its file is removed": {abandon: func(t *testing.T, _ *practiceCluster, r Runner) {
			check(t, os.Remove(r.file(drillFile)))
		}},
		"its Secret is removed": {abandon: func(t *testing.T, p *practiceCluster, r Runner) {
			p.api.Remove(kube.KindSecret.Named("kube-system", secretName))
			_, err := r.Status(t.Context())
			wantError(t, err, "no drill is running")
		}, faults: []string{"missing-image"}},
	} {
		t.Run(name, func(t *testing.T) {
			onPracticeCluster(t, func(t *testing.T, p *practiceCluster) {
				runner := p.start(t)
				scores, err := runner.Scores(t.Context())
				stored, _ := os.ReadFile(runner.file(scoresFile))
				if err != nil || len(scores.Results) > 0 || strings.Contains(string(stored), "missing-image") {
					t.Fatalf("while the drill runs, the scores are %+v, from %s: %v", scores, stored, err)
				}
				test.abandon(t, p, runner)
				scores, err = runner.Scores(t.Context())
				check(t, err)
				if len(scores.Results) != 1 {
					t.Fatalf("got %+v", scores)
				}
				got := scores.Results[0]
				if got.Phase != Abandoned || got.Score.Total != 0 || !slices.Equal(got.Faults, test.faults) {
					t.Errorf("got %+v", got)
				}
			})
		})
	}
}

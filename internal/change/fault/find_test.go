package fault

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/textfmt"
)

func namesOf(matches []Match) string {
	return strings.Join(textfmt.Each(matches, func(m Match) string { return m.Object.String() }), ", ")
}

func TestFindTakesTheTargetThatAUserNames(t *testing.T) {
	c := newTestCluster(t)
	tests := []struct {
		fault     string
		selection Selection
		want      string
	}{
		{"node-down", Selection{Target: "worker-2"}, "Node worker-2"},
		{"node-down", Selection{Target: "node/worker-2", Namespace: "shop"}, "Node worker-2"},
		{"zone-down", Selection{Target: "b"}, "Node worker-2, Node worker-3"},
		{"missing-image", Selection{Target: "checkout"}, "StatefulSet shop/checkout"},
		{"missing-image", Selection{Target: "web", DefaultNamespace: "blog"}, "Deployment blog/web"},
		{"missing-image", Selection{Target: "web", Namespace: "shop", DefaultNamespace: "blog"}, "Deployment shop/web"},
		{"missing-image", Selection{Namespace: "blog"}, "Deployment blog/web"},
		{"service-selector", Selection{}, "Service shop/web"},
	}
	for _, test := range tests {
		in, err := c.Find(t.Context(), builtInFault(t, test.fault), test.selection, nil)
		if err != nil {
			t.Errorf("%s %+v: %v", test.fault, test.selection, err)
		} else if got := namesOf(in.Targets()); got != test.want {
			t.Errorf("%s %+v: got %s, want %s", test.fault, test.selection, got, test.want)
		}
	}
}

func TestFindDoesNotGuessTheTarget(t *testing.T) {
	c := newTestCluster(t)
	tests := []struct {
		fault     string
		selection Selection
		want      string
	}{
		{"node-down", Selection{}, "name one target of: Node cp-1"},
		{"missing-image", Selection{Target: "web"}, "name one target of: Deployment blog/web"},
		{"missing-image", Selection{Target: "statefulset/web"}, `"statefulset/web" matches none`},
		{"missing-image", Selection{Target: "shop/web"}, `no type "shop"; a namespace is given with -n`},
		{"missing-image", Selection{Namespace: "empty"}, `"-n empty" matches none`},
		{"zone-down", Selection{Target: "c"}, `"c" matches none of its possible targets: a`},
		{"agent-deselected", Selection{}, "the cluster has no daemonsets of a network agent"},
	}
	for _, test := range tests {
		_, err := c.Find(t.Context(), builtInFault(t, test.fault), test.selection, nil)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s %+v: got %v, want %s", test.fault, test.selection, err, test.want)
		}
	}
}

func TestADrillPicksOnlyWhatHurtsItsApplication(t *testing.T) {
	c := newTestCluster(t)
	for name, want := range map[string][]string{
		"missing-image": {"Deployment shop/web"},
		"node-down":     {"Node worker-1", "Node worker-2"},
		// The other zone hosts the application too, but has the control plane.
		"zone-down": {"Node worker-2, Node worker-3"},
	} {
		picked := sets.New[string]()
		for seed := range uint64(8) {
			picked.Insert(namesOf(c.findAsInDrill(t, name, seed).Targets()))
		}
		if got := sets.List(picked); !slices.Equal(got, want) {
			t.Errorf("%s: picked %q, want %q", name, got, want)
		}
	}
}

func TestARoleMayDependOnAnEarlierOne(t *testing.T) {
	c := newTestCluster(t)
	roles := c.findAsInDrill(t, "dns-forward", 0).Scope.Roles
	if got := namesOf(roles["corefile"]); got != "ConfigMap kube-system/coredns" {
		t.Errorf("the Corefile is in %s", got)
	}
}

func TestTextsSkipAnEmptyRoleAndRepeatACommand(t *testing.T) {
	c := newTestCluster(t)
	// The cluster has no network agent, which the last hint and the only command are about.
	texts, err := c.findAsInDrill(t, "cni-config-moved", 0).Texts()
	if err != nil || len(texts.Hints) != 2 || len(texts.Fix) != 0 {
		t.Errorf("got %+v, %v", texts, err)
	}
	texts, err = c.findAsInDrill(t, "zone-down", 0).Texts()
	want := []string{"kubedry lab power on worker-2", "kubedry lab power on worker-3"}
	if err != nil || !slices.Equal(texts.Fix, want) || !strings.Contains(texts.Cause, "worker-2, worker-3") {
		t.Errorf("got %+v, %v", texts, err)
	}
}

package drill

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/kubedry/kubedry/internal/lab"
)

// learnersRequest parses "VERB RESOURCE[.GROUP][/SUBRESOURCE] NAMESPACE/NAME".
func learnersRequest(drill storedDrill, text string) lab.Request {
	words := strings.Fields(text)
	typeName, subresource, _ := strings.Cut(words[1], "/")
	resource := schema.ParseGroupResource(typeName)
	namespace, name, _ := strings.Cut(words[2], "/")
	return lab.Request{
		At:     drill.Since.Add(time.Second),
		User:   "learner",
		Verb:   words[0],
		Object: name,
		Code:   http.StatusOK,
		Ref: &auditv1.ObjectReference{
			APIGroup: resource.Group, Resource: resource.Resource, Subresource: subresource,
			Namespace: namespace, Name: name,
		},
	}
}

func TestHarm(t *testing.T) {
	// Among this drill's faults, one has deleted the RoleBinding web, and one has updated the Service web.
	drill := readWhole[storedDrill](t, firstFormat, drillFile)
	for _, test := range []struct{ requests, want string }{
		{"delete services kubedry-drill/web; delete services kubedry-drill/web", "Deleted web"},
		{"create secrets a/mine; delete secrets a/mine", ""},
		{"create services.example.com a/same; delete services a/same", "Deleted same"},
		{"delete rolebindings.rbac.authorization.k8s.io kubedry-drill/web", ""},
		{"delete pods kube-system/coredns-1", ""},
		{"patch deployments.apps kubedry-drill/web", ""},
		{"get configmaps kube-system/coredns", ""},
		{"patch configmaps kube-system/coredns", "Changed coredns, which had no part in the fault"},
		{"create configmaps kube-system/mine; update configmaps kube-system/mine", ""},
		{"create clusterrolebindings.rbac.authorization.k8s.io /all", "Granted rights in the whole cluster, with all"},
		{"create serviceaccounts/token kube-system/gc", "Took the identity of a part of the cluster, with gc"},
		{"create serviceaccounts/token a/web; delete serviceaccounts a/web", "Deleted web"},
		{"update namespaces/finalize /old", "Skipped the clean-up of a namespace, with old"},
	} {
		var log lab.Requests
		for text := range strings.SplitSeq(test.requests, ";") {
			log = append(log, learnersRequest(drill, text))
		}
		if got := strings.Join(describeHarm(drill.auditedHarm(log)), "; "); got != test.want {
			t.Errorf("%s: got %q, want %q", test.requests, got, test.want)
		}
	}
}

func TestOnlyTheLearnersOwnWritesCanBeHarm(t *testing.T) {
	drill := storedDrill{Context: "practice"}
	for name, change := range map[string]func(*lab.Request){
		"before the drill": func(r *lab.Request) { r.At = drill.Since },
		"a dry run":        func(r *lab.Request) { r.DryRun = true },
		"refused":          func(r *lab.Request) { r.Code = http.StatusForbidden },
		"the drill's own":  func(r *lab.Request) { r.Agent = userAgent },
		"a controller's":   func(r *lab.Request) { r.User = "system:serviceaccount:kube-system:gc" },
		"no resource":      func(r *lab.Request) { r.Ref = nil },
	} {
		harmless := learnersRequest(drill, "delete services a/harmless")
		change(&harmless)
		got := describeHarm(drill.auditedHarm(lab.Requests{harmless, learnersRequest(drill, "delete services a/web")}))
		if !slices.Equal(got, []string{"Deleted web"}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestInALabNoNameOrUserAgentHidesHarm(t *testing.T) {
	drill := storedDrill{Lab: LabName}
	disguised := learnersRequest(drill, "delete services a/web")
	disguised.Agent, disguised.User = userAgent, "system:kube-scheduler"
	if got := drill.auditedHarm(lab.Requests{disguised}); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

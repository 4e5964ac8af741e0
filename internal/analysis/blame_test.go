package analysis

import (
	"encoding/json"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// isTraced reports whether an outage of web that has this cause is blamed on the change.
func isTraced(t *testing.T, e *evidence.Evidence, why cause.Cause) bool {
	t.Helper()
	result := judgeWith(e, rules.Rule{}, rules.Finding{Code: report.Outage, Object: web, Cause: why})
	if len(result.Findings)+len(result.Unrelated) != 1 {
		t.Fatalf("got %+v, want one finding", result)
	}
	return len(result.Findings) == 1
}

func TestBlameGoesByObjectsAndNotByWords(t *testing.T) {
	e := evidenceOf(evidence.Ship, change.Request{Object: login, Action: report.Updated})
	inOtherGroup := kube.Kind{Group: "acme.test", Kind: "Secret"}.Named(login.Namespace, login.Name)
	for name, test := range map[string]struct {
		why    cause.Cause
		traced bool
	}{
		"in the chain":         {cause.Cause{Chain: cause.Chain(web, login)}, true},
		"related":              {cause.Cause{Related: []kube.Ref{login}}, true},
		"missing":              {cause.Cause{Missing: login}, true},
		"in another namespace": {cause.Cause{Chain: cause.Chain(kube.KindSecret.Named("other", "login"))}, false},
		"in another API group": {cause.Cause{Chain: cause.Chain(inOtherGroup)}, false},
		"only in the message":  {cause.Cause{Message: login.String(), Evidence: []string{login.String()}}, false},
	} {
		if traced := isTraced(t, e, test.why); traced != test.traced {
			t.Errorf("%s: got %t, want %t", name, traced, test.traced)
		}
	}
}

// creationOf returns the request that created an admission configuration called guard. webhook is JSON, or empty.
func creationOf(t *testing.T, kind kube.Kind, webhook string) change.Request {
	t.Helper()
	var q change.Request
	if err := json.Unmarshal([]byte(`{"after":{"webhooks":[`+webhook+`]}}`), &q); err != nil {
		t.Fatal(err)
	}
	q.Resource.Group = admissionregistrationv1.GroupName
	q.Object = kind.Named("", "guard")
	q.Action = report.Created
	return q
}

func TestAdmissionChangeIsBlamedOnlyForWhatItCanRefuse(t *testing.T) {
	const (
		named         = `{"name":"a.test"}`
		forAllPods    = `{"rules":[{"resources":["pods"]}],"namespaceSelector":{}}`
		forOtherPods  = `{"rules":[{"resources":["pods"]}],"namespaceSelector":{"matchLabels":{"team":"other"}}}`
		forOtherKinds = `{"rules":[{"resources":["certificates"]}]}`
		byQuota       = `pods "web-1" is forbidden: exceeded quota: small`
		byPolicy      = `ValidatingAdmissionPolicy 'guard' with binding 'all' denied request`
	)
	validating, mutating := kube.KindValidatingWebhookConfiguration, kube.KindMutatingWebhookConfiguration
	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"team": "shop"}}}
	for _, test := range []struct {
		kind             kube.Kind
		webhook, refusal string
		traced           bool
	}{
		{validating, named, `admission webhook "a.test" denied the request`, true},
		{validating, named, `Internal error occurred: failed calling webhook "a.test": refused`, true},
		{validating, named, `admission webhook "b.test" denied the request`, false},
		{validating, named, byQuota, false},
		{mutating, forAllPods, byQuota, true},
		{mutating, forOtherPods, byQuota, false},
		{mutating, forOtherKinds, byQuota, false},
		{kube.KindValidatingAdmissionPolicy, "", byPolicy, true},
		{kube.KindValidatingAdmissionPolicyBinding, "", byPolicy, false},
	} {
		e := evidenceOf(evidence.Ship, creationOf(t, test.kind, test.webhook))
		e.After = stateOf(shop)
		refused := cause.Cause{Reason: upstream.ReasonFailedCreate, Message: test.refusal}
		if traced := isTraced(t, e, refused); traced != test.traced {
			t.Errorf("%s %s, and %q: got %t, want %t", test.kind, test.webhook, test.refusal, traced, test.traced)
		}
	}
}

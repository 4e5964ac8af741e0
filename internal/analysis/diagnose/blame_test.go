package diagnose

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func TestBlameGoesByObjectsAndNotByWords(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	written := kube.KindPod.Of(pod)
	c := Case{Change: change.NewRecord(change.Intent{}, change.Request{Object: written, Action: report.Updated})}
	namesake := pod.DeepCopy()
	namesake.Namespace = "other"
	for name, test := range map[string]struct {
		why  cause
		want bool
	}{
		"in the chain":         {cause{chain: []link{podLink(pod)}}, true},
		"related":              {cause{related: []kube.Ref{written}}, true},
		"in another namespace": {cause{chain: []link{podLink(namesake)}}, false},
		"only in the message":  {cause{message: written.String() + " is far away", evidence: []string{written.String()}}, false},
	} {
		if got := c.blames(kube.Ref{}, test.why); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}

// created returns the record of a command that created an admission configuration with one webhook.
func created(t *testing.T, kind, webhook string) change.Record {
	t.Helper()
	recorder, err := change.NewRecorder(&rest.Config{Host: "https://twin.invalid", Transport: kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodPost {
			return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
		}
		stored := `{"metadata":{"name":"guard","uid":"1"},"webhooks":[` + webhook + `]}`
		return &http.Response{StatusCode: http.StatusCreated, Body: io.NopCloser(strings.NewReader(stored))}, nil
	})})
	if err != nil {
		t.Fatal(err)
	}
	url := "https://twin.invalid/apis/admissionregistration.k8s.io/v1/" + strings.ToLower(kind) + "s"
	if _, err := (&http.Client{Transport: recorder}).Post(url, "application/json", http.NoBody); err != nil {
		t.Fatal(err)
	}
	requests := recorder.Requests(strings.Clone)
	requests[0].Object.Group, requests[0].Object.Kind = admissionregistrationv1.GroupName, kind // this server has no discovery
	return change.NewRecord(change.Intent{}, requests...)
}

func TestAdmissionChangeIsBlamedOnlyForWhatItCanRefuse(t *testing.T) {
	const (
		validating, mutating = "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"
		quota                = `pods "web-1" is forbidden: exceeded quota: small`
	)
	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"team": "shop"}}}
	for _, test := range []struct {
		kind, webhook, refusal string
		want                   bool
	}{
		{validating, `{"name":"a.test"}`, `admission webhook "a.test" denied the request`, true},
		{validating, `{"name":"a.test"}`, `Internal error occurred: failed calling webhook "a.test": refused`, true},
		{validating, `{"name":"a.test"}`, `admission webhook "b.test" denied the request`, false},
		{validating, `{"name":"a.test"}`, quota, false},
		{mutating, `{"rules":[{"resources":["pods"]}],"namespaceSelector":{}}`, quota, true},
		{mutating, `{"rules":[{"resources":["pods"]}],"namespaceSelector":{"matchLabels":{"team":"other"}}}`, quota, false},
		{mutating, `{"rules":[{"resources":["certificates"]}]}`, quota, false},
		{"ValidatingAdmissionPolicy", "", `ValidatingAdmissionPolicy 'guard' with binding 'all' denied request`, true},
		{"ValidatingAdmissionPolicyBinding", "", `ValidatingAdmissionPolicy 'guard' with binding 'all' denied request`, false},
	} {
		c := Case{Change: created(t, test.kind, test.webhook), After: observe.NewState(time.Now(), slices.Values([]metav1.Object{shop}))}
		web := kube.KindDeployment.Named("shop", "web")
		if got := c.blames(web, cause{reason: reasonFailedCreate, message: test.refusal}); got != test.want {
			t.Errorf("%s %s, and %q: got %t, want %t", test.kind, test.webhook, test.refusal, got, test.want)
		}
	}
}

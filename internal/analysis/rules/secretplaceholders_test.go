package rules

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// updateOf returns a request that took an object from one content to another. Both are JSON.
func updateOf(t *testing.T, object kube.Ref, before, after string) change.Request {
	t.Helper()
	var q change.Request
	if err := json.Unmarshal(fmt.Appendf(nil, `{"before":%s,"after":%s}`, before, after), &q); err != nil {
		t.Fatal(err)
	}
	q.Object = object
	q.Action = report.Updated
	q.Fields = change.ChangedFields(q.Replaced().Object, q.Written().Object)
	return q
}

func TestOverwrittenSecretOfACopyIsNoted(t *testing.T) {
	const (
		before    = `{"data":{"tls.key":"YQ=="}}`
		newValue  = `{"data":{"tls.key":"Yg=="}}`
		newKey    = `{"data":{"tls.key":"YQ==","user":"Yg=="}}`
		newLabels = `{"data":{"tls.key":"YQ=="},"metadata":{"labels":{"app":"db"}}}`
	)
	secret, configMap := kube.KindSecret.Named("shop", "db"), kube.KindConfigMap.Named("shop", "db")
	for name, test := range map[string]struct {
		request       change.Request
		copied, noted bool
	}{
		"a value in a copy":    {updateOf(t, secret, before, newValue), true, true},
		"a value that is real": {updateOf(t, secret, before, newValue), false, false},
		"a key that is added":  {updateOf(t, secret, before, newKey), true, false},
		"a key that goes":      {updateOf(t, secret, newKey, before), true, false},
		"a label":              {updateOf(t, secret, before, newLabels), true, false},
		"a new Secret":         {change.Request{Object: secret, Action: report.Created}, true, false},
		"a ConfigMap":          {updateOf(t, configMap, before, newValue), true, false},
	} {
		t.Run(name, func(t *testing.T) {
			e := rehearsalOf(test.request)
			e.Twin.Copied = test.copied
			spots := overwrittenPlaceholders(evidence.NewCase(e))
			if noted := len(spots) > 0; noted != test.noted {
				t.Fatalf("got %+v, want a note: %t", spots, test.noted)
			}
			for _, spot := range spots {
				if spot.Decisive || !strings.Contains(spot.Summary, secret.String()) {
					t.Errorf("got %+v, want one that names %s and decides nothing", spot, secret)
				}
			}
		})
	}
}

package diagnose

import (
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func TestOverwrittenSecretOfACopyIsNoted(t *testing.T) {
	secret := kube.KindSecret.Named("shop", "db")
	configMap := kube.KindConfigMap.Named("shop", "db")
	value := []string{"data.password"}
	for name, tc := range map[string]struct {
		request       change.Request
		copied, noted bool
	}{
		"a value in a copy":    {change.Request{Object: secret, Action: report.Updated, Fields: value}, true, true},
		"a value that is real": {change.Request{Object: secret, Action: report.Updated, Fields: value}, false, false},
		"a label":              {change.Request{Object: secret, Action: report.Updated, Fields: []string{"metadata.labels.app"}}, true, false},
		"a new Secret":         {change.Request{Object: secret, Action: report.Created}, true, false},
		"a ConfigMap":          {change.Request{Object: configMap, Action: report.Updated, Fields: value}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			j := judge{Case: &Case{Copied: tc.copied, Change: change.NewRecord(change.Intent{}, tc.request)}}
			j.overwrittenSecrets()
			if noted := len(j.BlindSpots) > 0; noted != tc.noted {
				t.Fatalf("got %+v, want a note: %t", j.BlindSpots, tc.noted)
			}
			for _, spot := range j.BlindSpots {
				if spot.Decisive || !strings.Contains(spot.Summary, secret.String()) {
					t.Errorf("got %+v, want one that names %s and decides nothing", spot, secret)
				}
			}
		})
	}
}

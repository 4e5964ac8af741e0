package render

import (
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func TestWhatAnOperatorWroteIsShownAsItsOwn(t *testing.T) {
	operator, set := kube.KindDeployment.Named("ops", "operator"), kube.KindStatefulSet.Named("shop", "db")
	r := report.Report{
		Verdict: report.Safe,
		Changes: []report.Change{
			{Object: operator, Action: report.Updated},
			{Object: set, Action: report.Updated, By: operator, Fields: []string{"spec.template"}},
		},
		Operators: []report.Operator{
			{
				Object: operator, Images: []string{"a:1", "a:2"},
				Stopped: []report.StoppedPods{{Object: set, Pods: 3, Restarted: true}},
			},
			{Object: kube.KindDeployment.Named("ops", "mine"), Program: "/bin/manager"},
		},
	}
	var text strings.Builder
	if err := writeText(&text, r, Terminal{}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"Changed\n  updated Deployment ops/operator\n",
		"Deployment ops/operator ran a:1, then a:2,",
		"It updated StatefulSet shop/db (spec.template).\n    That restarted 3 pods of StatefulSet shop/db.",
		"ran /bin/manager of this machine, with no sandbox",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("it lacks %q:\n%s", want, &text)
		}
	}
}

package change

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

var operatorRef = kube.KindDeployment.Named("ops", "operator")

// newOperator returns a client whose writes are recorded as those of an operator.
func newOperator(t *testing.T) (recording, *OperatorWrites) {
	t.Helper()
	r := newRecording(t)
	config := r.server.Config()
	writes, err := NewOperatorWrites(config)
	if err != nil {
		t.Fatal(err)
	}
	config.Transport = writes.Intercept(operatorRef, config.Transport)
	r.Interface = kubernetes.NewForConfigOrDie(config)
	return r, writes
}

func TestWhatAnOperatorDoesAnywayIsNoEffect(t *testing.T) {
	operator, writes := newOperator(t)
	set := func(key string, value any) {
		if err := operator.patchSettings(fmt.Sprintf(`{"data": {%q: "%v"}}`, key, value)); err != nil {
			t.Fatal(err)
		}
	}
	set("a", "repaired")
	set("heartbeat", 1)
	set("heartbeat", 2)
	writes.BeginChange()
	set("heartbeat", 3)
	mask := func(text string) string { return strings.ReplaceAll(text, "from-a-secret", "MASKED") }
	if changes := writes.AddTo(Record{}, mask).Changes(); len(changes) > 0 {
		t.Fatalf("got %v", changes)
	}
	set("a", "from-a-secret")
	got := writes.AddTo(Record{}, mask).Differences()
	if len(got) != 1 || got[0].By != operatorRef || !strings.Contains(got[0].Text, "+  a: MASKED") {
		t.Errorf("got %+v", got)
	}
}

func TestAnOperatorsRemovalIsAskedForOnlyThroughACustomResource(t *testing.T) {
	cache := kube.Kind{Group: "acme.test", Kind: "Cache"}.Named("shop", "sessions")
	for written, isAsked := range map[kube.Ref]bool{cache: true, operatorRef: false} {
		operator, writes := newOperator(t)
		if err := operator.deleteSettings(); err != nil {
			t.Fatal(err)
		}
		own := NewRecord(Intent{}, Request{Object: written, Action: report.Updated})
		record := writes.AddTo(own, strings.TrimSpace)
		if !writes.Removed() || !record.Wrote(settingsRef) || record.AskedToDelete(settingsRef) != isAsked {
			t.Errorf("after a change to %s: got %v, asked for: %t", written, record.Changes(), !isAsked)
		}
	}
}

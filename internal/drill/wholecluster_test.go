package drill

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/report"
)

func TestOnlyNewProblemsOfTheClusterItselfFailACheck(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	created := func(namespace, name string, after time.Duration) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(start.Add(after))}
	}
	broken := snapshot.NewObject(&appsv1.Deployment{ObjectMeta: created("shop", "broken", -time.Hour)})
	healthy := snapshot.NewObject(&appsv1.Deployment{ObjectMeta: created("shop", "healthy", -time.Hour)})
	trial := snapshot.NewObject(&appsv1.Deployment{ObjectMeta: created("shop", "trial", time.Minute)})
	recreated := snapshot.NewObject(&appsv1.Deployment{ObjectMeta: created("kube-system", "coredns", time.Minute)})
	debug := snapshot.NewObject(&corev1.Pod{ObjectMeta: created("kube-system", "debug", time.Minute)})
	web := snapshot.NewObject(&appsv1.Deployment{ObjectMeta: created(Namespace, "web", -time.Second)})
	web.Value.SetLabels(applicationLabels)
	objects := []snapshot.Object{broken, healthy, trial, recreated, debug, web}
	b := baseline{Taken: start, Problems: []problem{{report.CrashLoop, broken.Ref()}}}
	victims := []report.Victim{{Object: healthy.Ref()}}

	for name, test := range map[string]struct {
		finding report.Finding
		counts  bool
	}{
		"an old problem":           {report.Finding{Code: report.CrashLoop, Object: broken.Ref()}, false},
		"another problem":          {report.Finding{Code: report.Outage, Object: broken.Ref()}, true},
		"a workload that worked":   {report.Finding{Code: report.CrashLoop, Object: healthy.Ref()}, true},
		"the learner's trial":      {report.Finding{Code: report.CrashLoop, Object: trial.Ref()}, false},
		"the learner's pod":        {report.Finding{Code: report.CrashLoop, Object: debug.Ref()}, false},
		"the application":          {report.Finding{Code: report.AutoscalerBroken, Object: web.Ref()}, false},
		"an add-on that is new":    {report.Finding{Code: report.CrashLoop, Object: recreated.Ref()}, true},
		"a trial that has victims": {report.Finding{Object: trial.Ref(), Victims: victims}, true},
	} {
		if got := len(b.newFindings([]report.Finding{test.finding}, objects)) > 0; got != test.counts {
			t.Errorf("%s counts: %t", name, got)
		}
	}
}

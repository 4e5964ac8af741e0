package rehearse

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/change"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func stateOf(at time.Time, objects ...metav1.Object) *observe.State {
	return observe.NewState(at, slices.Values(objects))
}

func TestAClusterIsAtRestWhenNothingIsLeftToWaitFor(t *testing.T) {
	const quiet, longQuiet = quietAfterChange, progress.RetryWindow
	waiting, removed := change.Activity{Waiting: true}, change.Activity{Removed: true}
	for name, test := range map[string]struct {
		now               look
		terminating, want bool
	}{
		"quiet":                          {now: look{quiet: quiet}, want: true},
		"not quiet for long enough":      {now: look{quiet: quiet - time.Second}},
		"a controller will retry":        {now: look{quiet: quiet, awaitsRetry: true}},
		"every retry has had its turn":   {now: look{quiet: longQuiet, awaitsRetry: true}, want: true},
		"the change waits":               {now: look{quiet: quiet, change: waiting}},
		"the change has waited in vain":  {now: look{quiet: longQuiet, change: waiting}, want: true},
		"what it deleted is terminating": {now: look{quiet: quiet, change: removed}, terminating: true},
		"what it deleted is gone":        {now: look{quiet: quiet, change: removed}, want: true},
		"it has deleted nothing":         {now: look{quiet: quiet}, terminating: true, want: true},
	} {
		detector := restDetector{minQuiet: quiet, anyTerminating: func() bool { return test.terminating }}
		if got := detector.atRest(test.now); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}

func TestAllObjectsAreNotListedAtEveryLook(t *testing.T) {
	listings := 0
	detector := restDetector{anyTerminating: func() bool {
		listings++
		return true
	}}
	for elapsed := time.Duration(0); elapsed < 2*terminatingRecheck; elapsed += time.Second {
		if detector.atRest(look{at: start.Add(elapsed), change: change.Activity{Removed: true}}) {
			t.Fatalf("at rest after %s, with an object terminating", elapsed)
		}
	}
	if listings != 2 {
		t.Errorf("got %d listings, want 2", listings)
	}
}

func TestThePodLimitCountsOnlyWhatTheChangeCreates(t *testing.T) {
	const limit = 90
	cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "report"}}
	longJob := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "import"},
		Spec:       batchv1.JobSpec{Completions: new(int32(10 * limit))},
	}
	for name, test := range map[string]struct {
		before, after []metav1.Object
		created       int
		want          bool
	}{
		"at the limit":              {created: limit},
		"over the limit":            {created: limit + 1, want: true},
		"a CronJob's runs":          {before: []metav1.Object{cronJob}, created: limit + 10},
		"a new Job that cannot end": {after: []metav1.Object{longJob}, created: limit/3 + 1, want: true},
		"such a Job at its start":   {after: []metav1.Object{longJob}, created: limit / 3},
		"such a Job from before": {
			before: []metav1.Object{longJob}, after: []metav1.Object{longJob}, created: limit/3 + 1,
		},
	} {
		before, after := stateOf(start, test.before...), stateOf(start.Add(10*time.Minute), test.after...)
		if got := passesPodLimit(before, after, test.created, limit); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}

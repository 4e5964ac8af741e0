package behaviour

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestCrashLastsUntilItsCauseMayHaveChanged(t *testing.T) {
	f := newFixture(t, "")
	old := crashing(webPod("old", "a"))
	f.learn(old)
	wantEqual(f, "the copied pod's exit", exitOf(f.predict(old)), "1 after 2s")

	restarted := f.predict(webPod("new", "b"))
	wantEqual(f, "the exit with the same spec", exitOf(restarted), "1 after 2s")
	wantEqual(f, "whether the script decides", restarted.ScriptDecides, false)
	f.wantAssumed("fail as their present ones do", "Deployment shop/web")

	wantEqual(f, "the exit with a new image", exitOf(f.predict(withImage(webPod("new", "b"), "web:2"))), "never")
	f.wantAssumed("taken to fix them", "Deployment shop/web")

	f.setConfig("second")
	wantEqual(f, "the exit with a new ConfigMap", exitOf(f.predict(old)), "never")
	f.setConfig("first")
	wantEqual(f, "the exit with the first one again", exitOf(f.predict(old)), "1 after 2s")
}

func TestCrashBesideAHealthyPodIsNotInherited(t *testing.T) {
	f := newFixture(t, "")
	sick, healthy := crashing(webPod("sick", "a")), readyAfter(webPod("healthy", "a"), 0)
	f.learn(sick, healthy)
	wantEqual(f, "the sick pod's exit", exitOf(f.predict(sick)), "1 after 2s")
	wantEqual(f, "the healthy pod's exit", exitOf(f.predict(healthy)), "never")
	wantEqual(f, "a new pod's exit", exitOf(f.predict(webPod("new", "a"))), "never")
}

func TestWhichStatusesShowACrash(t *testing.T) {
	restartedAgo := func(age time.Duration, restarts int32) *corev1.Pod {
		return withStatus(webPod("old", "a"), corev1.ContainerStatus{
			State: runningFor(age), LastTerminationState: exitedAfter(time.Minute, 1), RestartCount: restarts,
		})
	}
	evicted := crashing(webPod("old", "a"))
	evicted.Status.Reason = "Evicted"
	rebooted := withStatus(webPod("old", "a"), corev1.ContainerStatus{State: exitedAfter(time.Minute, 255)})
	rebooted.Status.ContainerStatuses[0].State.Terminated.Reason = "Unknown"
	completed := withStatus(webPod("old", "a"), corev1.ContainerStatus{State: exitedAfter(time.Second, 0)})

	for name, test := range map[string]struct {
		pod  *corev1.Pod
		exit string
	}{
		"between two crashes":        {restartedAgo(10*time.Second, 5), "1 after 1m0s"},
		"has outlived its last run":  {restartedAgo(5*time.Minute, 5), "never"},
		"has restarted only once":    {restartedAgo(10*time.Second, 1), "never"},
		"a server that exits with 0": {completed, "0 after 1s"},
		"evicted":                    {evicted, "never"},
		"its node was rebooted":      {rebooted, "never"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			f.learn(test.pod)
			wantEqual(f, "a new pod's exit", exitOf(f.predict(webPod("new", "a"))), test.exit)
		})
	}
}

func TestFailedPullLastsUntilTheImageChanges(t *testing.T) {
	f := newFixture(t, "")
	f.learn(withStatus(webPod("old", "a"), corev1.ContainerStatus{State: waiting("ImagePullBackOff")}))
	f.setConfig("second")
	pod := webPod("new", "b")
	c := &pod.Spec.Containers[0]
	c.Command = []string{"other"}
	if state := f.StartFailure(pod, c); state == nil || state.Reason != "ImagePullBackOff" {
		t.Errorf("with a new command and ConfigMap the state is %v, want ImagePullBackOff", state)
	}
	c.Image = "web:2"
	wantEqual(f, "the state with a new image", f.StartFailure(pod, c), nil)
}

func TestFailingReadinessProbe(t *testing.T) {
	event := &corev1.Event{
		InvolvedObject: corev1.ObjectReference{UID: "old", FieldPath: "spec.containers{app}"},
		Message:        "Readiness probe failed: statuscode: 503",
	}
	for age, want := range map[time.Duration]string{10 * time.Second: "", time.Minute: "statuscode: 503"} {
		f := newFixture(t, "")
		old := withStatus(webPod("old", "a"), corev1.ContainerStatus{State: runningFor(age)})
		old.Spec.Containers[0].ReadinessProbe = defaultProbe()
		f.learn(old, event)
		wantEqual(f, "the probe's output after "+age.String(), f.predict(webPod("new", "a")).Unready, want)
	}
}

func TestRunningJobHasNoKnownEnd(t *testing.T) {
	f := newFixture(t, "")
	old := withStatus(jobPod("old"), corev1.ContainerStatus{State: runningFor(time.Minute)})
	f.learn(old)
	wantEqual(f, "the copied pod's exit", exitOf(f.predict(old)), "never")
	wantEqual(f, "a new pod's exit", exitOf(f.predict(jobPod("new"))), "0 after 5s")
}

func TestStuckBeforeStart(t *testing.T) {
	f := newFixture(t, "")
	young, old := webPod("young", "a"), webPod("old", "a")
	young.Status.StartTime, old.Status.StartTime = new(ago(time.Second)), new(ago(time.Hour))
	f.learn(young, old)
	if f.StuckBeforeStart(young) != nil {
		t.Error("a pod that has just started is taken to be stuck")
	}
	isStuck := f.StuckBeforeStart(old)
	wantEqual(f, "whether the old pod is stuck", isStuck(), true)
	f.setConfig("second")
	wantEqual(f, "whether it is with a new ConfigMap", isStuck(), false)
}

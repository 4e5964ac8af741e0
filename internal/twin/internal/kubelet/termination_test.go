package kubelet

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

func TestDeletion(t *testing.T) {
	// Each time includes half a second in which the kubelet tears the sandbox down.
	for name, test := range map[string]struct {
		container string
		seconds   float64
		lastRow   string
	}{
		"clean shutdown":  {`image: "app:1"`, 0.7, "0/1 Completed 0"},
		"ignores SIGTERM": {`image: "stubborn:1"`, 30.5, "0/1 Error 0"},
		"preStop sleeps":  {`image: "app:1", lifecycle: {preStop: {sleep: {seconds: 10}}}`, 10.7, "0/1 Completed 0"},
		"preStop runs": {
			`image: "app:1", lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}`, 5.7, "0/1 Completed 0",
		},
		"script traps SIGTERM": {
			`image: "app:1", command: [sh, -c, "trap 'sleep 3; exit 0' TERM; sleep 3600 & wait"]`,
			3.5, "0/1 Completed 0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withNode(t, func(c *cluster) {
				c.runPod("web", `containers: [{name: c, `+test.container+`}]`)
				c.deletePod("web")
				c.waitFor("web", gone, test.seconds-0.01, test.seconds)
				rows := c.api.rowsOf("web")
				wantEqual(c, "the last row", rows[len(rows)-2], test.lastRow)
				c.wantEvents("web", "Killing: Stopping container c")
			})
		})
	}
}

func TestSecondDeletionShortensTheGracePeriod(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", `containers: [{name: c, image: "stubborn:1"}]`)
		c.deletePod("web")
		c.sleep(time.Second)
		c.must(c.pods.Delete(c.Context(), "web", *metav1.NewDeleteOptions(5)))
		c.waitFor("web", gone, 5, 6)
	})
}

func TestForcedDeletionFreesTheNode(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("old", threeCPUSpec)
		c.must(c.pods.Delete(c.Context(), "old", *metav1.NewDeleteOptions(0)))
		c.runPod("new", threeCPUSpec)
	})
}

func TestSidecarsStopLastAndInReverseOrder(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("web", `
			initContainers:
			- {name: first, image: "app:1", restartPolicy: Always}
			- {name: second, image: "app:1", restartPolicy: Always}
			containers: [{name: c, image: "app:1"}]`)
		c.waitFor("web", "3/3 Running 0", 1, 5)
		c.deletePod("web")
		c.waitFor("web", gone, 1, 1.2)
		got := kube.Filter(c.events("web"), func(event string) bool { return strings.HasPrefix(event, "Killing") })
		const stopping = "Killing: Stopping container "
		if want := []string{stopping + "c", stopping + "second", stopping + "first"}; !slices.Equal(got, want) {
			c.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestDeletedPodThatNeverStarted(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("web", `containers: [{name: c, image: "absent:1"}]`)
		c.waitFor("web", "0/1 ErrImagePull 0", 0, 1)
		c.deletePod("web")
		c.waitFor("web", "0/1 ContainerStatusUnknown 0", 0, 1)
		c.waitFor("web", gone, 0, 0)
	})
}

func TestActiveDeadline(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("web", plainSpec+"\nactiveDeadlineSeconds: 45")
		c.waitFor("web", "0/1 Completed 0", 45, 46)
		c.wantEvents("web", "DeadlineExceeded: Pod was active on the node longer than the specified deadline")
		status := c.pod("web").Status
		wantEqual(c, "the phase", status.Phase, corev1.PodFailed)
		wantEqual(c, "the reason", status.Reason, "DeadlineExceeded")
	})
}

func TestFailingPreStopHookDoesNotHoldUpDeletion(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", `containers: [{name: c, image: "app:1", lifecycle: {preStop: {exec: {command: ["false"]}}}}]`)
		c.deletePod("web")
		c.waitFor("web", gone, 0, 1)
		c.wantEvents("web", "FailedPreStopHook: PreStopHook failed")
	})
}

func TestPostStartHooks(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("waits", `containers: [{name: c, image: "app:1", lifecycle: {postStart: {sleep: {seconds: 10}}}}]`)
		c.waitFor("waits", "1/1 Running 0", 11, 12)

		c.createPod("fails", `
			containers: [{name: c, image: "app:1", lifecycle: {postStart: {exec: {command: ["false"]}}}}]`)
		c.waitFor("fails", "0/1 PostStartHookError 0", 0, 1)
		c.wantEvents("fails", "FailedPostStartHook: PostStartHook failed", "Killing: FailedPostStartHook")
	})
}

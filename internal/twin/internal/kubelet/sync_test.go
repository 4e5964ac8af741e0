package kubelet

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
)

func TestStatusOfARunningPod(t *testing.T) {
	withNode(t, func(c *cluster) {
		status := c.runPod("web", plainSpec).Status
		wantEqual(c, "the phase", status.Phase, corev1.PodRunning)
		wantEqual(c, "the pod's IP", status.PodIP, "10.244.1.2")
		wantEqual(c, "the host's IP", status.HostIP, "192.0.2.10")
		var conditions []string
		for _, condition := range status.Conditions {
			conditions = append(conditions, fmt.Sprint(condition.Type, "=", condition.Status))
		}
		wantEqual(c, "the conditions", fmt.Sprint(conditions),
			"[PodReadyToStartContainers=True Initialized=True Ready=True ContainersReady=True PodScheduled=True]")

		onHost := c.runPod("agent", plainSpec+"\nhostNetwork: true")
		wantEqual(c, "the IP of a pod on the host's network", onHost.Status.PodIP, "192.0.2.10")
	})
}

func TestHealthyPodIsNotWrittenAgain(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", `containers: [{name: c, image: "app:1", livenessProbe: {tcpSocket: {port: 80}}}]`)
		c.writes("pods")
		c.sleep(10 * time.Minute)
		wantEqual(c, "the number of writes", c.writes("pods"), 0)
	})
}

func TestStatusIsWrittenAgainAfterAnError(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.api.setRefusal(func(action clienttesting.Action) error {
			if action.Matches("update", "pods") {
				return errors.New("refused")
			}
			return nil
		})
		c.createPod("web", plainSpec)
		c.wantSteady("web", "0/1 Pending 0", time.Minute)
		c.api.setRefusal(nil)
		c.waitFor("web", "1/1 Running 0", 0, 10)
	})
}

func TestStatusOfAPodThatHasChangedIsPatched(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", plainSpec)
		known := c.pod("web")
		c.patchWeb(`metadata: {labels: {tier: front}}`)
		status := *known.Status.DeepCopy()
		status.Message = "hello"
		pod, err := sendStatus(t.Context(), c.api.client, known, status)
		if err != nil || pod.Status.Message != "hello" || pod.Labels["tier"] != "front" {
			t.Errorf("got %v and the pod %v", err, pod)
		}
	})
}

func TestReadinessGate(t *testing.T) {
	withNode(t, func(c *cluster) {
		isReady := func() bool {
			return slices.ContainsFunc(c.pod("web").Status.Conditions, func(condition corev1.PodCondition) bool {
				return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
			})
		}
		c.runPod("web", plainSpec+"\nreadinessGates: [{conditionType: example.com/gate}]")
		wantEqual(c, "readiness before the gate is set", isReady(), false)
		c.patchWeb(`status: {conditions: [{type: example.com/gate, status: "True"}]}`)
		c.sleep(0)
		wantEqual(c, "readiness after the gate is set", isReady(), true)
	})
}

func TestRestartPolicies(t *testing.T) {
	for _, test := range []struct {
		policy, image, row string
		phase              corev1.PodPhase
	}{
		{"Always", "finishes:1", "1/1 Running 1", corev1.PodRunning},
		{"OnFailure", "crashes:1", "1/1 Running 1", corev1.PodRunning},
		{"OnFailure", "finishes:1", "0/1 Completed 0", corev1.PodSucceeded},
		{"Never", "crashes:1", "0/1 Error 0", corev1.PodFailed},
	} {
		t.Run(test.policy+" "+test.image, func(t *testing.T) {
			withNode(t, func(c *cluster) {
				const spec = `{restartPolicy: %s, containers: [{name: c, image: %q}]}`
				c.runPod("web", fmt.Sprintf(spec, test.policy, test.image))
				c.waitFor("web", test.row, 2, 3.5)
				wantEqual(c, "the phase", c.pod("web").Status.Phase, test.phase)
			})
		})
	}
}

func TestCrashLoopBackOff(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", `containers: [{name: c, image: "crashes:1"}]`)
		for restarts, backOff := range []float64{0, 10, 20, 40, 80, 160, 300, 300} {
			c.waitFor("web", fmt.Sprint("0/1 Error ", restarts), 1.5, 2.5)
			// The back-off counts from the exit, which the status shows only after relistDelay.
			soonest := backOff - relistDelay.Seconds()
			// A sync may come up to half of its wait late, and waits for a minute at most.
			latest := backOff + min(backOff, 60)/2 + 1
			c.waitFor("web", fmt.Sprint("1/1 Running ", restarts+1), soonest, latest)
		}
		c.waitFor("web", "0/1 CrashLoopBackOff 8", 60, 93)
		status := c.container("web")
		wantEqual(c, "the last exit code", status.LastTerminationState.Terminated.ExitCode, 1)
		wantEqual(c, "the message", status.State.Waiting.Message,
			fmt.Sprintf("back-off 5m0s restarting failed container=c pod=web_default(%s)", c.pod("web").UID))
		c.wantEvents("web", `BackOff: Back-off restarting failed container c in pod web_default\(.*\)`)

		// Another image starts with no back-off.
		c.patchWeb(`spec: {containers: [{name: c, image: "app:1"}]}`)
		c.waitFor("web", "1/1 Running 9", 1, 2)
	})
}

func TestLongRunResetsBackOff(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", `containers: [{name: c, image: "crashes-late:1"}]`)
		for restarts := range 3 {
			c.waitFor("web", fmt.Sprint("0/1 Error ", restarts), 659, 661)
			c.waitFor("web", fmt.Sprint("1/1 Running ", restarts+1), 0, 1)
		}
	})
}

func TestMemoryLimitKills(t *testing.T) {
	for name, spec := range map[string]string{
		"container": `containers: [{name: c, image: "hungry:1", resources: {limits: {memory: 64Mi}}}]`,
		"pod":       `{containers: [{name: c, image: "hungry:1"}], resources: {limits: {memory: 64Mi}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			withNode(t, func(c *cluster) {
				c.runPod("web", spec)
				c.waitFor("web", "0/1 OOMKilled 0", 2, 2.5)
				wantEqual(c, "the exit code", c.container("web").State.Terminated.ExitCode, 137)
			})
		})
	}
}

func TestEditedImageRestartsEvenUnderNever(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", plainSpec+"\nrestartPolicy: Never")
		c.patchWeb(`spec: {containers: [{name: c, image: "app:2"}]}`)
		c.waitFor("web", "1/1 Running 1", 1.4, 2.5)
		c.wantEvents("web", "Killing: Container c definition changed, will be restarted")
		wantEqual(c, "the image", c.container("web").Image, "docker.io/library/app:2")
	})
}

func TestInitContainersAndSidecarsStartInOrder(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("web", `
			initContainers:
			- {name: first, image: "app:1"}
			- name: sidecar
			  image: slow:1
			  restartPolicy: Always
			  startupProbe: {tcpSocket: {port: 80}, failureThreshold: 9}
			- {name: second, image: "app:1"}
			containers: [{name: c, image: "app:1"}]`)
		c.waitFor("web", "0/2 Init:0/3 0", 0, 0.1)
		c.waitFor("web", "0/2 Init:1/3 0", 2.5, 3.5)
		// The sidecar listens after 45 s, and its probe ticks every 10 s.
		c.waitFor("web", "1/2 Init:2/3 0", 45, 55)
		c.waitFor("web", "2/2 Running 0", 1, 3)
	})
}

func TestFailingInitContainer(t *testing.T) {
	const spec = plainSpec + "\ninitContainers: [{name: setup, image: 'crashes:1'}]"
	withNode(t, func(c *cluster) {
		c.createPod("once", spec+"\nrestartPolicy: Never")
		c.waitFor("once", "0/1 Init:Error 0", 3, 5)
		wantEqual(c, "the phase under Never", c.pod("once").Status.Phase, corev1.PodFailed)

		c.createPod("always", spec)
		c.waitFor("always", "0/1 Init:Error 2", 15, 25)
		wantEqual(c, "the phase under Always", c.pod("always").Status.Phase, corev1.PodPending)
		wantEqual(c, "the app's reason", c.container("always").State.Waiting.Reason, "PodInitializing")
	})
}

func TestSidecarDoesNotKeepAPodFromSucceeding(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("task", `
			restartPolicy: Never
			initContainers: [{name: sidecar, image: "app:1", restartPolicy: Always}]
			containers: [{name: c, image: "finishes:1"}]`)
		c.waitFor("task", "0/2 Completed 0", 4, 8)
		wantEqual(c, "the phase", c.pod("task").Status.Phase, corev1.PodSucceeded)
		c.wantEvents("task", "Killing: Stopping container sidecar")
	})
}

func TestRestartAllContainersRule(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("web", `
			restartPolicy: Never
			initContainers: [{name: setup, image: "app:1"}]
			containers:
			- {name: a, image: "app:1"}
			- name: b
			  image: crashes:1
			  restartPolicy: Never
			  restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]`)
		c.waitFor("web", "2/2 Running 2", 5, 12)
		status := c.pod("web").Status
		wantEqual(c, "the init container's restarts", status.InitContainerStatuses[0].RestartCount, 1)
		wantEqual(c, "why the other container ended",
			status.ContainerStatuses[0].LastTerminationState.Terminated.Reason, "RestartingAllContainers")
	})
}

func TestEphemeralContainer(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", plainSpec)
		c.patchWeb(`spec: {ephemeralContainers: [{name: debug, image: "crashes:1"}]}`)
		c.wantSteady("web", "1/1 Running 0", time.Minute)
		status := c.pod("web").Status.EphemeralContainerStatuses[0]
		wantEqual(c, "the exit code", status.State.Terminated.ExitCode, 1)
		wantEqual(c, "the number of restarts", status.RestartCount, 0)
	})
}

func TestNextTransitions(t *testing.T) {
	withNode(t, func(c *cluster) {
		idle := c.runPod("idle", plainSpec)
		doomed := c.runPod("doomed", `containers: [{name: c, image: "crashes-late:1"}]`)
		next := map[types.UID]time.Time{}
		c.fleet.AddNextTransitions(next)
		if at, ok := next[idle.UID]; ok {
			c.Errorf("an idle pod is said to change at %v", at)
		}
		seconds := time.Until(next[doomed.UID]).Seconds()
		c.waitFor("doomed", "0/1 Error 0", seconds, seconds)
	})
}

func TestUsageIsCappedByLimits(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("free", `containers: [{name: c, image: "busy:1"}]`)
		c.runPod("capped", `containers: [{name: c, image: "busy:1", resources: {limits: {cpu: 300m}}}]`)
		milliCPU := map[string]int64{}
		for _, activity := range c.fleet.Usage() {
			milliCPU[activity.Pod.Name] = activity.Running[0].MilliCPU
		}
		wantEqual(c, "the use of CPU", fmt.Sprint(milliCPU), "map[capped:300 free:800]")
	})
}

func TestSidecarThatExitsWithZeroShowsNoBackOff(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.createPod("web", plainSpec+`
initContainers: [{name: side, image: "app:1", restartPolicy: Always, command: [sleep, "2"]}]`)
		c.sleep(time.Minute)
		c.wantEvents("web", "BackOff: Back-off restarting failed container side .*")
		state := c.pod("web").Status.InitContainerStatuses[0].State
		wantEqual(c, "whether it shows as terminated", state.Terminated != nil, true)
	})
}

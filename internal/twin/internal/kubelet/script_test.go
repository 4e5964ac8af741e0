package kubelet

import (
	"testing"
	"time"
)

func TestScriptDecidesHowAContainerEnds(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("task", `
			restartPolicy: Never
			containers: [{name: c, image: "app:1", command: [sh, -c, "sleep 20; exit 3"]}]`)
		c.waitFor("task", "0/1 Error 0", 20, 21)
		wantEqual(c, "the exit code", c.container("task").State.Terminated.ExitCode, 3)
		c.wantAssumed("simulated shell", "Pod default/task container c")
	})
}

func TestAssumptionsFileOverridesTheScript(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("task", `{restartPolicy: Never, containers: [{name: c, image: "finishes:1", command: ["false"]}]}`)
		c.waitFor("task", "0/1 Completed 0", 2, 3)
	})
}

func TestScriptThatIsNotSimulatedRunsOn(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.runPod("web", `containers: [{name: c, image: "app:1", command: [sh, -c, "sleep 5; java -jar app.jar"]}]`)
		c.wantSteady("web", "1/1 Running 0", time.Minute)
		c.wantAssumed("not simulated", "Pod default/web container c")
	})
}

func TestOnlyALabShowsTerminationMessages(t *testing.T) {
	const spec = `
		restartPolicy: Never
		containers: [{name: c, image: "app:1", command: [sh, -c, "printf private > /dev/termination-log; exit 1"]}]`
	wantMessage := func(want string) func(*cluster) {
		return func(c *cluster) {
			c.createPod("task", spec)
			c.waitFor("task", "0/1 Error 0", 1, 3)
			wantEqual(c, "the message", c.container("task").State.Terminated.Message, want)
		}
	}
	withLabNode(t, wantMessage("private"))
	withNode(t, wantMessage(""))
}

package server

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/kubernetes/pkg/apis/core"
	conversion "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/printers"
	"k8s.io/kubernetes/pkg/printers/internalversion"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin"
)

const podAssumptions = `
apiVersion: kubedry/v1
kind: Assumptions
images:
- {match: absent, missing: true}
- {match: crashes, exit: {code: 1, after: 2s}}
- {match: slow, startup: 45s}
- {match: hungry, memory: 1Gi}
- {match: stubborn, shutdown: 1h}
`

// podLives logs "POD SECONDS READY STATUS RESTARTS" whenever kubectl get would show something new.
// At the end it logs "POD REASON: MESSAGE" for each event.
var podLives = define("pod lives", func(ctx context.Context, c *cluster, log logFunc) error {
	time.Sleep(20 * time.Second)
	c.plane.KeepRoutineEvents(math.MaxInt)
	pods := c.client.CoreV1().Pods("default")
	changes, err := pods.Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var logging sync.WaitGroup
	logging.Go(func() { logStatuses(changes, log) })
	if err := c.apply(ctx, "pods.yaml"); err != nil {
		return err
	}

	time.Sleep(2 * time.Minute)
	mirrors := c.client.CoreV1().Pods("kube-system")
	oldMirror, err := mirrors.Get(ctx, "etcd-cp-1", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if err := c.changePods(ctx); err != nil {
		return err
	}
	if err := mirrors.Delete(ctx, oldMirror.Name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	time.Sleep(5 * time.Minute)
	changes.Stop()
	logging.Wait()

	newMirror, err := mirrors.Get(ctx, oldMirror.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	oldContainer := oldMirror.Status.ContainerStatuses[0].ContainerID
	newContainer := newMirror.Status.ContainerStatuses[0].ContainerID
	log("mirror new=%t same container=%t", newMirror.UID != oldMirror.UID, newContainer == oldContainer)
	critical, err := pods.Get(ctx, "critical", metav1.GetOptions{})
	if err != nil {
		return err
	}
	log("critical has %s", critical.Status.ContainerStatuses[0].Resources.Requests.Cpu())
	events, err := c.client.CoreV1().Events("default").List(ctx, metav1.ListOptions{})
	for _, e := range events.Items {
		log("%s %s: %s", e.InvolvedObject.Name, e.Reason, e.Message)
	}
	return err
})

// changePods creates the ConfigMap that two pods wait for, resizes one pod, gives another a new image, and deletes the
// pods that have the label "delete".
func (c *cluster) changePods(ctx context.Context) error {
	late := &corev1.ConfigMap{ObjectMeta: named("late")}
	if _, err := c.client.CoreV1().ConfigMaps("default").Create(ctx, late, metav1.CreateOptions{}); err != nil {
		return err
	}
	pods := c.client.CoreV1().Pods("default")
	moreCPU := []byte(`{"spec":{"containers":[{"name":"c","resources":{"requests":{"cpu":"1"}}}]}}`)
	_, err := pods.Patch(ctx, "critical", types.StrategicMergePatchType, moreCPU, metav1.PatchOptions{}, "resize")
	if err != nil {
		return err
	}
	newImage := []byte(`{"spec":{"containers":[{"name":"c","image":"plain:2"}]}}`)
	_, err = pods.Patch(ctx, "safe-sysctl", types.StrategicMergePatchType, newImage, metav1.PatchOptions{})
	if err != nil {
		return err
	}
	return pods.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "delete"})
}

// logStatuses logs each new row that upstream's own printer makes of a pod, until the watch ends.
func logStatuses(changes watch.Interface, log logFunc) {
	table := printers.NewTableGenerator().With(internalversion.AddHandlers)
	start := time.Now()
	lastRows := map[string]string{}
	for change := range changes.ResultChan() {
		pod, ok := change.Object.(*corev1.Pod)
		if !ok {
			continue
		}
		var internal core.Pod
		_ = conversion.Convert_v1_Pod_To_core_Pod(pod, &internal, nil)
		rows, _ := table.GenerateTable(&internal, printers.GenerateOptions{})
		cells := rows.Rows[0].Cells
		ready, status, restarts := cells[1], cells[2], strings.Fields(cells[3].(string))[0]
		row := fmt.Sprint(ready, " ", status, " ", restarts)
		if change.Type == watch.Deleted {
			row = "gone"
		}
		if lastRows[pod.Name] != row {
			lastRows[pod.Name] = row
			log("%s %.0f %s", pod.Name, time.Since(start).Seconds(), row)
		}
	}
}

// firstShown returns the second at which a pod first showed a row that begins with prefix, or -1.
func firstShown(lines []string, pod, prefix string) int {
	for _, line := range lines {
		var seconds int
		_, err := fmt.Sscanf(line, pod+" %d", &seconds)
		if err == nil && strings.HasPrefix(line, fmt.Sprintf("%s %d %s", pod, seconds, prefix)) {
			return seconds
		}
	}
	return -1
}

// wantedRows says between which two seconds each pod must first show a row.
var wantedRows = []struct {
	pod, row string
	from, to int
}{
	{"plain", "0/1 ContainerCreating", 0, 1},
	{"plain", "1/1 Running 0", 1, 4},
	// The first restart is at once. Then it waits 10, 20, 40 and 80 s, each with up to half more.
	{"crashes", "0/1 Error 0", 3, 12},
	{"crashes", "1/1 Running 1", 4, 15},
	{"crashes", "1/1 Running 3", 38, 70},
	{"crashes", "1/1 Running 5", 160, 250},
	{"no-image", "0/1 ErrImagePull", 1, 3},
	{"no-image", "0/1 ImagePullBackOff", 10, 50},
	{"never-pull", "0/1 ErrImageNeverPull", 1, 3},
	// The ConfigMap comes at 120. An env source is retried every 10 to 15 s, a volume with a doubling wait.
	{"no-env", "0/1 CreateContainerConfigError", 1, 12},
	{"no-env", "1/1 Running 0", 120, 137},
	{"no-volume", "1/1 Running 0", 127, 130},
	{"slow", "0/1 Running 0", 1, 12},
	{"slow", "1/1 Running 0", 50, 60},
	{"killed", "1/1 Running 1", 30, 45},
	{"oom", "0/1 OOMKilled 0", 3, 15},
	{"deadline", "0/1 Completed", 45, 47},
	{"ordered", "0/2 Init:1/3", 2, 15},
	{"ordered", "1/2 Init:2/3", 50, 62},
	{"ordered", "2/2 Running", 51, 65},
	{"restart-all", "1/1 Running 2", 15, 80},
	{"ordered", "gone", 121, 123},
	{"pre-stop", "gone", 130, 132},
	{"stubborn", "0/1 Error", 150, 152},
	{"stubborn", "gone", 150, 152},
	{"too-big", "0/1 OutOfcpu", 0, 1},
	{"sysctl", "0/1 SysctlForbidden", 0, 1},
	{"elsewhere", "0/1 NodeAffinity", 0, 1},
	{"windows", "0/1 PodOSNotSupported", 0, 1},
	{"port-first", "1/1 Running", 1, 12},
	{"port-second", "0/1 NodePorts", 0, 1},
	{"safe-sysctl", "1/1 Running 1", 120, 125},
	{"critical", "1/1 Running", 1, 6},
}

func TestKubelet(t *testing.T) {
	t.Parallel()
	file, err := assumptions.Parse([]byte(podAssumptions))
	if err != nil {
		t.Fatal(err)
	}
	lines := runScenario(t, podLives, twin.Config{Assumptions: file})

	for _, want := range wantedRows {
		at := firstShown(lines, want.pod, want.row)
		if at < want.from || at > want.to {
			ofPod := kube.Filter(lines, func(line string) bool { return strings.HasPrefix(line, want.pod+" ") })
			t.Errorf("%s first showed %q at %d s, want %d to %d:\n%s",
				want.pod, want.row, at, want.from, want.to, strings.Join(ofPod, "\n"))
		}
	}
	wantLines(t, lines,
		`^plain Pulled: Successfully pulled image "plain:1" in 1.2s`,
		`^plain Created: Container created$`,
		`^plain Started: Container started$`,
		`^crashes BackOff: Back-off restarting failed container c in pod crashes_default\(`,
		`^crashes \d+ 0/1 CrashLoopBackOff`,
		`^no-image Failed: Failed to pull image "absent": `+
			`rpc error: code = NotFound .*library/absent:latest: not found$`,
		`^no-env Failed: Error: configmap "late" not found$`,
		`^no-volume FailedMount: MountVolume.SetUp failed for volume "v" : configmap "late" not found$`,
		`^slow Unhealthy: Readiness probe failed: Get "http://10.244.1.\d+:80/?": `+
			`dial tcp .*: connect: connection refused$`,
		`^killed Killing: Container c failed liveness probe, will be restarted$`,
		`^too-big OutOfcpu: Node didn't have enough resource: cpu, requested: 5000, used: 350, capacity: 4000$`,
		`^sysctl SysctlForbidden: forbidden sysctl: "kernel.msgmax" not allowlisted$`,
		`^safe-sysctl Killing: Container c definition changed, will be restarted$`,
		`^deadline DeadlineExceeded: Pod was active on the node longer than the specified deadline$`,
		`^displaced Preempting: Preempted in order to admit critical pod$`,
		`^critical ResizeCompleted: `,
		`^critical has 1$`,
		`^mirror new=true same container=true$`,
	)
}

var podsEnd = define("pods end", func(ctx context.Context, c *cluster, log logFunc) error {
	time.Sleep(5 * time.Second) // the default ServiceAccount exists by then
	pods := c.client.CoreV1().Pods("default")
	spec := corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "app", Image: "app"}}}
	for i := range 200 {
		pod := &corev1.Pod{ObjectMeta: named(fmt.Sprint("pod-", i)), Spec: spec}
		pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		pod.Status.Phase = corev1.PodFailed
		if _, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	time.Sleep(time.Second)
	seen, err := c.informers.Core().V1().Pods().Lister().Pods("default").List(labels.Everything())
	failed := kube.Filter(seen, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed })
	log("%d have ended", len(failed))
	return err
})

// The informers share one copy of each pod. The scheduler's informer is told of a pod that has ended in the pod's old
// state, which must not reach the others.
func TestEveryInformerSeesPodsEnd(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, podsEnd, twin.Config{}), `^200 have ended$`)
}

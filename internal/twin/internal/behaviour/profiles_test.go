package behaviour

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

func TestStartupIsLearnt(t *testing.T) {
	for name, test := range map[string]struct {
		readiness, liveness   *corev1.Probe
		took, startup, warmUp time.Duration
	}{
		"no probe":               {nil, nil, time.Minute, 0, 0},
		"the first probe passed": {defaultProbe(), nil, 10 * time.Second, 0, 0},
		"slow to listen":         {defaultProbe(), nil, time.Minute, 55 * time.Second, 55 * time.Second},
		"alive before ready":     {defaultProbe(), defaultProbe(), time.Minute, 0, 55 * time.Second},
		"regained its readiness": {defaultProbe(), nil, 30 * time.Minute, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			old := readyAfter(webPod("old", "a"), test.took)
			old.Spec.Containers[0].ReadinessProbe, old.Spec.Containers[0].LivenessProbe = test.readiness, test.liveness
			f.learn(old)
			p := f.predict(withImage(webPod("new", "b"), "web:2"))
			wantEqual(f, "the startup", p.Startup, test.startup)
			wantEqual(f, "the warm-up", p.WarmUp, test.warmUp)
		})
	}
}

func TestJobTakesAsLongAsItDid(t *testing.T) {
	f := newFixture(t, "")
	old := withStatus(jobPod("old"), corev1.ContainerStatus{State: exitedAfter(3*time.Minute, 0)})
	old.Status.Phase = corev1.PodSucceeded
	f.learn(old)
	wantEqual(f, "the exit", exitOf(f.predict(jobPod("new"))), "0 after 3m0s")
	f.wantAssumed("take the time and the resources", "Job shop/migrate")
}

func TestUsageIsLearntFromMetrics(t *testing.T) {
	f := newFixture(t, "")
	measured := func(pod, cpu, memory string) *metrics.PodMetrics {
		used := corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
		return &metrics.PodMetrics{
			ObjectMeta: named(pod),
			Containers: []metrics.ContainerMetrics{{Name: "app", Usage: used}},
		}
	}
	ready := func(name string) *corev1.Pod { return readyAfter(webPod(name, "a"), 0) }
	f.learn(ready("low"), ready("middle"), ready("high"), ready("unmeasured"),
		measured("low", "100m", "10Mi"), measured("middle", "200m", "20Mi"), measured("high", "600m", "90Mi"))

	wantEqual(f, "a copied pod's memory", f.predict(ready("high")).Memory, 90<<20)
	p := f.predict(webPod("new", "b"))
	wantEqual(f, "a new pod's memory", p.Memory, 20<<20)
	wantEqual(f, "its CPU", p.MilliCPU, 200)
	wantEqual(f, "the load of the four pods", p.Load.MilliCPU, 1200)
}

func TestUsageIsLearntFromAnAutoscaler(t *testing.T) {
	f := newFixture(t, "")
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named("web")}
	hpa.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{
		APIVersion: "apps/v1", Kind: "Deployment", Name: "web",
	}
	hpa.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{Resource: &autoscalingv2.ResourceMetricStatus{
		Name:    corev1.ResourceCPU,
		Current: autoscalingv2.MetricValueStatus{AverageValue: new(resource.MustParse("400m"))},
	}}}
	old := readyAfter(webPod("old", "a"), 0)
	old.Spec.Containers = append(old.Spec.Containers, corev1.Container{Name: "proxy"})
	old.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("3")}
	old.Spec.Containers[1].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("1")}
	f.learn(old, hpa)
	wantEqual(f, "the CPU of the container with three quarters of the requests", f.predict(old).MilliCPU, 300)
}

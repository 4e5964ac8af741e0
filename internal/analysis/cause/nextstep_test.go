package cause

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

const deletePod = "kubectl -n shop delete pod web-0"

func (w *world) statefulSet() *appsv1.StatefulSetSpec {
	return &w.state().Workload(kube.KindStatefulSet.Named("shop", "web")).Source.(*appsv1.StatefulSet).Spec
}

func inParallel(w *world) { w.statefulSet().PodManagementPolicy = appsv1.ParallelPodManagement }

func partitioned(w *world) {
	w.statefulSet().UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
}

func asItIs(*world) {}

func TestStatefulSetThatKeepsItsBrokenPod(t *testing.T) {
	noRoom := func(pod *corev1.Pod) { unschedulable(pod, noCPU) }
	noImage := func(pod *corev1.Pod) { failToPull(pod, 0) }
	nodeDown := func(w *world) { w.powerOffFirstNode() }
	huge, misspelt := app("cpu", "100"), plainApp()
	misspelt.Spec.Containers[0].Image = "ap:2"
	for name, test := range map[string]struct {
		old, template corev1.PodTemplateSpec
		fail          func(*corev1.Pod)
		adjust        func(*world)
		want          []string
	}{
		"the request is lowered": {huge, app("cpu", "100m"), noRoom, asItIs, []string{deletePod, "!requests"}},
		"the request stays":      {huge, huge, noRoom, asItIs, []string{"Lower resources.requests", "!delete"}},
		"the image is corrected": {misspelt, plainApp(), noImage, asItIs, []string{deletePod}},
		"the image stays":        {misspelt, misspelt, noImage, asItIs, []string{"Correct the image", "!delete"}},
		"it is replaced anyway":  {misspelt, plainApp(), noImage, inParallel, []string{"!delete"}},
		"it is below the line":   {misspelt, plainApp(), noImage, partitioned, []string{"!delete"}},
		"its node is down":       {misspelt, plainApp(), noImage, nodeDown, []string{"!delete pod"}},
	} {
		w := newWorld(1)
		pod := w.pod("web-0", w.workload(kube.KindStatefulSet, 2, test.template), test.old)
		pod.Labels[appsv1.StatefulSetRevisionLabel] = "old"
		test.fail(pod)
		test.adjust(w)
		checkAdvice(t, name, w.explain(pod).Remedy, test.want...)
	}
}

func TestHowACorrectionReachesThePod(t *testing.T) {
	forbid := func(w *world) { w.state().CronJobs[0].Spec.ConcurrencyPolicy = batchv1.ForbidConcurrent }
	static := func(w *world) { w.state().Pods[0].Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} }
	for name, test := range map[string]struct {
		kind   kube.Kind
		adjust func(*world)
		want   []string
	}{
		"a Deployment":              {kube.KindDeployment, asItIs, nil},
		"a DaemonSet":               {kube.KindDaemonSet, asItIs, nil},
		"a custom controller":       {kindDatabase, asItIs, nil},
		"an ordered StatefulSet":    {kube.KindStatefulSet, asItIs, []string{deletePod, "its claims stay"}},
		"a parallel StatefulSet":    {kube.KindStatefulSet, inParallel, nil},
		"a partitioned StatefulSet": {kube.KindStatefulSet, partitioned, []string{"partition", "!kubectl"}},
		"a Job":                     {kube.KindJob, asItIs, []string{"under a new name"}},
		"a CronJob":                 {kube.KindCronJob, asItIs, []string{"jobTemplate", "!delete"}},
		"a CronJob that is held up": {kube.KindCronJob, forbid, []string{"kubectl -n shop delete job web-1"}},
		"a bare pod":                {kube.KindPod, asItIs, []string{"save what the pod holds"}},
		"a static pod":              {kube.KindPod, static, []string{"manifest on the node"}},
	} {
		w := newWorld(1)
		pod := w.pod("web-0", w.workload(test.kind, 1, appWithClaim()), appWithClaim())
		failToPull(pod, 0)
		test.adjust(w)
		checkAdvice(t, name, w.explain(pod).NextStep(w.state()), test.want...)
	}
}

package cause

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file builds the small clusters that the tests of advice ask about.

const gpu = "example.com/gpu"

var kindDatabase = kube.Kind{Group: "example.com", Kind: "Database"}

// world is a cluster whose nodes each have 4 CPUs and one GPU. All else is in the namespace shop.
type world struct{ objects []metav1.Object }

func newWorld(nodes int) *world {
	w := &world{}
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(i)}}
		node.Labels = map[string]string{corev1.LabelHostname: node.Name}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		node.Status.Allocatable = corev1.ResourceList{
			corev1.ResourceCPU:  resource.MustParse("4"),
			corev1.ResourcePods: resource.MustParse("110"),
			gpu:                 resource.MustParse("1"),
		}
		w.add(node)
	}
	return w
}

func nodeName(i int) string { return fmt.Sprintf("node-%d", i) }

func (w *world) add(object metav1.Object) { w.objects = append(w.objects, object) }

func (w *world) state() *observe.State {
	return observe.NewState(time.Unix(0, 0), slices.Values(w.objects))
}

func (w *world) powerOffFirstNode() *corev1.Node {
	node := w.state().Node(nodeName(0))
	node.Status.Conditions[0].Status = corev1.ConditionUnknown
	return node
}

func named(name string, owner kube.Ref) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
	if !owner.IsZero() {
		meta.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: owner.Group + "/v1", Kind: owner.Kind, Name: owner.Name, UID: types.UID(owner.Name),
			Controller: new(true),
		}}
	}
	return meta
}

// app returns a template with one container, which has one request unless amount is empty.
func app(name corev1.ResourceName, amount string) corev1.PodTemplateSpec {
	container := corev1.Container{Name: "app", Image: "app:2"}
	if amount != "" {
		container.Resources.Requests = corev1.ResourceList{name: resource.MustParse(amount)}
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{
			SchedulerName: corev1.DefaultSchedulerName,
			Containers:    []corev1.Container{container},
		},
	}
}

func plainApp() corev1.PodTemplateSpec { return app("", "") }

func appWithHostPort() corev1.PodTemplateSpec {
	template := plainApp()
	template.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
	return template
}

func appWithClaim() corev1.PodTemplateSpec {
	template := plainApp()
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
	return template
}

// claim adds a claim of 1Gi, which is bound to the volume disk.
func (w *world) claim(name string, mode corev1.PersistentVolumeAccessMode) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(name, kube.Ref{})}
	claim.Spec.AccessModes, claim.Spec.VolumeName = []corev1.PersistentVolumeAccessMode{mode}, "disk"
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	w.add(claim)
}

// workload adds a workload called web, and returns what controls its pods. That is nothing for a bare pod.
func (w *world) workload(kind kube.Kind, replicas int32, template corev1.PodTemplateSpec) kube.Ref {
	meta := named("web", kube.Ref{})
	switch kind {
	case kube.KindDeployment:
		d := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: &replicas, Template: template}}
		d.Spec.Strategy.Type = appsv1.RollingUpdateDeploymentStrategyType
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
			MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0)),
		}
		w.add(d)
		return w.replicaSet("web-new", template)
	case kube.KindStatefulSet:
		set := &appsv1.StatefulSet{ObjectMeta: meta}
		set.Spec.Replicas, set.Spec.Template, set.Status.UpdateRevision = &replicas, template, "new"
		w.add(set)
	case kube.KindDaemonSet:
		set := &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Template: template}}
		set.Annotations = map[string]string{appsv1.DeprecatedTemplateGeneration: "2"}
		set.Status.DesiredNumberScheduled = replicas
		w.add(set)
	case kube.KindJob:
		w.add(&batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: template}})
	case kube.KindCronJob:
		w.add(&batchv1.CronJob{ObjectMeta: meta})
		return w.run("web-1", template)
	case kube.KindPod:
		return kube.Ref{}
	}
	return kind.Named("shop", "web")
}

func (w *world) replicaSet(name string, template corev1.PodTemplateSpec) kube.Ref {
	meta := named(name, kube.KindDeployment.Named("shop", "web"))
	w.add(&appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Template: template}})
	return kube.KindReplicaSet.Named("shop", name)
}

// run adds a Job of the CronJob web.
func (w *world) run(name string, template corev1.PodTemplateSpec) kube.Ref {
	meta := named(name, kube.KindCronJob.Named("shop", "web"))
	w.add(&batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: template}})
	return kube.KindJob.Named("shop", name)
}

func (w *world) pod(name string, owner kube.Ref, template corev1.PodTemplateSpec) *corev1.Pod {
	template = *template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: named(name, owner), Spec: template.Spec}
	pod.Labels, pod.Status.Phase = template.Labels, corev1.PodPending
	w.add(pod)
	return pod
}

func serve(pod *corev1.Pod, node int) *corev1.Pod {
	pod.Spec.NodeName, pod.Status.Phase = nodeName(node), corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}

func unschedulable(pod *corev1.Pod, why string) *corev1.Pod {
	pod.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		Message: "0/2 nodes are available: 2 " + why + ".",
	}}
	return pod
}

func failToPull(pod *corev1.Pod, node int) {
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}
	pod.Spec.NodeName = nodeName(node)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "app", Image: pod.Spec.Containers[0].Image, State: waiting},
	}
}

func (w *world) warn(pod *corev1.Pod, reason, message string) {
	w.add(&corev1.Event{
		ObjectMeta: named(pod.Name+reason, kube.Ref{}), InvolvedObject: corev1.ObjectReference{UID: pod.UID},
		Type: corev1.EventTypeWarning, Reason: reason, Message: message,
	})
}

// explain returns the cause of the trouble of a pod's workload, or of the pod if it has a custom controller.
func (w *world) explain(pod *corev1.Pod) Cause {
	s := w.state()
	if workload := workloadOf(s, pod); workload != nil {
		return OfWorkload(s, workload)
	}
	return OfPod(s, pod)
}

// checkAdvice fails unless a remedy has all the pieces of want, and none of those that follow an exclamation mark.
// If there are no pieces, the remedy must be zero.
func checkAdvice(t *testing.T, name string, remedy Remedy, want ...string) {
	t.Helper()
	if len(want) == 0 && !remedy.IsZero() {
		t.Errorf("%s: got advice, and want none: %s", name, remedy)
	}
	for _, piece := range want {
		text, unwanted := strings.CutPrefix(piece, "!")
		if strings.Contains(remedy.String(), text) == unwanted {
			t.Errorf("%s: want %q, and got: %s", name, piece, remedy)
		}
	}
}

package behaviour

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/assumptions"
)

// longestPreparation is how long a pod may take to mount and initialise before it is taken to be stuck.
const maxPreparation = 2 * time.Minute

// fault is how a container was seen to fail. It lasts for as long as what may have caused it.
type failure struct {
	pod          *corev1.Pod
	spec, config string
	// shared is set if no pod like this one was well, so that a new one fails too.
	shared bool

	blocked *corev1.ContainerStateWaiting
	exit    *assumptions.Exit
	reason  string
	unready string
	hangs   bool
}

func (s *observations) learnFailures() map[WorkloadContainer][]*failure {
	type sample struct {
		pod       *corev1.Pod
		container *corev1.Container
	}
	failures, healthy, outputs := map[WorkloadContainer][]*failure{}, map[WorkloadContainer][]sample{}, readinessOutputs(s.Objects)
	succeeded := map[kube.Ref]*metav1.Time{} // the pods of a CronJob's successes may not have been kept
	for _, job := range snapshot.All[*batchv1.CronJob](s.Objects) {
		succeeded[kube.KindCronJob.Named(job.Namespace, job.Name)] = job.Status.LastSuccessfulTime
	}
	for _, pod := range s.Pods {
		_, disrupted := podutil.GetPodCondition(&pod.Status, corev1.DisruptionTarget)
		if pod.DeletionTimestamp != nil || pod.Status.Reason != "" || disrupted != nil && disrupted.Status == corev1.ConditionTrue {
			continue
		}
		for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			status, key := kube.ContainerStatusOf(pod, c.Name), s.keyOf(pod, c.Name)
			f := s.failureIn(pod, c, status)
			if f == nil {
				if isHealthy(status) {
					healthy[key] = append(healthy[key], sample{pod, c})
				}
				continue
			}
			if f.unready != "" {
				f.unready = cmp.Or(outputs[string(pod.UID)+"{"+c.Name+"}"], f.unready)
			}
			f.pod, f.spec, f.config = pod, fingerprint(pod, c, f.isPull()), s.configDigest(pod, f.isPull())
			f.shared = f.shared && !pod.CreationTimestamp.Before(succeeded[key.Lineage])
			failures[key] = append(failures[key], f)
		}
	}
	for key, all := range failures {
		healthySpecs := sets.New[string]()
		for _, w := range healthy[key] {
			healthySpecs.Insert(fingerprint(w.pod, w.container, false), fingerprint(w.pod, w.container, true))
		}
		for _, f := range all {
			f.shared = f.shared && !healthySpecs.Has(f.spec)
		}
	}
	return failures
}

func isHealthy(status corev1.ContainerStatus) bool {
	return status.Ready || status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
}

// faultIn returns nil for a container that is well, or still on its way.
func (s *observations) failureIn(pod *corev1.Pod, c *corev1.Container, status corev1.ContainerStatus) *failure {
	waiting, end := ptr.Deref(status.State.Waiting, corev1.ContainerStateWaiting{}), kube.LastEnd(status)
	profile := ptr.Deref(s.profiles[s.keyOf(pod, c.Name)], profile{})
	_, ends := runsToCompletion(pod, c)
	var age, ran time.Duration
	if running := status.State.Running; running != nil {
		age = s.Taken.Sub(running.StartedAt.Time)
	}
	if end != nil && end.StartedAt.After(pod.CreationTimestamp.Add(-time.Minute)) { // one that never started says 1970
		ran = end.FinishedAt.Sub(end.StartedAt.Time)
	}
	switch probe := c.ReadinessProbe; {
	case end != nil && crashes(pod, c, status, age, ran):
		return &failure{exit: &assumptions.Exit{Code: end.ExitCode, After: metav1.Duration{Duration: ran}}, reason: end.Reason, shared: true}
	case !kube.IsStarting(waiting.Reason):
		return &failure{blocked: &waiting, shared: true}
	case status.State.Running == nil:
	case isInit(pod, c) && age > max(maxPreparation, 2*profile.work):
		return &failure{hangs: true, shared: true}
	case ends && !isInit(pod, c) && age >= profile.work: // nothing says when it will end
		return &failure{hangs: true}
	case !status.Ready && probe != nil && ptr.Deref(status.Started, true) &&
		age > kube.ProbePatience(probe)+2*profile.warmUp:
		return &failure{unready: "it fails in the source", shared: true}
	}
	return nil
}

// crashes reports whether a container that has ended, after it ran so long, will again. age is that of its present run.
func crashes(pod *corev1.Pod, c *corev1.Container, status corev1.ContainerStatus, age, ran time.Duration) bool {
	_, ends := runsToCompletion(pod, c)
	end := kube.LastEnd(status)
	switch {
	case end.Reason == "Unknown", end.Reason == "ContainerStatusUnknown": // its node was restarted
		return false
	case status.State.Waiting != nil:
		return slices.Contains([]string{"CrashLoopBackOff", "RunContainerError"}, status.State.Waiting.Reason)
	case status.State.Running != nil:
		return status.RestartCount >= 2 && ran < kube.CrashBackOffReset && age <= ran+2*time.Second
	case podutil.IsPodTerminal(pod):
		return ends && end.ExitCode != 0
	}
	return ran < kube.CrashBackOffReset && (end.ExitCode != 0 || !ends && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways)
}

// readinessComplaints returns what readiness probes said, by pod UID and {container}.
func readinessOutputs(objects []snapshot.Object) map[string]string {
	outputs := map[string]string{}
	for _, e := range snapshot.All[*corev1.Event](objects) {
		if said, ok := strings.CutPrefix(e.Message, "Readiness probe failed: "); ok {
			_, container, _ := strings.Cut(e.InvolvedObject.FieldPath, "{")
			outputs[string(e.InvolvedObject.UID)+"{"+container] = said
		}
	}
	return outputs
}

func (f *failure) isPull() bool {
	return f.blocked != nil && strings.Contains(f.blocked.Reason, "Image")
}

// fingerprint is the part of a pod's spec that decides whether c can be pulled, or else what it does.
func fingerprint(pod *corev1.Pod, c *corev1.Container, pull bool) string {
	if pull {
		return fmt.Sprint(c.Image, c.ImagePullPolicy, pod.Spec.ImagePullSecrets)
	}
	c = c.DeepCopy()
	c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return kube.IsTokenVolume(m.Name) })
	// Each pod of a StatefulSet has claims of its own.
	return fmt.Sprint(c, pod.Spec.SecurityContext, slices.DeleteFunc(kube.PodReferences(&pod.Spec), func(r kube.PodReference) bool {
		return r.Kind == kube.KindPersistentVolumeClaim
	}))
}

// config is a digest of what pod's ConfigMaps and Secrets hold now. Only its pull secrets bear on a pull.
func (s *observations) configDigest(pod *corev1.Pod, pull bool) string {
	digest, spec := sha256.New(), &pod.Spec
	if pull {
		spec = &corev1.PodSpec{ImagePullSecrets: spec.ImagePullSecrets}
	}
	for _, ref := range kube.PodReferences(spec) {
		switch {
		case ref.Key != "", ref.Name == rootcacertpublisher.RootCACertConfigMapName:
		case ref.Kind == kube.KindConfigMap:
			if held, err := s.ConfigMaps.ConfigMaps(pod.Namespace).Get(ref.Name); err == nil {
				fmt.Fprint(digest, held.Name, held.Data, held.BinaryData)
			}
		case ref.Kind == kube.KindSecret:
			if held, err := s.Secrets.Secrets(pod.Namespace).Get(ref.Name); err == nil {
				fmt.Fprint(digest, held.Name, held.Data)
			}
		}
	}
	return string(digest.Sum(nil))
}

// sameRevision reports whether a controller made two pods from one template. Webhooks may have made them differ since.
func sameRevision(a, b *corev1.Pod) bool {
	ownerA, ownerB := metav1.GetControllerOfNoCopy(a), metav1.GetControllerOfNoCopy(b)
	return ownerA != nil && ownerB != nil && ownerA.UID == ownerB.UID &&
		a.Labels[appsv1.ControllerRevisionHashLabelKey] == b.Labels[appsv1.ControllerRevisionHashLabelKey]
}

// faultOf returns the fault that c has, or nil. A copied pod has only its own.
func (m *Model) failureOf(pod *corev1.Pod, c *corev1.Container) *failure {
	copied, fixed := m.seen.pods.Has(pod.UID), false
	for _, f := range m.seen.failures[m.seen.keyOf(pod, c.Name)] {
		if copied && f.pod.UID != pod.UID || !copied && !f.shared {
			continue
		}
		if (f.spec == fingerprint(pod, c, f.isPull()) || !copied && sameRevision(pod, f.pod)) && f.config == m.seen.configDigest(f.pod, f.isPull()) {
			if !copied {
				m.assumed.Note("New pods of these workloads fail as their present ones do, since nothing that they run or read has changed", m.seen.Jobs.Lineage(pod).String())
			}
			return f
		}
		fixed = fixed || f.shared
	}
	if fixed {
		m.assumed.Note("These workloads have failing pods. What they run or read has changed, which is taken to mend them", m.seen.Jobs.Lineage(pod).String())
	}
	return nil
}

// StartFailure returns what kept c from starting in the source, if it still does.
func (m *Model) StartFailure(pod *corev1.Pod, c *corev1.Container) *corev1.ContainerStateWaiting {
	if f := m.failureOf(pod, c); f != nil {
		return f.blocked
	}
	return nil
}

// StuckBeforeStart returns a function that reports whether a copied pod is still stuck
// as it was, before its first container: on a mount, say, or on its network.
func (m *Model) StuckBeforeStart(pod *corev1.Pod) func() bool {
	if pod.Status.StartTime == nil || m.seen.Taken.Sub(pod.Status.StartTime.Time) < maxPreparation {
		return nil
	}
	config := m.seen.configDigest(pod, false)
	return func() bool { return m.seen.configDigest(pod, false) == config }
}

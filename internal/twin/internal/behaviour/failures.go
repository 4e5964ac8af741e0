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
const longestPreparation = 2 * time.Minute

// fault is how a container was seen to fail. It lasts for as long as what may have caused it.
type fault struct {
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

func (s *seen) learnFaults() map[Part][]*fault {
	type sample struct {
		pod       *corev1.Pod
		container *corev1.Container
	}
	faults, well, complaints := map[Part][]*fault{}, map[Part][]sample{}, readinessComplaints(s.Objects)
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
			status, part := kube.ContainerStatusOf(pod, c.Name), s.partOf(pod, c.Name)
			f := s.faultIn(pod, c, status)
			if f == nil {
				if didWell(status) {
					well[part] = append(well[part], sample{pod, c})
				}
				continue
			}
			if f.unready != "" {
				f.unready = cmp.Or(complaints[string(pod.UID)+"{"+c.Name+"}"], f.unready)
			}
			f.pod, f.spec, f.config = pod, fingerprint(pod, c, f.isPull()), s.config(pod, f.isPull())
			f.shared = f.shared && !pod.CreationTimestamp.Before(succeeded[part.Lineage])
			faults[part] = append(faults[part], f)
		}
	}
	for part, all := range faults {
		sound := sets.New[string]()
		for _, w := range well[part] {
			sound.Insert(fingerprint(w.pod, w.container, false), fingerprint(w.pod, w.container, true))
		}
		for _, f := range all {
			f.shared = f.shared && !sound.Has(f.spec)
		}
	}
	return faults
}

func didWell(status corev1.ContainerStatus) bool {
	return status.Ready || status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
}

// faultIn returns nil for a container that is well, or still on its way.
func (s *seen) faultIn(pod *corev1.Pod, c *corev1.Container, status corev1.ContainerStatus) *fault {
	waiting, end := ptr.Deref(status.State.Waiting, corev1.ContainerStateWaiting{}), kube.LastEnd(status)
	habit := ptr.Deref(s.habits[s.partOf(pod, c.Name)], habit{})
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
		return &fault{exit: &assumptions.Exit{Code: end.ExitCode, After: metav1.Duration{Duration: ran}}, reason: end.Reason, shared: true}
	case !kube.IsStarting(waiting.Reason):
		return &fault{blocked: &waiting, shared: true}
	case status.State.Running == nil:
	case isInit(pod, c) && age > max(longestPreparation, 2*habit.work):
		return &fault{hangs: true, shared: true}
	case ends && !isInit(pod, c) && age >= habit.work: // nothing says when it will end
		return &fault{hangs: true}
	case !status.Ready && probe != nil && ptr.Deref(status.Started, true) &&
		age > kube.ProbePatience(probe)+2*habit.warmUp:
		return &fault{unready: "it fails in the source", shared: true}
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
func readinessComplaints(objects []snapshot.Object) map[string]string {
	complaints := map[string]string{}
	for _, e := range snapshot.All[*corev1.Event](objects) {
		if said, ok := strings.CutPrefix(e.Message, "Readiness probe failed: "); ok {
			_, container, _ := strings.Cut(e.InvolvedObject.FieldPath, "{")
			complaints[string(e.InvolvedObject.UID)+"{"+container] = said
		}
	}
	return complaints
}

func (f *fault) isPull() bool { return f.blocked != nil && strings.Contains(f.blocked.Reason, "Image") }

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
func (s *seen) config(pod *corev1.Pod, pull bool) string {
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
func (o *Model) faultOf(pod *corev1.Pod, c *corev1.Container) *fault {
	copied, mended := o.seen.pods.Has(pod.UID), false
	for _, f := range o.seen.faults[o.seen.partOf(pod, c.Name)] {
		if copied && f.pod.UID != pod.UID || !copied && !f.shared {
			continue
		}
		if (f.spec == fingerprint(pod, c, f.isPull()) || !copied && sameRevision(pod, f.pod)) && f.config == o.seen.config(f.pod, f.isPull()) {
			if !copied {
				o.ledger.Note("New pods of these workloads fail as their present ones do, since nothing that they run or read has changed", o.seen.Jobs.Lineage(pod).String())
			}
			return f
		}
		mended = mended || f.shared
	}
	if mended {
		o.ledger.Note("These workloads have failing pods. What they run or read has changed, which is taken to mend them", o.seen.Jobs.Lineage(pod).String())
	}
	return nil
}

// StartFailure returns what kept c from starting in the source, if it still does.
func (o *Model) StartFailure(pod *corev1.Pod, c *corev1.Container) *corev1.ContainerStateWaiting {
	if f := o.faultOf(pod, c); f != nil {
		return f.blocked
	}
	return nil
}

// StuckBeforeStart returns a function that reports whether a copied pod is still stuck
// as it was, before its first container: on a mount, say, or on its network.
func (o *Model) StuckBeforeStart(pod *corev1.Pod) func() bool {
	if pod.Status.StartTime == nil || o.seen.Taken.Sub(pod.Status.StartTime.Time) < longestPreparation {
		return nil
	}
	config := o.seen.config(pod, false)
	return func() bool { return o.seen.config(pod, false) == config }
}

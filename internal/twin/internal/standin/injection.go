package standin

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// injection is what mutating webhooks added to a workload's pods.
type injection struct {
	containers     injectedContainers
	initContainers injectedContainers
	volumes        []corev1.Volume
	readinessGates []corev1.PodReadinessGate
}

// injectedContainers has the containers that were put before the template's own, and those that were put after.
type injectedContainers struct{ before, after []corev1.Container }

// learnInjections compares the newest pod of each workload with the template that the pod was made from.
// The pods' controllers are looked for in copied.
func learnInjections(pods []*corev1.Pod, copied []snapshot.Object) map[kube.Ref]injection {
	owners := map[types.UID]snapshot.Value{}
	for _, object := range copied {
		owners[object.Value.GetUID()] = object.Value
	}
	jobs := jobsAmong(copied)
	newest := map[kube.Ref]*corev1.Pod{}
	injections := map[kube.Ref]injection{}
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		workload := jobs.WorkloadOf(pod)
		if owner == nil || !isNewer(pod, newest[workload]) {
			continue
		}
		if template := templateOf(pod, owners[owner.UID]); template != nil {
			newest[workload] = pod
			injections[workload] = injectionIn(&pod.Spec, &template.Spec)
		}
	}
	return injections
}

// isNewer reports whether pod was created after other, which may be nil. Names decide between pods of one age.
func isNewer(pod, other *corev1.Pod) bool {
	if other == nil {
		return true
	}
	if pod.CreationTimestamp.Equal(&other.CreationTimestamp) {
		return pod.Name > other.Name
	}
	return other.CreationTimestamp.Before(&pod.CreationTimestamp)
}

func jobsAmong(objects []snapshot.Object) kube.Jobs {
	jobs := map[kube.Ref]*batchv1.Job{}
	for _, job := range snapshot.All[*batchv1.Job](objects) {
		jobs[kube.KindJob.Of(job)] = job
	}
	return func(namespace, name string) (*batchv1.Job, error) {
		if job, ok := jobs[kube.KindJob.Named(namespace, name)]; ok {
			return job, nil
		}
		return nil, apierrors.NewNotFound(batchv1.Resource("jobs"), name)
	}
}

// templateOf returns the template from which owner made pod, or nil if owner has moved on to another template.
func templateOf(pod *corev1.Pod, owner snapshot.Value) *corev1.PodTemplateSpec {
	switch owner := owner.(type) {
	case *appsv1.ReplicaSet:
		return &owner.Spec.Template
	case *batchv1.Job:
		return &owner.Spec.Template
	case *corev1.ReplicationController:
		return owner.Spec.Template
	case *appsv1.StatefulSet:
		if pod.Labels[appsv1.ControllerRevisionHashLabelKey] == owner.Status.UpdateRevision {
			return &owner.Spec.Template
		}
	case *appsv1.DaemonSet:
		generation := pod.Labels[extensionsv1beta1.DaemonSetTemplateGenerationKey]
		if generation == owner.Annotations[appsv1.DeprecatedTemplateGeneration] {
			return &owner.Spec.Template
		}
	}
	return nil
}

func hasContainer(spec *corev1.PodSpec, name string) bool {
	hasName := func(c corev1.Container) bool { return c.Name == name }
	return slices.ContainsFunc(spec.InitContainers, hasName) || slices.ContainsFunc(spec.Containers, hasName)
}

func hasVolume(spec *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
}

// injectionIn returns the containers and readiness gates that pod has beyond template, and those containers' volumes.
func injectionIn(pod, template *corev1.PodSpec) injection {
	in := injection{
		containers:     containersBeyond(pod.Containers, template),
		initContainers: containersBeyond(pod.InitContainers, template),
	}
	mounted := sets.New[string]()
	for _, c := range slices.Concat(in.containers.all(), in.initContainers.all()) {
		for _, mount := range c.VolumeMounts {
			mounted.Insert(mount.Name)
		}
	}
	in.volumes = kube.Filter(pod.Volumes, func(v corev1.Volume) bool { return mounted.Has(v.Name) })
	in.readinessGates = kube.Filter(pod.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return !slices.Contains(template.ReadinessGates, gate)
	})
	return in
}

// containersBeyond returns those of containers that template lacks. They lose the mount of their
// ServiceAccount token, since admission gives each new pod a token volume with a new name.
func containersBeyond(containers []corev1.Container, template *corev1.PodSpec) injectedContainers {
	var injected injectedContainers
	list := &injected.before
	for _, c := range containers {
		if hasContainer(template, c.Name) {
			list = &injected.after
			continue
		}
		c.VolumeMounts = kube.Filter(c.VolumeMounts, func(m corev1.VolumeMount) bool {
			return !kube.IsTokenVolume(m.Name)
		})
		*list = append(*list, c)
	}
	return injected
}

func (i injectedContainers) all() []corev1.Container { return slices.Concat(i.before, i.after) }

// missingFrom returns the injected containers that spec lacks.
func (i injectedContainers) missingFrom(spec *corev1.PodSpec) injectedContainers {
	isMissing := func(c corev1.Container) bool { return !hasContainer(spec, c.Name) }
	return injectedContainers{before: kube.Filter(i.before, isMissing), after: kube.Filter(i.after, isMissing)}
}

// addTo gives spec what it lacks of the injection. It returns the names of the containers and gates that it added.
func (in injection) addTo(spec *corev1.PodSpec) []string {
	initContainers := in.initContainers.missingFrom(spec)
	containers := in.containers.missingFrom(spec)
	spec.InitContainers = slices.Concat(initContainers.before, spec.InitContainers, initContainers.after)
	spec.Containers = slices.Concat(containers.before, spec.Containers, containers.after)
	var added []string
	for _, c := range slices.Concat(initContainers.all(), containers.all()) {
		added = append(added, c.Name)
	}
	for _, v := range in.volumes {
		if !hasVolume(spec, v.Name) {
			spec.Volumes = append(spec.Volumes, v)
		}
	}
	for _, gate := range in.readinessGates {
		if !slices.Contains(spec.ReadinessGates, gate) {
			spec.ReadinessGates = append(spec.ReadinessGates, gate)
			added = append(added, string(gate.ConditionType))
		}
	}
	return added
}

package standin

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// injection is what webhooks added to a workload's pods.
type injection struct {
	containers, initContainers addedContainers
	volumes                    []corev1.Volume
	gates                      []corev1.PodReadinessGate
}

// addedContainers has those that went before the template's own, and those that went after.
type addedContainers struct{ first, last []corev1.Container }

// learnInjections compares the newest pod of each workload with the template that it was made from.
func learnInjections(objects []snapshot.Object) map[kube.Ref]injection {
	owners, newest := map[types.UID]snapshot.Value{}, map[kube.Ref]*corev1.Pod{}
	for _, o := range objects {
		owners[o.Value.GetUID()] = o.Value
	}
	jobs := jobsAmong(objects)
	learnt := map[kube.Ref]injection{}
	for _, pod := range snapshot.All[*corev1.Pod](objects) {
		owner, lineage := metav1.GetControllerOfNoCopy(pod), jobs.Lineage(pod)
		if owner == nil || newest[lineage] != nil && pod.CreationTimestamp.Before(&newest[lineage].CreationTimestamp) {
			continue
		}
		if template := templateOf(pod, owners[owner.UID]); template != nil {
			newest[lineage], learnt[lineage] = pod, injectionIn(&pod.Spec, &template.Spec)
		}
	}
	return learnt
}

func jobsAmong(objects []snapshot.Object) kube.Jobs {
	byName := map[types.NamespacedName]*batchv1.Job{}
	for _, job := range snapshot.All[*batchv1.Job](objects) {
		byName[types.NamespacedName{Namespace: job.Namespace, Name: job.Name}] = job
	}
	return func(namespace, name string) (*batchv1.Job, error) {
		if job, ok := byName[types.NamespacedName{Namespace: namespace, Name: name}]; ok {
			return job, nil
		}
		return nil, apierrors.NewNotFound(batchv1.Resource("jobs"), name)
	}
}

// templateOf returns nil if owner has moved on to another template.
func templateOf(pod *corev1.Pod, owner snapshot.Value) *corev1.PodTemplateSpec {
	switch o := owner.(type) {
	case *appsv1.ReplicaSet:
		return &o.Spec.Template
	case *batchv1.Job:
		return &o.Spec.Template
	case *corev1.ReplicationController:
		return o.Spec.Template
	case *appsv1.StatefulSet:
		if pod.Labels[appsv1.ControllerRevisionHashLabelKey] == o.Status.UpdateRevision {
			return &o.Spec.Template
		}
	case *appsv1.DaemonSet:
		if pod.Labels[extensionsv1beta1.DaemonSetTemplateGenerationKey] == o.Annotations[appsv1.DeprecatedTemplateGeneration] {
			return &o.Spec.Template
		}
	}
	return nil
}

func hasContainer(spec *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool { return c.Name == name })
}

func hasVolume(spec *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
}

func injectionIn(pod, template *corev1.PodSpec) injection {
	mounted := sets.New[string]()
	added := func(containers []corev1.Container) (a addedContainers) {
		place := &a.first
		for _, c := range containers {
			if hasContainer(template, c.Name) {
				place = &a.last
				continue
			}
			c.VolumeMounts = slices.DeleteFunc(slices.Clone(c.VolumeMounts), func(m corev1.VolumeMount) bool { return kube.IsTokenVolume(m.Name) })
			for _, m := range c.VolumeMounts {
				mounted.Insert(m.Name)
			}
			*place = append(*place, c)
		}
		return a
	}
	in := injection{containers: added(pod.Containers), initContainers: added(pod.InitContainers)}
	in.volumes = slices.DeleteFunc(slices.Clone(pod.Volumes), func(v corev1.Volume) bool { return !mounted.Has(v.Name) })
	in.gates = slices.DeleteFunc(slices.Clone(pod.ReadinessGates), func(g corev1.PodReadinessGate) bool { return slices.Contains(template.ReadinessGates, g) })
	return in
}

// addTo gives spec what it lacks, and returns the names of the containers and gates that it added.
func (in injection) addTo(spec *corev1.PodSpec) (names []string) {
	missing := func(containers []corev1.Container) []corev1.Container {
		return slices.DeleteFunc(slices.Clone(containers), func(c corev1.Container) bool {
			if hasContainer(spec, c.Name) {
				return true
			}
			names = append(names, c.Name)
			return false
		})
	}
	spec.InitContainers = slices.Concat(missing(in.initContainers.first), spec.InitContainers, missing(in.initContainers.last))
	spec.Containers = slices.Concat(missing(in.containers.first), spec.Containers, missing(in.containers.last))
	for _, v := range in.volumes {
		if !hasVolume(spec, v.Name) {
			spec.Volumes = append(spec.Volumes, v)
		}
	}
	for _, gate := range in.gates {
		if !slices.Contains(spec.ReadinessGates, gate) {
			spec.ReadinessGates, names = append(spec.ReadinessGates, gate), append(names, string(gate.ConditionType))
		}
	}
	return names
}

// inject returns the JSON patch that gives a new pod what its predecessors were given, or nil.
// Which webhook that was is not known, so the first mutating one to be called does it.
func (g *Gateway) inject(request *admissionv1.AdmissionRequest) ([]byte, error) {
	if len(g.injections) == 0 || request.Operation != admissionv1.Create || request.Kind.Kind != "Pod" || request.Kind.Group != "" {
		return nil, nil
	}
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return nil, err
	}
	pod.Namespace = request.Namespace
	var jobs kube.Jobs
	if cluster := g.cluster.Load(); cluster != nil {
		jobs = cluster.jobs
	}
	lineage := jobs.Lineage(&pod)
	added := g.injections[lineage].addTo(&pod.Spec)
	if len(added) == 0 {
		return nil, nil
	}
	g.assumed.Note("Webhooks add to the new pods of these workloads what they added to the present ones", fmt.Sprintf("%s (%s)", lineage, strings.Join(added, ", ")))
	type replacement struct {
		Op    string         `json:"op"`
		Path  string         `json:"path"`
		Value corev1.PodSpec `json:"value"`
	}
	return json.Marshal([]replacement{{"replace", "/spec", pod.Spec}})
}

// mutates reports whether the webhook at a URL is a mutating one.
func (s *services) mutates(called *url.URL) bool {
	all, _ := s.mutating.List(labels.Everything())
	return slices.ContainsFunc(all, func(c *admissionregistrationv1.MutatingWebhookConfiguration) bool {
		return slices.ContainsFunc(c.Webhooks, func(hook admissionregistrationv1.MutatingWebhook) bool {
			at, _ := url.Parse(ptr.Deref(hook.ClientConfig.URL, ""))
			if service := hook.ClientConfig.Service; service != nil {
				at = &url.URL{Host: service.Name + "." + service.Namespace + ".svc", Path: ptr.Deref(service.Path, "")}
			}
			return at != nil && at.Hostname() == called.Hostname() && strings.Trim(at.Path, "/") == strings.Trim(called.Path, "/")
		})
	})
}

package proposal

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// template is the pod template of a workload or a CronJob.
type template struct {
	*corev1.PodSpec
	labels map[string]string
	owner  kube.Ref
	// path leads to the template. It is empty for a pod.
	path Path
}

// templateOf reports false for a workload that does not exist, and for one that its controller would change back.
func templateOf(s *observe.State, owner kube.Ref) (template, bool) {
	if owner.Is(kube.KindCronJob) {
		cronJob := observe.Find(s.CronJobs, owner.Namespace, owner.Name)
		if cronJob == nil {
			return template{}, false
		}
		pod := &cronJob.Spec.JobTemplate.Spec.Template
		return template{&pod.Spec, pod.Labels, owner, Fields("spec", "jobTemplate", "spec", "template")}, true
	}
	switch w := editableWorkload(s, owner); {
	case w == nil:
		return template{}, false
	case owner.Is(kube.KindPod):
		return template{w.Spec(), w.Source.GetLabels(), owner, nil}, true
	default:
		return template{w.Spec(), w.Template.Labels, owner, Fields("spec", "template")}, true
	}
}

// editableWorkload returns nil for a workload that does not exist, or that has a controller.
func editableWorkload(s *observe.State, object kube.Ref) *observe.Workload {
	if w := s.Workload(object); w != nil && w.Controller.IsZero() {
		return w
	}
	return nil
}

// container is a container of a template.
type container struct {
	*corev1.Container
	owner kube.Ref
	path  Path
}

func (c container) String() string { return fmt.Sprintf("container %s of %s", c.Name, c.owner) }

// containers returns the template's containers, and then its init containers.
func (t template) containers() []container {
	var all []container
	add := func(field string, list []corev1.Container) {
		for i := range list {
			path := t.path.To("spec", field).Item(i, "name", intstr.FromString(list[i].Name))
			all = append(all, container{&list[i], t.owner, path})
		}
	}
	add("containers", t.Containers)
	add("initContainers", t.InitContainers)
	return all
}

// containerOf reports false for a container that is not in its template, as one that admission adds.
func containerOf(s *observe.State, wanted measure.Container) (container, bool) {
	t, found := templateOf(s, wanted.Workload)
	if !found {
		return container{}, false
	}
	all := t.containers()
	if i := slices.IndexFunc(all, func(c container) bool { return c.Name == wanted.Name }); i >= 0 {
		return all[i], true
	}
	return container{}, false
}

package diagnose

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// excuse names what is evidently there to prevent a failure and cannot run in
// the twin. It is empty if there is no such thing: doubt is no excuse.
func (j *judge) excuse(why cause) string {
	if j.Progress.patience.live {
		return ""
	}
	if pod := why.pod; pod != nil && pod.Spec.NodeName == "" && pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		if slices.ContainsFunc(j.Before.Pods, func(p *corev1.Pod) bool {
			return p.Spec.SchedulerName == pod.Spec.SchedulerName && p.Spec.NodeName != ""
		}) {
			return fmt.Sprintf("Its pods wait for the scheduler %q, which has placed others and does not run in the twin.", pod.Spec.SchedulerName)
		}
		running := j.Permissions.Among(j.After.Pods)
		if scheduler := running.Find(corev1.Resource("pods/binding"), pod.Namespace, "create"); scheduler != nil {
			return fmt.Sprintf("Its pods wait for the scheduler %q. %s may be that, and does not run in the twin.", pod.Spec.SchedulerName, j.After.WorkloadOf(scheduler))
		}
	}
	if excuse := j.unreadCause(why); excuse != "" {
		return excuse
	}
	missing := why.missing
	if missing.Name == "" {
		return j.awaitsOperator(why.pod)
	}
	if maker := j.maker(missing); maker != "" {
		return fmt.Sprintf("It waits for %s. %s names that and may create it, but its program does not run in the twin.", missing, maker)
	}
	for _, item := range j.ItemsAfter {
		if item.Custom != nil && item.GetDeletionTimestamp() == nil && (item.Ref.Namespace == "" || item.Ref.Namespace == missing.Namespace) &&
			(item.Ref.Name == missing.Name || holdsString(item.Custom.Object["spec"], missing.Name)) {
			return fmt.Sprintf("It waits for %s. %s names that, and its operator may create it, but does not run in the twin.", missing, item.Ref)
		}
	}
	return ""
}

// awaitsOperator excuses an init container that waits for something named after a custom resource, as an operator's Services are.
func (j *judge) awaitsOperator(pod *corev1.Pod) string {
	if pod == nil || pod.Status.Phase != corev1.PodPending {
		return ""
	}
	for _, c := range pod.Spec.InitContainers {
		if kube.ContainerStatusOf(pod, c.Name).State.Running == nil {
			continue
		}
		for _, item := range j.ItemsAfter {
			if item.Custom != nil && item.GetDeletionTimestamp() == nil && item.Ref.Namespace == pod.Namespace && mentions(c, regexp.QuoteMeta(item.Ref.Name)+`(-[\w-]+)?(\.[\w.-]+)?`) &&
				j.Permissions.Among(j.After.Pods).Find(item.Resource, pod.Namespace, "watch", "list") != nil {
				return fmt.Sprintf("Its init container %s waits, and names %s, whose operator does not run in the twin.", c.Name, item.Ref)
			}
		}
	}
	return ""
}

// mentions reports whether c's command or environment has a word that matches pattern.
func mentions(c corev1.Container, pattern string) bool {
	word := regexp.MustCompile(`(^|[^\w.-])` + pattern + `($|[^\w.-])`)
	return slices.ContainsFunc(slices.Concat(c.Command, c.Args), word.MatchString) ||
		slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool { return word.MatchString(e.Value) })
}

// holdsString reports whether a decoded JSON value has text anywhere in it.
func holdsString(value any, text string) bool {
	switch v := value.(type) {
	case string:
		return v == text
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return holdsString(item, text) })
	case map[string]any:
		return holdsString(slices.Collect(maps.Values(v)), text)
	}
	return false
}

// maker returns the Job or init container that names an object and is allowed to write it.
func (j *judge) maker(missing kube.Ref) string {
	// A Job that ran before the change does not run again to bring back what it made.
	existed := slices.ContainsFunc(j.ItemsBefore, func(item observe.Item) bool { return item.Ref == missing })
	resource := corev1.Resource(strings.ToLower(missing.Kind) + "s")
	names := func(c corev1.Container) bool { return mentions(c, regexp.QuoteMeta(missing.Name)) }
	for _, w := range j.Progress.everSeen() {
		spec := w.Spec()
		who := "An init container of " + w.Object.String()
		containers := slices.DeleteFunc(slices.Clone(spec.InitContainers), func(c corev1.Container) bool { return podutil.IsRestartableInitContainer(&c) })
		if w.Object.Is(kube.KindJob) {
			if w.Failure != "" || existed && j.Before.Workload(w.Object) != nil {
				continue
			}
			who, containers = w.Object.String(), slices.Concat(containers, spec.Containers)
		}
		if slices.ContainsFunc(containers, names) && !needsFirst(w, missing) &&
			j.Permissions.Allows(rbac.AccountOf(w.Object.Namespace, spec), "create", resource, missing.Namespace) {
			return who
		}
	}
	return ""
}

// needsFirst reports whether w mounts the object, so that none of its containers can start to create it.
func needsFirst(w *observe.Workload, object kube.Ref) bool {
	return slices.ContainsFunc(kube.PodReferences(&corev1.PodSpec{Volumes: w.Spec().Volumes}), func(r kube.PodReference) bool {
		return !r.Optional && r.In(w.Object.Namespace) == object
	})
}

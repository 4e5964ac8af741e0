package rules

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// controllerFinder looks for evidence that the controller of a custom kind runs. It looks before the change and
// after it, since a change may install or remove the controller together with its objects.
type controllerFinder struct {
	e         *evidence.Case
	states    func() []runningState
	signs     map[resourceIn]string
	workloads map[resourceIn]kube.Ref
}

type resourceIn struct {
	resource  schema.GroupResource
	namespace string
}

// runningState is a state with its RBAC resolved.
type runningState struct {
	*observe.State
	running rbac.Running
}

func newControllerFinder(e *evidence.Case) *controllerFinder {
	states := sync.OnceValue(func() []runningState {
		return []runningState{
			{e.After, e.Permissions().Among(e.After.Pods)},
			{e.Before, e.Before.RBAC.Permissions().Among(e.Before.Pods)},
		}
	})
	return &controllerFinder{e: e, states: states, signs: map[resourceIn]string{}, workloads: map[resourceIn]kube.Ref{}}
}

// signOf returns a sentence about the controller of an object, or "" if nothing shows that one runs.
func (f *controllerFinder) signOf(resource schema.GroupResource, object kube.Ref) string {
	key := resourceIn{resource, object.Namespace}
	if _, known := f.signs[key]; !known {
		f.signs[key] = f.findSign(key)
	}
	return f.signs[key]
}

func (f *controllerFinder) findSign(of resourceIn) string {
	const notKnown = "does not run in the twin, so what it would do is not known."
	if workload := f.workloadOf(of.resource, of.namespace); !workload.IsZero() {
		return fmt.Sprintf("Its operator, %s, %s", workload, notKnown)
	}
	if slices.Contains(f.e.Change.Intent().AssumedGroups, of.resource.Group) {
		return "The repository uses this kind, so the real cluster has a controller for it. That " + notKnown
	}
	for _, item := range f.e.ItemsBefore {
		if item.Resource == of.resource && hasReportedStatus(item) {
			return fmt.Sprintf("A controller has written the status of %s. It %s", item.Ref, notKnown)
		}
	}
	for _, kind := range []kube.Kind{kube.KindPod, kube.KindClusterRole, kube.KindClusterRoleBinding} {
		if gap, unread := f.e.Gaps.ForUnreadKind(kind, ""); unread {
			return fmt.Sprintf("Its controller may be hidden, since not all %s were read. It %s", gap.Name(), notKnown)
		}
	}
	return ""
}

// workloadOf returns the controller of a resource in a namespace. It is zero if no pod is seen to be that.
func (f *controllerFinder) workloadOf(resource schema.GroupResource, namespace string) kube.Ref {
	key := resourceIn{resource, namespace}
	if _, known := f.workloads[key]; !known {
		f.workloads[key] = f.findWorkload(key)
	}
	return f.workloads[key]
}

func (f *controllerFinder) findWorkload(of resourceIn) kube.Ref {
	finders := []func(runningState, resourceIn) *corev1.Pod{knownController, namedInRBAC, f.allowedByWildcard}
	for _, find := range finders {
		for _, s := range f.states() {
			if pod := find(s, of); pod != nil {
				return s.WorkloadOf(pod)
			}
		}
	}
	return kube.Ref{}
}

// knownController finds the workload of a known product, or else a pod with its sidecar.
func knownController(s runningState, of resourceIn) *corev1.Pod {
	product, known := products.ControllerOf(of.resource.Group)
	if !known {
		return nil
	}
	var withContainer *corev1.Pod
	for _, pod := range kube.Filter(s.Pods, kube.IsServing) {
		if product.IsWorkload(s.WorkloadOf(pod).Name) {
			return pod
		}
		for container := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
			if withContainer == nil && product.IsContainer(container.Name) {
				withContainer = pod
			}
		}
	}
	return withContainer
}

// namedInRBAC prefers a pod that may write the objects to one that only reads them, as a dashboard does.
func namedInRBAC(s runningState, of resourceIn) *corev1.Pod {
	if writer := s.running.Find(of.resource, of.namespace, "update", "patch"); writer != nil {
		return writer
	}
	return s.running.Find(of.resource, of.namespace, "watch", "list")
}

// allowedByWildcard finds a controller among the pods that may watch anything, as those of Flux and Argo CD may.
// Such a right alone says little. The pod must be named after the API group or one of its kinds, or else be named
// as a controller and after no other group.
func (f *controllerFinder) allowedByWildcard(s runningState, of resourceIn) *corev1.Pod {
	words := wordsByGroup(slices.Concat(f.e.ItemsBefore, f.e.ItemsAfter))
	var unassigned *corev1.Pod
	for _, pod := range s.running.Allowed(of.resource, of.namespace, "watch") {
		names := namesOf(s.WorkloadOf(pod), pod)
		isInNames := func(word string) bool { return strings.Contains(names, word) }
		if slices.ContainsFunc(words[of.resource.Group], isInNames) {
			return pod
		}
		isOfOther := false
		for _, others := range words {
			isOfOther = isOfOther || slices.ContainsFunc(others, isInNames)
		}
		if unassigned == nil && !isOfOther && operators.ControllerWord.MatchString(names) {
			unassigned = pod
		}
	}
	return unassigned
}

// wordsByGroup returns the words in the names of each API group's CRDs, such as helmrelease, helm and fluxcd.
func wordsByGroup(items []observe.Item) map[string][]string {
	const shortestWord = 4 // this leaves out io, k8s and the like
	words := map[string][]string{}
	for _, item := range items {
		if !item.Ref.Is(kube.KindCustomResourceDefinition) {
			continue
		}
		resource := schema.ParseGroupResource(item.Ref.Name)
		labels := strings.Split(resource.Group, ".")
		for _, word := range append(labels[:len(labels)-1], strings.TrimSuffix(resource.Resource, "s")) {
			if len(word) >= shortestWord && !operators.ControllerWord.MatchString(word) {
				words[resource.Group] = append(words[resource.Group], word)
			}
		}
	}
	return words
}

// namesOf returns the names of a workload, of its account and of its images, without their registries.
func namesOf(workload kube.Ref, pod *corev1.Pod) string {
	names := []string{workload.Name, pod.Spec.ServiceAccountName}
	for _, container := range pod.Spec.Containers {
		image := container.Image
		if host, repository, found := strings.Cut(image, "/"); found && strings.ContainsAny(host, ".:") {
			image = repository
		}
		names = append(names, image)
	}
	return strings.Join(names, " ")
}

// hasReportedStatus reports whether a controller has written to a custom resource's status.
func hasReportedStatus(item observe.Item) bool {
	if item.Custom == nil {
		return false
	}
	for _, entry := range item.GetManagedFields() {
		if entry.Subresource == "status" {
			return true
		}
	}
	status, _ := item.Custom.Object["status"].(map[string]any)
	for field := range status {
		if field != "observedGeneration" { // a CRD may give that a default
			return true
		}
	}
	return false
}

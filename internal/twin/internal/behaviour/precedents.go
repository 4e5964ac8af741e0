package behaviour

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/kube"
)

// proof is a container that did well in the source, which counts for more than a simulation of its script.
type precedent struct {
	pod          *corev1.Pod
	container    *corev1.Container
	spec, config string
}

// learnProofs keeps one for each revision of a workload.
func (s *observations) learnPrecedents() map[WorkloadContainer][]precedent {
	precedents := map[WorkloadContainer][]precedent{}
	for _, pod := range s.Pods {
		for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			key := s.keyOf(pod, c.Name)
			if isHealthy(kube.ContainerStatusOf(pod, c.Name)) && !slices.ContainsFunc(precedents[key], func(p precedent) bool { return sameRevision(pod, p.pod) }) {
				precedents[key] = append(precedents[key], precedent{pod, c, scriptFingerprint(pod, c), s.configDigest(pod, false)})
			}
		}
	}
	return precedents
}

// scriptFingerprint is the part of a pod's spec that a simulation of c's script could see.
func scriptFingerprint(pod *corev1.Pod, c *corev1.Container) string {
	seen := *c
	seen.Image, seen.ImagePullPolicy, seen.Resources = "", "", corev1.ResourceRequirements{}
	return fingerprint(pod, &seen, false)
}

// precedent returns a container that did well with c's command, if any, and whether c or its surroundings differ from all that did well.
func (s *observations) findPrecedent(pod *corev1.Pod, c *corev1.Container) (proven *corev1.Container, differs bool) {
	for _, p := range s.precedents[s.keyOf(pod, c.Name)] {
		if (sameRevision(pod, p.pod) || p.spec == scriptFingerprint(pod, c)) && p.config == s.configDigest(p.pod, false) {
			return p.container, s.lostService(pod, c)
		}
		if slices.Equal(p.container.Command, c.Command) && slices.Equal(p.container.Args, c.Args) {
			proven = p.container
		}
	}
	return proven, true
}

// servedBy returns the Services that have a ready endpoint.
func servedBy(endpointSlices []*discoveryv1.EndpointSlice) sets.Set[types.NamespacedName] {
	served := sets.New[types.NamespacedName]()
	for _, slice := range endpointSlices {
		if slices.ContainsFunc(slice.Endpoints, kube.IsEndpointReady) {
			served.Insert(types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]})
		}
	}
	return served
}

// lostService reports whether a Service that c's script may call was serving in the source and is not now:
// any of its own namespace, since the name may come from anywhere, or one that it names.
func (s *observations) lostService(pod *corev1.Pod, c *corev1.Container) bool {
	words := slices.Concat(c.Command, c.Args)
	if len(words) == 0 {
		return false
	}
	for _, v := range c.Env {
		words = append(words, v.Value)
	}
	text := strings.Join(words, " ")
	for service := range s.served {
		if service.Namespace == pod.Namespace || strings.Contains(text, service.Name+"."+service.Namespace) {
			if !servedBy(kube.EndpointSlicesOf(s.EndpointSlices, service.Namespace, service.Name)).Has(service) {
				return true
			}
		}
	}
	return false
}

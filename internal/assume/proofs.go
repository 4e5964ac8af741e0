package assume

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/podspec"
)

// proof is a container that did well in the source, which counts for more than a simulation of its script.
type proof struct {
	pod          *corev1.Pod
	container    *corev1.Container
	spec, config string
}

// learnProofs keeps one for each revision of a workload.
func (s *seen) learnProofs() map[Part][]proof {
	proofs := map[Part][]proof{}
	for _, pod := range s.Pods {
		for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			part := partOf(pod, c.Name)
			if didWell(podspec.StatusOf(pod, c.Name)) && !slices.ContainsFunc(proofs[part], func(p proof) bool { return sameRevision(pod, p.pod) }) {
				proofs[part] = append(proofs[part], proof{pod, c, scriptFingerprint(pod, c), s.config(pod, false)})
			}
		}
	}
	return proofs
}

// scriptFingerprint is the part of a pod's spec that a simulation of c's script could see.
func scriptFingerprint(pod *corev1.Pod, c *corev1.Container) string {
	seen := *c
	seen.Image, seen.ImagePullPolicy, seen.Resources = "", "", corev1.ResourceRequirements{}
	return fingerprint(pod, &seen, false)
}

// precedent returns a container that did well with c's command, if any, and whether c differs from all that did well.
func (s *seen) precedent(pod *corev1.Pod, c *corev1.Container) (proven *corev1.Container, differs bool) {
	for _, p := range s.proofs[partOf(pod, c.Name)] {
		if (sameRevision(pod, p.pod) || p.spec == scriptFingerprint(pod, c)) && p.config == s.config(p.pod, false) {
			return p.container, false
		}
		if slices.Equal(p.container.Command, c.Command) && slices.Equal(p.container.Args, c.Args) {
			proven = p.container
		}
	}
	return proven, true
}

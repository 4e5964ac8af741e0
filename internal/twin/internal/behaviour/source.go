package behaviour

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/assumptions"
)

// Source is a copied cluster at the moment that it was taken.
type Source struct {
	Taken time.Time
	// Pods must be as the twin serves them, with its defaults filled in.
	Pods     []*corev1.Pod
	Objects  []snapshot.Object
	Kubelets map[string]snapshot.KubeletConfig
	// ConfigMaps and Secrets follow the twin, to tell when what a pod reads has changed.
	ConfigMaps corelisters.ConfigMapLister
	Secrets    corelisters.SecretLister
	// EndpointSlices follows it too, to tell when a Service that a script may call has stopped serving.
	EndpointSlices discoverylisters.EndpointSliceLister
	// Jobs follows it too, to tell which pods are runs of one CronJob.
	Jobs kube.Jobs
}

// seen is what was learnt from a sight. It does not change afterwards.
type observations struct {
	Source
	profiles   map[WorkloadContainer]*profile
	failures   map[WorkloadContainer][]*failure
	precedents map[WorkloadContainer][]precedent
	served     sets.Set[types.NamespacedName]
	pods       sets.Set[types.UID]
	images     sets.Set[string]
	sysctls    map[string][]string
}

// Learn takes in what the source's pods were seen to do. It must come before any question.
func (m *Model) Learn(source Source) {
	s := observations{
		Source: source, profiles: learnProfiles(source), pods: sets.New[types.UID](), images: sets.New[string](), sysctls: map[string][]string{},
	}
	s.failures, s.precedents = s.learnFailures(), s.learnPrecedents()
	s.served = servedBy(snapshot.All[*discoveryv1.EndpointSlice](source.Objects))
	for node, kubelet := range source.Kubelets {
		s.sysctls[node] = slices.Clone(kubelet.AllowedUnsafeSysctls)
	}
	m.images.old = sets.New[string]()
	for _, node := range snapshot.All[*corev1.Node](source.Objects) {
		for _, image := range node.Status.Images {
			m.images.old.Insert(image.Names...)
		}
	}
	for _, pod := range source.Pods {
		s.pods.Insert(pod.UID)
		for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			if hasRun(kube.ContainerStatusOf(pod, c.Name)) {
				s.images.Insert(c.Image)
				m.images.old.Insert(kube.QualifiedImage(c.Image))
			}
		}
		if _, told := source.Kubelets[pod.Spec.NodeName]; !told && pod.Status.Phase == corev1.PodRunning && pod.Spec.SecurityContext != nil {
			for _, used := range pod.Spec.SecurityContext.Sysctls {
				s.sysctls[pod.Spec.NodeName] = append(s.sysctls[pod.Spec.NodeName], used.Name)
			}
		}
	}
	for node, names := range s.sysctls { // a kubelet of another version may have taken what this one would not
		s.sysctls[node] = slices.DeleteFunc(names, func(name string) bool {
			return assumptions.ValidateSysctl(name) != nil
		})
	}
	s.Pods, s.Objects = nil, nil
	m.seen = s
}

func hasRun(c corev1.ContainerStatus) bool {
	return c.State.Running != nil || kube.LastEnd(c) != nil
}

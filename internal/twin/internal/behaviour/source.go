package behaviour

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// Source is a real cluster as it was when it was copied.
type Source struct {
	// Taken is when the copy was taken.
	Taken time.Time
	// Pods must be as the twin serves them, with its defaults filled in.
	Pods    []*corev1.Pod
	Objects []snapshot.Object
	// LeftOut has the nodes and pods that are not played. It may be nil.
	LeftOut *leftout.Expanded
	// Kubelets has, by node, the configuration of each kubelet whose configz could be read.
	Kubelets map[string]snapshot.KubeletConfig
	// Gaps has the kinds that could not be read.
	Gaps snapshot.Gaps

	// The other fields show the twin as it is now. ConfigMaps and Secrets tell when what a pod reads has changed.
	ConfigMaps corelisters.ConfigMapLister
	Secrets    corelisters.SecretLister
	// EndpointSlices tells when a Service that a script may call has stopped serving.
	EndpointSlices discoverylisters.EndpointSliceLister
	// Jobs tells which pods are runs of one CronJob.
	Jobs kube.Jobs
}

// observations is what was learnt from a Source. It does not change afterwards.
type observations struct {
	Source
	profiles   map[WorkloadContainer]*profile
	failures   map[WorkloadContainer][]*failure
	precedents map[WorkloadContainer][]precedent
	// served has the Services that had a ready endpoint.
	served sets.Set[types.NamespacedName]
	// pods has the UIDs of the copied pods.
	pods sets.Set[types.UID]
	// images has the images that have run, named as in the pods' specs.
	images sets.Set[string]
	// sysctls has, by node, the sysctls that its kubelet allows.
	sysctls map[string][]string
}

// Learn takes in what the source's pods were seen to do. It must be called before any other method, or not at all.
func (m *Model) Learn(source Source) {
	s := observations{
		Source:   source,
		profiles: learnProfiles(source),
		served:   servedBy(snapshot.All[*discoveryv1.EndpointSlice](source.Objects)),
		pods:     sets.New[types.UID](),
		images:   sets.New[string](),
	}
	s.failures = s.learnFailures()
	s.precedents = s.learnPrecedents()

	source = source.withLeftOut()
	s.sysctls = learnSysctls(source)
	m.images.learn(source)
	for _, pod := range source.Pods {
		s.pods.Insert(pod.UID)
		for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			if hasRun(kube.ContainerStatusOf(pod, c.Name)) {
				s.images.Insert(c.Image)
			}
		}
	}
	s.Pods, s.Objects = nil, nil // they are large, and no longer needed
	m.seen = s
}

// withLeftOut returns the source with what is not played, as far as that shows which images and sysctls work.
func (s Source) withLeftOut() Source {
	if s.LeftOut == nil {
		return s
	}
	// What a pod shows of its images holds for its platform, and what it shows of sysctls only for its node.
	classes := map[string]string{}
	for _, node := range snapshot.All[*corev1.Node](s.Objects) {
		classes[node.Name] = node.Name
	}
	s.Objects = slices.Clone(s.Objects)
	for _, node := range s.LeftOut.Nodes {
		classes[node.Name] = PlatformOf(node)
		s.Objects = append(s.Objects, snapshot.Object{Value: node})
	}
	s.Pods = slices.Concat(s.Pods, s.LeftOut.Examples(func(node string) string { return classes[node] }))

	played, _ := s.Secrets.List(labels.Everything()) // listing a cache cannot fail
	secrets := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for _, secret := range slices.Concat(played, s.LeftOut.PullSecrets) {
		_ = secrets.Add(secret) // a Secret always has a key
	}
	s.Secrets = corelisters.NewSecretLister(secrets)
	return s
}

// learnSysctls returns, by node, the sysctls that its kubelet allows. They come from the kubelet's configuration, or
// else from the pods that run on the node.
func learnSysctls(source Source) map[string][]string {
	allowed := map[string][]string{}
	for node, config := range source.Kubelets {
		allowed[node] = slices.Clone(config.AllowedUnsafeSysctls)
	}
	for _, pod := range source.Pods {
		node := pod.Spec.NodeName
		_, hasConfig := source.Kubelets[node]
		if hasConfig || pod.Status.Phase != corev1.PodRunning || pod.Spec.SecurityContext == nil {
			continue
		}
		for _, sysctl := range pod.Spec.SecurityContext.Sysctls {
			allowed[node] = append(allowed[node], sysctl.Name)
		}
	}
	// A kubelet of another version may have accepted a name with which the simulated kubelet would not start.
	for node, names := range allowed {
		allowed[node] = slices.DeleteFunc(names, func(name string) bool {
			return assumptions.ValidateSysctl(name) != nil
		})
	}
	return allowed
}

func hasRun(c corev1.ContainerStatus) bool {
	return c.State.Running != nil || kube.LastTermination(c) != nil
}

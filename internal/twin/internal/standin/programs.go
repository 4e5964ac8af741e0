package standin

import (
	"cmp"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	corelisters "k8s.io/client-go/listers/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// program is what a container would have run, in whichever pod of one template.
type program struct {
	pod       *corev1.Pod
	container *corev1.Container
	key       programKey
	// declared has the objects that the assumptions file, or what is known of the product, says that it creates.
	declared []assumptions.CreatedObject
	// started is when the template's first pod started it. It is zero if that was in the source.
	started time.Time
	// configMaps has the ConfigMaps that its pod had at the start. A hook's are deleted when the hook has run.
	configMaps []*corev1.ConfigMap
	// rulesAtHome and rulesEverywhere are what it was allowed at the start, in its own namespace and in all.
	rulesAtHome, rulesEverywhere rbac.Rules
}

// programKey is the same for a container in each pod that a controller makes from one template.
type programKey struct {
	owner                      types.UID
	revision, container, image string
}

func programKeyOf(pod *corev1.Pod, container *corev1.Container) programKey {
	key := programKey{pod.UID, pod.Labels[appsv1.ControllerRevisionHashLabelKey], container.Name, container.Image}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		key.owner = owner.UID
	}
	return key
}

// programs remembers the programs with a token for the API that have started, also those whose pods are gone.
type programs struct {
	pods        corelisters.PodLister
	configMaps  corelisters.ConfigMapLister
	permissions rbac.Permissions
	loaded      time.Time
	createdBy   func(image string) []assumptions.CreatedObject

	mu sync.Mutex
	// all is in the order of first starts.
	all   []*program
	known sets.Set[programKey]
}

// watchPrograms returns a record of programs, which calls added after each addition.
func watchPrograms(env Env, added func()) *programs {
	core := env.Informers.Core().V1()
	ps := &programs{
		pods:        core.Pods().Lister(),
		configMaps:  core.ConfigMaps().Lister(),
		permissions: rbac.NewPermissions(env.Informers),
		loaded:      env.Source.Loaded,
		createdBy:   env.CreatedBy,
		known:       sets.New[programKey](),
	}
	onEvent(core.Pods().Informer(), func(pod *corev1.Pod, event watch.EventType) {
		if event != watch.Added || !ps.ranInSource(pod) || env.Real.Runs(pod) {
			return
		}
		for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			ps.remember(pod, container)
		}
	})
	env.Nodes.WatchPrograms(func(pod *corev1.Pod, container *corev1.Container) {
		if ps.remember(pod, container) {
			added()
		}
	})
	return ps
}

func (ps *programs) ranInSource(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		running, ended := status.State.Running, kube.LastTermination(status)
		return running != nil && running.StartedAt.Time.Before(ps.loaded) ||
			ended != nil && ended.StartedAt.Time.Before(ps.loaded)
	})
}

// remember records a program that has a token, and reports whether it is a new one.
func (ps *programs) remember(pod *corev1.Pod, container *corev1.Container) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	key := programKeyOf(pod, container)
	if ps.known.Has(key) || !slices.ContainsFunc(pod.Spec.Volumes, projectsToken) {
		return false
	}
	p := &program{pod: pod, container: container, key: key}
	p.declared = slices.Concat(ps.createdBy(container.Image), distributedBy(container.Image))
	if !ps.ranInSource(pod) {
		p.started = time.Now()
		p.rulesAtHome = ps.permissions.RulesOf(p.account(), pod.Namespace)
		p.rulesEverywhere = ps.permissions.RulesOf(p.account(), metav1.NamespaceAll)
		p.configMaps = ps.configMapsOf(pod)
	}
	ps.all = append(ps.all, p)
	ps.known.Insert(key)
	return true
}

func projectsToken(volume corev1.Volume) bool {
	isToken := func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil }
	return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, isToken)
}

func (ps *programs) configMapsOf(pod *corev1.Pod) []*corev1.ConfigMap {
	var found []*corev1.ConfigMap
	for _, used := range kube.PodReferences(&pod.Spec) {
		if used.Kind != kube.KindConfigMap {
			continue
		}
		configMap, err := ps.configMaps.ConfigMaps(pod.Namespace).Get(used.Name)
		if err == nil && !slices.Contains(found, configMap) {
			found = append(found, configMap)
		}
	}
	return found
}

func (ps *programs) list() []*program {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return slices.Clone(ps.all)
}

// isRunning reports whether some pod runs the program at present.
func (ps *programs) isRunning(p *program) bool {
	pods, _ := ps.pods.Pods(p.pod.Namespace).List(labels.Everything()) // a lister never fails
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return programKeyOf(pod, p.container) == p.key &&
			kube.ContainerStatusOf(pod, p.container.Name).State.Running != nil
	})
}

// rulesIn returns what a program may do in a namespace. One that has ended keeps what it was allowed at its start.
func (ps *programs) rulesIn(p *program, namespace string) rbac.Rules {
	switch {
	case ps.isRunning(p):
		return ps.permissions.RulesOf(p.account(), namespace)
	case namespace == p.pod.Namespace:
		return p.rulesAtHome
	}
	return p.rulesEverywhere
}

func (p *program) account() rbac.Account { return rbac.AccountOf(p.pod.Namespace, &p.pod.Spec) }

// declaration returns the entry of declared that is for an object.
func (p *program) declaration(object kube.Ref) (assumptions.CreatedObject, bool) {
	for _, declared := range p.declared {
		namespace := cmp.Or(declared.Namespace, p.pod.Namespace)
		isInScope := namespace == object.Namespace || namespace == assumptions.EveryNamespace
		if isInScope && declared.Kind == object.Kind && declared.Name == object.Name {
			return declared, true
		}
	}
	return assumptions.CreatedObject{}, false
}

// shortNameOf returns the last part of the name of an image's repository, or "" if the image is malformed.
func shortNameOf(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ""
	}
	return path.Base(named.Name())
}

func distributedBy(image string) []assumptions.CreatedObject {
	name := products.ConfigMapDistributedBy(shortNameOf(image))
	if name == "" {
		return nil
	}
	return []assumptions.CreatedObject{
		{Kind: kube.KindConfigMap.Kind, Name: name, Namespace: assumptions.EveryNamespace},
	}
}

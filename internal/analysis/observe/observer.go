package observe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/kube"
)

// Observer follows a cluster.
type Observer struct {
	view    View
	traffic kube.Traffic
	routing routingWatches

	mu      sync.Mutex
	objects map[types.UID]metav1.Object
	// order has the objects of the last state. They need no sorting until a new object comes.
	order   []metav1.Object
	owners  owners // never forgets, since pods outlive their ReplicaSets
	journal *journal
	// servedVersions has the API versions that have had an APIService.
	servedVersions sets.Set[schema.GroupVersion]
	// configMaps is for the settings of network agents.
	configMaps map[kube.Ref]*corev1.ConfigMap
	// leftOut is set if the cluster is a slice of a larger one.
	leftOut *leftout.Expanded
}

func newObserver(v View) *Observer {
	o := &Observer{view: v, objects: map[types.UID]metav1.Object{}, owners: owners{}, journal: newJournal(v.Clock)}
	o.configMaps = map[kube.Ref]*corev1.ConfigMap{}
	o.traffic.Clock = v.Clock
	o.traffic.Settings.ConfigMap = func(namespace, name string) *corev1.ConfigMap {
		return o.configMaps[kube.KindConfigMap.Named(namespace, name)]
	}
	o.routing = routingWatches{}
	o.servedVersions = sets.New[schema.GroupVersion]()
	return o
}

// Start watches the cluster of config through factory until ctx ends. It
// returns when it has caught up.
func Start(ctx context.Context, config *rest.Config, factory informers.SharedInformerFactory) (*Observer, error) {
	factories := map[string]informers.SharedInformerFactory{metav1.NamespaceAll: factory}
	return View{Config: config, Clock: time.Now, Factories: factories}.Start(ctx)
}

// take takes in an object that was added, updated or deleted.
func (o *Observer) take(object metav1.Object, how watch.EventType) {
	gone := how == watch.Deleted
	o.mu.Lock()
	defer o.mu.Unlock()
	old := o.objects[object.GetUID()]
	event, isEvent := object.(*corev1.Event)
	if gone {
		delete(o.objects, object.GetUID())
	} else if !isEvent || explains(event) {
		o.objects[object.GetUID()] = object
	}
	o.journal.noteResize(old, object, gone)
	o.journal.orphans.note(old, object, gone)
	switch now := object.(type) {
	case *corev1.Pod:
		was, _ := old.(*corev1.Pod)
		o.journal.pod(was, now, gone)
		o.traffic.Observe(now, gone)
		o.assumeNodeIsReady(now.Spec.NodeName)
	case *corev1.ConfigMap:
		o.configMaps[kube.KindConfigMap.Of(now)] = now
		if gone {
			delete(o.configMaps, kube.KindConfigMap.Of(now))
		}
	case *corev1.PersistentVolume:
		was, _ := old.(*corev1.PersistentVolume)
		o.journal.volume(was, now)
	case *corev1.PersistentVolumeClaim:
		if gone {
			o.journal.deletedClaims[now.UID] = now
		}
	case *batchv1.Job:
		if old != nil && !jobutil.IsJobFinished(old.(*batchv1.Job)) && jobutil.IsJobFinished(now) {
			o.journal.finished = append(o.journal.finished, JobEvent{o.view.Clock(), workloadFrom(now)})
		}
	case *appsv1.ReplicaSet:
		o.owners.learn(now)
	case *corev1.Event:
		if how == watch.Added && now.Count <= 1 && now.Series == nil {
			pod, _ := o.objects[now.InvolvedObject.UID].(*corev1.Pod)
			o.journal.events = append(o.journal.events, Event{o.view.Clock(), withoutCredentials(now, pod)})
		}
	case *discoveryv1.EndpointSlice:
		o.sampleService(now.Namespace, now.Labels[discoveryv1.LabelServiceName], false)
	case *corev1.Service:
		o.sampleService(now.Namespace, now.Name, false)
	case *autoscalingv2.HorizontalPodAutoscaler:
		o.sampleAutoscaler(now)
	case *apiregistrationv1.APIService:
		o.servedVersions.Insert(schema.GroupVersion{Group: now.Spec.Group, Version: now.Spec.Version})
	}
}

// sampleService counts the endpoints that would answer on each port.
func (o *Observer) sampleService(namespace, name string, atMark bool) {
	factory := o.view.factory(namespace)
	service, err := factory.Core().V1().Services().Lister().Services(namespace).Get(name)
	if err != nil {
		return
	}
	endpointSlices := kube.EndpointSlicesOf(factory.Discovery().V1().EndpointSlices().Lister(), namespace, name)
	for _, port := range service.Spec.Ports {
		key := ServicePort{kube.KindService.Of(service), port.Port}
		backends := kube.Backends(port, endpointSlices)
		// A port that is in use undeclared from the start shows that these pods' declarations prove nothing.
		if atMark && slices.ContainsFunc(backends, o.isNotListening) {
			o.journal.undeclared[key] = true
		}
		if !o.journal.undeclared[key] {
			backends = slices.DeleteFunc(backends, o.isNotListening)
		}
		o.journal.serving[key] = o.journal.serving[key].with(o.view.Clock(), len(backends))

		lingering := kube.Filter(kube.TerminatingBackends(port, endpointSlices), o.hasPreStopHook)
		isProxied := service.Spec.ClusterIP != corev1.ClusterIPNone
		if series, isKept := o.journal.proxied[key]; isProxied && (isKept || len(lingering) > 0) {
			o.journal.proxied[key] = series.with(o.view.Clock(), len(backends)+len(lingering))
		}
	}
}

// hasPreStopHook reports whether a backend's SIGTERM is put off. A server is taken to close its port on that signal.
func (o *Observer) hasPreStopHook(b kube.Backend) bool {
	if b.TargetRef == nil {
		return false
	}
	pod, ok := o.objects[b.TargetRef.UID].(*corev1.Pod)
	return ok && kube.HasPreStopHookFor(pod, b.Port)
}

func (o *Observer) isNotListening(b kube.Backend) bool {
	if b.TargetRef == nil {
		return false
	}
	pod, ok := o.objects[b.TargetRef.UID].(*corev1.Pod)
	return ok && !kube.Listens(pod, b.Port)
}

func (o *Observer) sampleAutoscaler(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if wanted := int(hpa.Status.DesiredReplicas); wanted > 0 {
		key := kube.KindHorizontalPodAutoscaler.Of(hpa)
		o.journal.scaled[key] = o.journal.scaled[key].with(o.view.Clock(), wanted)
	}
}

// Mark starts a new history, and returns the state that it starts from.
func (o *Observer) Mark() *State {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.journal = newJournal(o.view.Clock)
	state := o.state()
	o.traffic.Mark(state.Pods)
	for _, pod := range state.Pods {
		o.journal.noteReadiness(time.Time{}, nil, pod, false)
	}
	for _, service := range state.Services {
		o.sampleService(service.Namespace, service.Name, true)
	}
	for _, hpa := range state.HPAs {
		o.sampleAutoscaler(hpa)
	}
	return state
}

func (o *Observer) state() *State {
	for i, old := range o.order {
		o.order[i] = o.objects[old.GetUID()]
	}
	o.order = slices.DeleteFunc(o.order, func(now metav1.Object) bool { return now == nil })
	if len(o.order) != len(o.objects) {
		o.order = slices.SortedFunc(maps.Values(o.objects), byName)
	}
	return NewState(o.view.Clock(), slices.Values(o.order)).withLeftOut(o.leftOut)
}

// State returns the present state.
func (o *Observer) State() *State {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.state()
}

// Now returns the present state and the history since the last mark.
func (o *Observer) Now() (*State, *History) {
	o.mu.Lock()
	defer o.mu.Unlock()
	history := o.journal.history(o.owners)
	history.AgentGaps = o.traffic.Gaps()
	history.addLeftOut(o.leftOut)
	return o.state(), history
}

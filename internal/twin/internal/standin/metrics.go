package standin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
)

// metrics-server's stock resolution, and the age at which it trusts a container's first sample.
const (
	resolution = 15 * time.Second
	warmUp     = 10 * time.Second
)

type scrape struct {
	at metav1.Time
	// pods has those that are warm, by namespace.
	pods  map[string][]kubelet.PodActivity
	nodes []metrics.NodeMetrics
}

type metricsAPI struct {
	assumed *assumed.Log
	// load says what the figures rest on.
	load string
	last atomic.Pointer[scrape]
}

func startMetrics(ctx context.Context, c Cluster, mux *http.ServeMux) {
	api, nodes := &metricsAPI{assumed: c.Assumed}, c.Informers.Core().V1().Nodes().Lister()
	api.load = "Autoscalers in these namespaces see a steady load, which is idle unless the assumptions file gives one"
	if len(c.Copy) > 0 {
		api.load = "Autoscalers in these namespaces see a steady load: the one measured in the source, shared among the ready pods, or else none"
	}
	api.last.Store(&scrape{})
	go wait.UntilWithContext(ctx, func(context.Context) { api.last.Store(takeScrape(c.Activity(), nodes)) }, resolution)

	// Its versions differ only in name.
	const base = "GET /apis/" + metrics.GroupName + "/{version}"
	mux.HandleFunc(base, func(w http.ResponseWriter, r *http.Request) {
		verbs := metav1.Verbs{"get", "list"}
		writeResources(w, metrics.GroupName+"/"+r.PathValue("version"),
			metav1.APIResource{Name: "nodes", Kind: "NodeMetrics", Verbs: verbs},
			metav1.APIResource{Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: verbs})
	})
	for _, path := range []string{"/pods", "/namespaces/{namespace}/pods", "/namespaces/{namespace}/pods/{name}"} {
		mux.HandleFunc(base+path, selective(api.servePods))
	}
	mux.HandleFunc(base+"/nodes", selective(api.serveNodes))
	mux.HandleFunc(base+"/nodes/{name}", selective(api.serveNodes))
}

// takeScrape leaves a pod out until all of its running containers are warm.
func takeScrape(activity []kubelet.PodActivity, nodes corelisters.NodeLister) *scrape {
	s := &scrape{at: metav1.Now(), pods: map[string][]kubelet.PodActivity{}}
	onNode := map[string]kubelet.ContainerUsage{}
	for _, a := range activity {
		total := onNode[a.Pod.Spec.NodeName]
		for _, p := range a.Running {
			total.MilliCPU, total.Memory = total.MilliCPU+p.MilliCPU, total.Memory+p.Memory
		}
		onNode[a.Pod.Spec.NodeName] = total
		if len(a.Running) > 0 && s.window(a) >= warmUp {
			s.pods[a.Pod.Namespace] = append(s.pods[a.Pod.Namespace], a)
		}
	}
	for name, total := range onNode {
		if n, err := nodes.Get(name); err == nil {
			total.MilliCPU = min(total.MilliCPU, n.Status.Capacity.Cpu().MilliValue())
			s.nodes = append(s.nodes, metrics.NodeMetrics{
				ObjectMeta: s.meta(n), Timestamp: s.at, Window: metav1.Duration{Duration: resolution}, Usage: usage(total),
			})
		}
	}
	return s
}

// window is truthful, since the autoscaler drops samples that began before their pod was ready.
func (s *scrape) window(a kubelet.PodActivity) time.Duration {
	window := resolution
	for _, p := range a.Running {
		window = min(window, s.at.Sub(p.Started))
	}
	return window
}

func (s *scrape) podMetrics(a kubelet.PodActivity) metrics.PodMetrics {
	pod := metrics.PodMetrics{ObjectMeta: s.meta(a.Pod), Timestamp: s.at, Window: metav1.Duration{Duration: s.window(a)}}
	for _, p := range a.Running {
		pod.Containers = append(pod.Containers, metrics.ContainerMetrics{Name: p.Container, Usage: usage(p)})
	}
	return pod
}

func (s *scrape) meta(of metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: of.GetName(), Namespace: of.GetNamespace(), Labels: of.GetLabels(), CreationTimestamp: s.at}
}

func usage(p kubelet.ContainerUsage) corev1.ResourceList {
	// Clients are used to nanocores, in which a round number would not be written. They round up to millicores.
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(max(0, p.MilliCPU*1e6-1), resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(p.Memory, resource.BinarySI),
	}
}

// selective passes a handler the test for whether a request asks for an object.
func selective(serve func(w http.ResponseWriter, r *http.Request, wanted func(metav1.Object) bool)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
		if err != nil {
			writeError(w, apierrors.NewBadRequest(err.Error()))
			return
		}
		name := r.PathValue("name")
		serve(w, r, func(o metav1.Object) bool {
			return (name == "" || o.GetName() == name) && selector.Matches(labels.Set(o.GetLabels()))
		})
	}
}

func (m *metricsAPI) servePods(w http.ResponseWriter, r *http.Request, wanted func(metav1.Object) bool) {
	s, namespaces := m.last.Load(), []string{r.PathValue("namespace")}
	if namespaces[0] == "" {
		namespaces = slices.Collect(maps.Keys(s.pods))
	} else {
		m.assumed.Note(m.load, namespaces[0])
	}
	list := &metrics.PodMetricsList{Items: []metrics.PodMetrics{}}
	for _, namespace := range namespaces {
		for _, a := range s.pods[namespace] {
			if wanted(a.Pod) {
				list.Items = append(list.Items, s.podMetrics(a))
			}
		}
	}
	serveMetrics(w, r, "PodMetrics", list, list.Items)
}

func (m *metricsAPI) serveNodes(w http.ResponseWriter, r *http.Request, wanted func(metav1.Object) bool) {
	list := &metrics.NodeMetricsList{Items: []metrics.NodeMetrics{}}
	for _, n := range m.last.Load().nodes {
		if wanted(&n) {
			list.Items = append(list.Items, n)
		}
	}
	serveMetrics(w, r, "NodeMetrics", list, list.Items)
}

type metricsObject[T any] interface {
	*T
	metav1.Object
	runtime.Object
}

var asProtobuf = protobuf.NewSerializer(nil, nil) // which only encodes

// serveMetrics answers a get or a list with the items of a list.
func serveMetrics[T any, P metricsObject[T]](w http.ResponseWriter, r *http.Request, kind string, list runtime.Object, items []T) {
	slices.SortFunc(items, func(a, b T) int {
		return cmp.Or(cmp.Compare(P(&a).GetNamespace(), P(&b).GetNamespace()), cmp.Compare(P(&a).GetName(), P(&b).GetName()))
	})
	answer := list
	switch name := r.PathValue("name"); {
	case name == "":
		kind += "List"
	case len(items) == 0:
		writeError(w, apierrors.NewNotFound(metrics.Resource(kind), name))
		return
	default:
		answer = P(&items[0])
	}
	answer.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Group: metrics.GroupName, Version: r.PathValue("version"), Kind: kind})
	if !strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		kube.ReplyJSON(w, http.StatusOK, answer)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_ = asProtobuf.Encode(answer, w) // it fails only if the caller has gone
}

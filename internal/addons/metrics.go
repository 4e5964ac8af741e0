package addons

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/assume"
	"github.com/kubedry/kubedry/internal/node"
)

// metrics-server's stock resolution, and the age at which it trusts a container's first sample.
const (
	resolution = 15 * time.Second
	warmUp     = 10 * time.Second
)

type scrape struct {
	pods  []metrics.PodMetrics
	nodes []metrics.NodeMetrics
}

type metricsAPI struct {
	ledger *assume.Ledger
	// load says what the figures rest on.
	load string
	last atomic.Pointer[scrape]
}

func startMetrics(ctx context.Context, c Cluster, mux *http.ServeMux) {
	api, nodes := &metricsAPI{ledger: c.Ledger}, c.Informers.Core().V1().Nodes().Lister()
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
		writeResources(w, metricsType(r, "").APIVersion,
			metav1.APIResource{Name: "nodes", Kind: "NodeMetrics", Verbs: verbs},
			metav1.APIResource{Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: verbs})
	})
	for _, path := range []string{"/pods", "/namespaces/{namespace}/pods", "/namespaces/{namespace}/pods/{name}"} {
		mux.HandleFunc(base+path, api.servePods)
	}
	mux.HandleFunc(base+"/nodes", api.serveNodes)
	mux.HandleFunc(base+"/nodes/{name}", api.serveNodes)
}

// takeScrape leaves a pod out until all of its running containers are warm.
// Windows are truthful, since the autoscaler drops those that began before a pod was ready.
func takeScrape(activity []node.Activity, nodes corelisters.NodeLister) *scrape {
	now, s := metav1.Now(), &scrape{}
	onNode := map[string]node.Process{}
	for _, a := range activity {
		pod := metrics.PodMetrics{ObjectMeta: metricsMeta(a.Pod.ObjectMeta), Timestamp: now, Window: metav1.Duration{Duration: resolution}}
		total := onNode[a.Pod.Spec.NodeName]
		for _, p := range a.Running {
			pod.Window.Duration = min(pod.Window.Duration, now.Sub(p.Started))
			pod.Containers = append(pod.Containers, metrics.ContainerMetrics{Name: p.Container, Usage: usage(p)})
			total.MilliCPU, total.Memory = total.MilliCPU+p.MilliCPU, total.Memory+p.Memory
		}
		onNode[a.Pod.Spec.NodeName] = total
		if len(pod.Containers) > 0 && pod.Window.Duration >= warmUp {
			s.pods = append(s.pods, pod)
		}
	}
	for name, total := range onNode {
		if n, err := nodes.Get(name); err == nil {
			total.MilliCPU = min(total.MilliCPU, n.Status.Capacity.Cpu().MilliValue())
			s.nodes = append(s.nodes, metrics.NodeMetrics{
				ObjectMeta: metricsMeta(n.ObjectMeta), Timestamp: now, Window: metav1.Duration{Duration: resolution}, Usage: usage(total),
			})
		}
	}
	return s
}

func metricsMeta(of metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: of.Name, Namespace: of.Namespace, Labels: of.Labels, CreationTimestamp: metav1.Now()}
}

func usage(p node.Process) corev1.ResourceList {
	// Clients are used to nanocores, in which a round number would not be written. They round up to millicores.
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(max(0, p.MilliCPU*1e6-1), resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(p.Memory, resource.BinarySI),
	}
}

func metricsType(r *http.Request, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metrics.GroupName + "/" + r.PathValue("version"), Kind: kind}
}

func (m *metricsAPI) servePods(w http.ResponseWriter, r *http.Request) {
	if namespace := r.PathValue("namespace"); namespace != "" {
		m.ledger.Note(m.load, namespace)
	}
	serveMetrics(w, r, "PodMetrics", m.last.Load().pods, func(t metav1.TypeMeta, items []metrics.PodMetrics) runtime.Object {
		return &metrics.PodMetricsList{TypeMeta: t, Items: items}
	})
}

func (m *metricsAPI) serveNodes(w http.ResponseWriter, r *http.Request) {
	serveMetrics(w, r, "NodeMetrics", m.last.Load().nodes, func(t metav1.TypeMeta, items []metrics.NodeMetrics) runtime.Object {
		return &metrics.NodeMetricsList{TypeMeta: t, Items: items}
	})
}

type metricsObject[T any] interface {
	*T
	metav1.Object
	runtime.Object
}

// serveMetrics answers a get or a list from all.
func serveMetrics[T any, P metricsObject[T]](w http.ResponseWriter, r *http.Request, kind string, all []T, list func(metav1.TypeMeta, []T) runtime.Object) {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		writeError(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	namespace, name := r.PathValue("namespace"), r.PathValue("name")
	items := slices.DeleteFunc(append([]T{}, all...), func(item T) bool {
		o := P(&item)
		return namespace != "" && o.GetNamespace() != namespace || name != "" && o.GetName() != name || !selector.Matches(labels.Set(o.GetLabels()))
	})
	slices.SortFunc(items, func(a, b T) int {
		return cmp.Or(cmp.Compare(P(&a).GetNamespace(), P(&b).GetNamespace()), cmp.Compare(P(&a).GetName(), P(&b).GetName()))
	})
	switch {
	case name == "":
		writeJSON(w, http.StatusOK, list(metricsType(r, kind+"List"), items))
	case len(items) == 0:
		writeError(w, apierrors.NewNotFound(metrics.Resource(kind), name))
	default:
		one, t := P(&items[0]), metricsType(r, kind)
		one.GetObjectKind().SetGroupVersionKind(t.GroupVersionKind())
		writeJSON(w, http.StatusOK, one)
	}
}

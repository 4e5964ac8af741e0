package standin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// metricsServer serves the metrics API from regular scrapes of the simulated kubelets.
type metricsServer struct {
	responder
	env   Env
	nodes corelisters.NodeLister
	last  atomic.Pointer[scrape]
}

func newMetricsServer(env Env) *metricsServer {
	m := &metricsServer{
		responder: responder{described: described{standins.MetricsServer}},
		env:       env,
		nodes:     env.Informers.Core().V1().Nodes().Lister(),
	}
	m.last.Store(&scrape{})
	return m
}

// Start implements StandIn.
func (m *metricsServer) Start(ctx context.Context) {
	go wait.UntilWithContext(ctx, func(context.Context) {
		m.last.Store(newScrape(m.env.Nodes.Usage(), m.nodes))
	}, scrapePeriod)
	m.responder.Start(ctx)
}

// addRoutes serves every version of the metrics API alike, since the versions differ only in name.
// Discovery is answered even if the stand-in is switched off, so that only users of metrics notice that.
func (m *metricsServer) addRoutes(routes *http.ServeMux) {
	const root = "GET /apis/" + metrics.GroupName + "/{version}"
	routes.HandleFunc(root, func(w http.ResponseWriter, r *http.Request) {
		verbs := metav1.Verbs{"get", "list"}
		writeDiscovery(w, metrics.GroupName+"/"+r.PathValue("version"),
			metav1.APIResource{Name: "nodes", Kind: "NodeMetrics", Verbs: verbs},
			metav1.APIResource{Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: verbs})
	})
	pods, nodes := m.handler("pod", m.servePods), m.handler("node", m.serveNodes)
	routes.Handle(root+"/pods", pods)
	routes.Handle(root+"/namespaces/{namespace}/pods", pods)
	routes.Handle(root+"/namespaces/{namespace}/pods/{name}", pods)
	routes.Handle(root+"/nodes", nodes)
	routes.Handle(root+"/nodes/{name}", nodes)
}

// metricsQuery is a get or a list of the metrics API. An empty namespace or name stands for all.
type metricsQuery struct {
	version   string
	namespace string
	name      string
	selector  labels.Selector
	protobuf  bool
}

func (q metricsQuery) matches(object metav1.Object) bool {
	return (q.name == "" || object.GetName() == q.name) && q.selector.Matches(labels.Set(object.GetLabels()))
}

// handler parses a request for the metrics of pods or of nodes, and passes it to serve.
func (m *metricsServer) handler(kind string, serve func(http.ResponseWriter, metricsQuery)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
		if err != nil {
			kube.ReplyError(w, apierrors.NewBadRequest(err.Error()))
			return
		}
		query := metricsQuery{
			version:   r.PathValue("version"),
			namespace: r.PathValue("namespace"),
			name:      r.PathValue("name"),
			selector:  selector,
			protobuf:  strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf),
		}
		subject := "a request for " + kind + " metrics"
		if query.namespace != "" {
			subject += " in namespace " + query.namespace
		}
		if !m.accept(subject) {
			writeSwitchedOff(w, m)
			return
		}
		serve(w, query)
	}
}

// loadAssumption says what the figures for pods rest on.
func (m *metricsServer) loadAssumption() string {
	const steady = "Autoscalers in these namespaces see a steady load"
	if len(m.env.Source.Objects) > 0 {
		return steady + ": the one measured in the source, shared among the ready pods, or else none"
	}
	return steady + ", which is idle unless the assumptions file gives one"
}

func (m *metricsServer) servePods(w http.ResponseWriter, query metricsQuery) {
	last := m.last.Load()
	namespaces := []string{query.namespace}
	if query.namespace == metav1.NamespaceAll {
		namespaces = slices.Collect(maps.Keys(last.pods))
	} else {
		m.env.Assumed.Note(m.loadAssumption(), query.namespace)
	}
	list := &metrics.PodMetricsList{Items: []metrics.PodMetrics{}}
	for _, namespace := range namespaces {
		for _, activity := range last.pods[namespace] {
			if query.matches(activity.Pod) {
				list.Items = append(list.Items, last.podMetrics(activity))
			}
		}
	}
	slices.SortFunc(list.Items, func(a, b metrics.PodMetrics) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	switch {
	case query.name == "":
		writeMetrics(w, query, "PodMetricsList", list)
	case len(list.Items) == 0:
		kube.ReplyError(w, apierrors.NewNotFound(metrics.Resource("PodMetrics"), query.name))
	default:
		writeMetrics(w, query, "PodMetrics", &list.Items[0])
	}
}

func (m *metricsServer) serveNodes(w http.ResponseWriter, query metricsQuery) {
	list := &metrics.NodeMetricsList{Items: []metrics.NodeMetrics{}}
	for _, node := range m.last.Load().nodes {
		if query.matches(&node) {
			list.Items = append(list.Items, node)
		}
	}
	slices.SortFunc(list.Items, func(a, b metrics.NodeMetrics) int { return cmp.Compare(a.Name, b.Name) })
	switch {
	case query.name == "":
		writeMetrics(w, query, "NodeMetricsList", list)
	case len(list.Items) == 0:
		kube.ReplyError(w, apierrors.NewNotFound(metrics.Resource("NodeMetrics"), query.name))
	default:
		writeMetrics(w, query, "NodeMetrics", &list.Items[0])
	}
}

// protobufEncoder has no scheme, which only decoding would need.
var protobufEncoder = protobuf.NewSerializer(nil, nil)

// writeMetrics answers query with an object of that kind, in the version and the encoding that were asked for.
func writeMetrics(w http.ResponseWriter, query metricsQuery, kind string, object runtime.Object) {
	groupVersion := schema.GroupVersion{Group: metrics.GroupName, Version: query.version}
	object.GetObjectKind().SetGroupVersionKind(groupVersion.WithKind(kind))
	if !query.protobuf {
		kube.ReplyJSON(w, http.StatusOK, object)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_ = protobufEncoder.Encode(object, w) // it fails only if the caller has gone
}

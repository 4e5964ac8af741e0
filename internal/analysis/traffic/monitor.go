package traffic

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Monitor follows the edges of a cluster from one state to the next. It tries again only those that may have changed.
type Monitor struct {
	before, last *cluster
	// edges has the edges by their owner: the caller, the route, the webhook's configuration or the exposed Service.
	edges map[kube.Ref][]*followed
}

// followed is an edge over time.
type followed struct {
	Edge
	id          edgeID
	servicePort int32
	// exists is set while the edge's source has it, and failingSince is zero while it works.
	exists       bool
	failingSince time.Time
}

// NewMonitor tries every edge of the state before a change.
func NewMonitor(before *observe.State, options Options) *Monitor {
	m := newMonitor(before, &shared{Options: options})
	m.tryPart(0, 1)
	return m
}

// workloadsPerPart is how many workloads make it worth while to put a state on the network once more, for another core.
const workloadsPerPart = 500

// TryAll tries every edge of one state, with no change. Each has only its After.
func TryAll(s *observe.State, options Options) []Edge {
	return tryAllInParts(s, options, min(runtime.GOMAXPROCS(0), 1+len(s.Workloads)/workloadsPerPart))
}

// tryAllInParts is TryAll on some goroutines, each of which has a network of its own.
func tryAllInParts(s *observe.State, options Options, count int) []Edge {
	parts := make([]*Monitor, count)
	var running sync.WaitGroup
	for i := range parts {
		parts[i] = newMonitor(s, &shared{Options: options, isOnlyState: true})
		running.Go(func() { parts[i].tryPart(i, count) })
	}
	running.Wait()
	whole := parts[0]
	for _, part := range parts[1:] {
		maps.Copy(whole.edges, part.edges)
	}
	all := whole.all()
	edges := make([]Edge, len(all))
	for i, edge := range all {
		edge.Before = nil
		edges[i] = edge.Edge
	}
	return withDependents(edges, func(edge Edge) bool { return edge.After != nil })
}

// newMonitor returns a monitor that has tried no edge yet.
func newMonitor(s *observe.State, common *shared) *Monitor {
	common.started = map[podStart]*[]graph.Call{}
	c := newCluster(s, common, nil)
	return &Monitor{before: c, last: c, edges: map[kube.Ref][]*followed{}}
}

// tryPart tries the first state's edges for one of some equal parts of the owners. It goes by namespace, so that the
// objects that it looks up are mostly in the processor's cache.
func (m *Monitor) tryPart(index, count int) {
	owners := m.before.owners()
	sorted := slices.SortedFunc(maps.Keys(owners), func(a, b kube.Ref) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), a.Compare(b))
	})
	for _, owner := range sorted[len(sorted)*index/count : len(sorted)*(index+1)/count] {
		m.take(owner, owners[owner](), m.before)
	}
}

// Update takes in the next state.
func (m *Monitor) Update(s *observe.State) {
	c := newCluster(s, m.before.shared, m.before)
	changed := changesBetween(m.last, c)
	m.last = c
	if changed.isEmpty() {
		return
	}
	present := sets.New[kube.Ref]()
	for owner, try := range c.owners() {
		present.Insert(owner)
		if changed.reaches(owner) || slices.ContainsFunc(m.edges[owner], changed.reachesEdge) {
			m.take(owner, try(), c)
		}
	}
	for owner := range m.edges {
		if !present.Has(owner) {
			m.take(owner, nil, c)
		}
	}
}

// owners returns each object that may have edges, with a function that tries them.
func (c *cluster) owners() map[kube.Ref]func() []trial {
	owners := map[kube.Ref]func() []trial{}
	for _, caller := range graph.AccountUsers(c.State) {
		owners[caller.Object] = func() []trial { return c.tryCalls(caller) }
	}
	for _, ingress := range c.Ingresses {
		if ingress.DeletionTimestamp == nil {
			owners[kube.KindIngress.Of(ingress)] = func() []trial { return c.tryIngress(ingress) }
		}
	}
	for _, o := range c.Routing {
		route := kube.Kind(o.GroupVersionKind().GroupKind()).Of(o)
		if route.Is(kube.KindHTTPRoute, kube.KindGRPCRoute) && o.GetDeletionTimestamp() == nil {
			owners[route] = func() []trial { return c.tryGatewayRoute(route, o) }
		}
	}
	for _, service := range c.before.Services {
		ref := kube.KindService.Of(service)
		owners[ref] = func() []trial { return c.tryFromOutside(ref) }
	}
	for _, service := range c.Services {
		ref := kube.KindService.Of(service)
		owners[ref] = func() []trial {
			return append(slices.Concat(c.tryFromOutside(ref), c.tryNewBackends(service)), c.tryPresumedCaller(service))
		}
	}
	for _, o := range c.MutatingWebhooks {
		ref := kube.KindMutatingWebhookConfiguration.Of(o)
		owners[ref] = func() []trial { return c.tryWebhooks(ref, kube.WebhooksIn(o)) }
	}
	for _, o := range c.ValidatingWebhooks {
		ref := kube.KindValidatingWebhookConfiguration.Of(o)
		owners[ref] = func() []trial { return c.tryWebhooks(ref, kube.WebhooksIn(o)) }
	}
	for _, api := range c.APIServices {
		if api.Spec.Service != nil {
			owners[kube.KindAPIService.Of(api)] = func() []trial { return c.tryAggregatedAPI(api) }
		}
	}
	return owners
}

// take records the trials of one owner's edges. An edge that was not tried no longer exists.
func (m *Monitor) take(owner kube.Ref, trials []trial, c *cluster) {
	for _, edge := range m.edges[owner] {
		if !slices.ContainsFunc(trials, func(t trial) bool { return t.id == edge.id }) {
			edge.exists = false
			edge.note(nil, c.At)
		}
	}
	for _, t := range trials {
		i := slices.IndexFunc(m.edges[owner], func(edge *followed) bool { return edge.id == t.id })
		if i < 0 {
			i = len(m.edges[owner])
			m.edges[owner] = append(m.edges[owner], m.firstSeen(t, c))
		}
		edge := m.edges[owner][i]
		edge.exists = true
		edge.Address, edge.Host, edge.Source = t.Address, t.Host, t.Source
		edge.Outdated, edge.Tolerable = t.Outdated, t.Tolerable
		edge.To = cmp.Or(t.To, edge.To)
		edge.Backends, edge.Controllers = union(edge.Backends, t.Backends), union(edge.Controllers, t.Controllers)
		edge.servicePort = cmp.Or(edge.servicePort, t.servicePort)
		if t.failure == nil {
			edge.AllowedBy = t.AllowedBy
		}
		edge.note(t.failure, c.At)
	}
}

func (m *Monitor) firstSeen(t trial, c *cluster) *followed {
	edge := &followed{Edge: t.Edge, id: t.id, exists: true}
	if c == m.before {
		edge.Before = t.failure
		return edge
	}
	edge.New = true
	old := m.before.Workload(t.From)
	isCronJob := t.From.Is(kube.KindCronJob) && observe.Find(m.before.CronJobs, t.From.Namespace, t.From.Name) != nil
	edge.NewCaller = t.Kind == report.Call && !isCronJob && (old == nil || old.Desired == 0 || old.Task)
	return edge
}

// note records how an edge fares at a time.
func (e *followed) note(failure *Failure, at time.Time) {
	e.After = failure
	isFailing := isWorse(failure, e.Before)
	switch {
	case isFailing && e.failingSince.IsZero():
		e.failingSince = at
		if e.Dip.From.IsZero() {
			e.Dip.From = at
		}
	case !isFailing && !e.failingSince.IsZero():
		e.Dip.Total += at.Sub(e.failingSince)
		e.failingSince = time.Time{}
	}
	if isFailing && !e.New && e.During == nil {
		e.During = failure
	}
}

// all returns every edge that was ever seen, in order. It has a presumed one only if that has come to fail,
// and nothing is known to depend on its Service.
func (m *Monitor) all() []followed {
	called := sets.New[kube.Ref]()
	count := 0
	for _, edges := range m.edges {
		count += len(edges)
		for _, edge := range edges {
			if !edge.Presumed && !edge.To.IsZero() {
				called.Insert(edge.To)
			}
		}
	}
	all := make([]followed, 0, count)
	for _, owner := range slices.SortedFunc(maps.Keys(m.edges), kube.Ref.Compare) {
		for _, edge := range m.edges[owner] {
			hasComeToFail := edge.GotWorse() || m.last.isOnlyState && edge.After != nil && edge.From.IsZero()
			if edge.Presumed && (!hasComeToFail || called.Has(edge.To)) {
				continue
			}
			all = append(all, *edge)
			all[len(all)-1].Replaces = edge.New && slices.ContainsFunc(m.edges[owner], func(old *followed) bool {
				hasLeft := old.Source == edge.Source && old.Source.Place != "" && (!old.exists || old.Outdated)
				return hasLeft && !old.New && old.Before == nil
			})
		}
	}
	return all
}

// Edges returns the edges that a change has affected: those that did worse at some time, those that depend on these,
// and those of the objects that it wrote. The history has the gaps of Services, which are often too short to be seen.
func (m *Monitor) Edges(history *observe.History, wrote func(kube.Ref) bool) []Edge {
	var edges []Edge
	for _, edge := range m.all() {
		if isEvidentlyNoCall(edge.Edge) {
			continue
		}
		if !edge.failingSince.IsZero() {
			edge.Dip.Ongoing = true
			edge.Dip.Total += m.last.At.Sub(edge.failingSince)
		}
		port := observe.ServicePort{Service: edge.To, Port: edge.servicePort}
		gap, hadGap := history.Serving[port].Below(1, m.last.At)
		if (edge.Kind == report.Call || edge.Kind == report.External) && history.Bridged(port, m.last.At) {
			hadGap = false
			if edge.During != nil && edge.During.Hop == NoEndpoint && edge.During.At == edge.To {
				edge.During, edge.Dip = nil, observe.Dip{}
			}
		}
		failure := edge.Failure()
		isOnlyGap := failure == nil && !gap.Ongoing ||
			failure != nil && failure.Hop == NoEndpoint && failure.At == edge.To
		if hadGap && isOnlyGap && edge.exists && !edge.New && edge.Before == nil {
			edge.During, edge.Dip = cmp.Or(edge.During, new(noEndpoint(edge.To))), gap
		}
		caller := m.last.Workload(edge.From)
		if edge.exists || edge.During != nil && caller != nil && caller.Desired > 0 {
			edges = append(edges, edge.Edge)
		}
	}
	return withDependents(edges, func(edge Edge) bool {
		isNews := edge.During != nil || edge.After != nil && (edge.Before == nil || edge.Before.Hop != edge.After.Hop)
		isWritten := wrote(edge.From) || wrote(edge.To) || wrote(edge.Source.Object) ||
			slices.ContainsFunc(edge.Backends, wrote) || slices.ContainsFunc(edge.AllowedBy, wrote)
		return isNews || isWritten && edge.To != APIServerService
	})
}

// withDependents returns the chosen edges, and all those that lead to the callers of the ones that failed.
func withDependents(edges []Edge, isChosen func(Edge) bool) []Edge {
	chosen := sets.New[int]()
	var failing []Edge
	for i, edge := range edges {
		if isChosen(edge) {
			chosen.Insert(i)
			if edge.Failure() != nil {
				failing = append(failing, edge)
			}
		}
	}
	chosen.Insert(NewDependents(edges).Of(failing)...)
	kept := slices.Grow([]Edge(nil), chosen.Len())
	for _, i := range sets.List(chosen) {
		kept = append(kept, edges[i])
	}
	return kept
}

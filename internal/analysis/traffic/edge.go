package traffic

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Edge is a dependency, with what came of trying it. It is plain data, and part of the evidence.
type Edge struct {
	Kind report.DependencyKind
	// From is zero for the outside world. To is zero for a host outside the cluster, and for a name in a Secret
	// that no Service has.
	From, To kube.Ref `json:",omitzero"`
	// Address is what a caller dials, or the host and path of a route. It has nothing of a Secret's value.
	Address string `json:",omitempty"`
	// Host is the public host name or address that the edge serves.
	Host string `json:",omitempty"`
	// Source is where a caller has the address from.
	Source graph.Source `json:",omitzero"`
	// Uncertain is set if what looks like an address may be none.
	Uncertain bool `json:",omitempty"`
	// Outdated is set if the source no longer has the address, and running pods still do.
	Outdated bool `json:",omitempty"`
	// Presumed is set for an edge that nothing shows: that of some unknown caller to a Service, with a zero From,
	// or that of a workload with no known call to the cluster's DNS.
	Presumed bool `json:",omitempty"`
	// Tolerable, unless it is empty, says why a failure of the edge may do no harm.
	Tolerable string `json:",omitempty"`

	// Backends has the workloads behind To, and Controllers those that serve a route, at any time.
	Backends, Controllers []kube.Ref `json:",omitempty"`
	// AllowedBy has the NetworkPolicies that let the edge through when it last worked.
	AllowedBy []kube.Ref `json:",omitempty"`

	// New is set if the edge did not exist before the change, and NewCaller if nothing ran as From either.
	New, NewCaller bool `json:",omitempty"`
	// Replaces is set for a new edge whose source had another address before, which worked.
	Replaces bool `json:",omitempty"`

	// Before and After are nil if the edge worked, or did not exist, before the change and at the end.
	Before, After *Failure `json:",omitempty"`
	// During is the first failure of an edge that had worked.
	During *Failure `json:",omitempty"`
	// Dip is the time for which the edge failed, from the start of the change on.
	Dip observe.Dip `json:",omitzero"`
}

// Needs returns the workloads without which the edge cannot work.
func (e Edge) Needs() []kube.Ref { return slices.Concat(e.Backends, e.Controllers) }

// Failure returns the edge's failure at the end, or else the one that has passed. It is nil if there was none.
func (e Edge) Failure() *Failure { return cmp.Or(e.After, e.During) }

// GotWorse reports whether the edge worked before the change, wholly or in part, and does worse at the end.
func (e Edge) GotWorse() bool { return !e.New && isWorse(e.After, e.Before) }

func isWorse(now, before *Failure) bool {
	return now != nil && (before == nil || before.Partial && !now.Partial)
}

// Hop is the step at which an edge fails.
type Hop string

// These are the hops.
const (
	// NoService is for a Service that does not exist, and NoPort for one that lacks the port.
	NoService Hop = "no Service"
	NoPort    Hop = "no port"
	// NoEndpoint is for a Service with no ready endpoint. That may be the Service of the cluster's DNS.
	NoEndpoint Hop = "no endpoint"
	// NotListening is for a pod that is taken not to listen on the port.
	NotListening Hop = "not listening"
	// NameNotResolved is for a Service that exists, and that the caller cannot find by its name.
	NameNotResolved Hop = "name not resolved"
	// TrafficPolicy is for a traffic policy of Local, where the node has no endpoint.
	TrafficPolicy Hop = "traffic policy"
	// Denied is for NetworkPolicies.
	Denied Hop = "denied"
	// NoController is for a route whose controller is gone, is down, or cannot be reached from outside.
	NoController Hop = "no controller"
	// Missing is for a class, a Gateway or a TLS Secret that does not exist.
	Missing Hop = "missing"
	// NotAccepted is for a route that no controller, listener or ReferenceGrant accepts.
	NotAccepted Hop = "not accepted"
	// AddressLost is for a Service that no longer has the address that its clients know.
	AddressLost Hop = "address lost"
)

// LeadsNowhere reports whether a hop is one at which nothing is there to answer.
func (h Hop) LeadsNowhere() bool {
	return h == NoService || h == NoPort || h == NoEndpoint || h == NotListening
}

// Failure says where and why an edge fails.
type Failure struct {
	Hop Hop
	// At is the object at which the edge fails. It is zero if that may not be named, and for Denied.
	At kube.Ref `json:",omitzero"`
	// Policies has the NetworkPolicies that isolate the pod, for Denied.
	Policies []kube.Ref `json:",omitempty"`
	// MissingRule would let the connection through, for Denied.
	MissingRule *measure.Rule `json:",omitempty"`
	// MissingPort is the port that was asked for, for NoPort.
	MissingPort intstr.IntOrString `json:",omitzero"`
	// Message is a clause about At or about the policies. Advice is one sentence or more.
	Message, Advice string
	// Partial is set if some connections get through.
	Partial bool `json:",omitempty"`
	// Tolerable, unless it is empty, says why this failure may do no harm.
	Tolerable string `json:",omitempty"`
	// Doubt, unless it is empty, is a sentence that says why the real cluster may not have this failure.
	Doubt string `json:",omitempty"`
}

// edgeID tells an edge from the others of its From, or of its Service, across states.
type edgeID struct {
	kind   report.DependencyKind
	to     kube.Ref
	port   string
	detail string
}

// trial is an edge that was tried in one state. Its Edge has none of the fields that compare states.
type trial struct {
	Edge
	id edgeID
	// servicePort is the port of To that the connection went to, if it got that far.
	servicePort int32
	failure     *Failure
}

// outcome is what came of one connection, or of several that stand for one edge.
type outcome struct {
	failure     *Failure
	allowedBy   []kube.Ref
	servicePort int32
}

func failed(failure Failure) outcome { return outcome{failure: &failure} }

func (o outcome) failsAt(hop Hop) bool { return o.failure != nil && o.failure.Hop == hop }

// combine returns the outcome of an edge whose connections may each take any of several ways.
func combine(outcomes []outcome) outcome {
	var all outcome
	someWork := false
	for _, o := range outcomes {
		all.failure = cmp.Or(all.failure, o.failure)
		all.servicePort = cmp.Or(all.servicePort, o.servicePort)
		all.allowedBy = union(all.allowedBy, o.allowedBy)
		someWork = someWork || o.failure == nil || o.failure.Partial
	}
	if all.failure != nil && someWork {
		all.failure = new(*all.failure)
		all.failure.Partial = true
	}
	return all
}

// best returns the outcome of an edge that needs only one of several ways to work.
func best(outcomes []outcome) outcome {
	chosen := outcomes[0]
	for _, o := range outcomes[1:] {
		if isWorse(chosen.failure, o.failure) {
			chosen = o
		}
	}
	return chosen
}

func (t trial) with(o outcome) trial {
	t.failure, t.AllowedBy, t.servicePort = o.failure, o.allowedBy, o.servicePort
	return t
}

// union returns the objects of both lists, in order and each once.
func union(a, b []kube.Ref) []kube.Ref {
	if len(b) == 0 {
		return a
	}
	all := slices.Concat(a, b)
	slices.SortFunc(all, kube.Ref.Compare)
	return slices.Compact(all)
}

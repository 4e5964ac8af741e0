package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file has the part of the rule unreachable that makes one finding of the edges which fail for one cause.

// maxAdvice is how many different pieces of advice one finding gives.
const maxAdvice = 4

// brokenGroup has the edges that fail for one cause, the errors first.
type brokenGroup struct {
	root  kube.Ref
	edges []brokenEdge
}

// byRoot groups edges by the object that is to blame. Each group has either lasting failures or passing ones.
func byRoot(e *evidence.Case, broken []brokenEdge) []brokenGroup {
	isolates := map[kube.Ref]int{} // how many of the edges each policy stands in the way of
	for _, b := range broken {
		for _, policy := range b.failure.Policies {
			isolates[policy]++
		}
	}
	type groupKey struct {
		root    kube.Ref
		passing bool
	}
	var groups []brokenGroup
	indexes := map[groupKey]int{}
	errorsFirst := slices.Concat(
		kube.Filter(broken, func(b brokenEdge) bool { return !b.warning }),
		kube.Filter(broken, func(b brokenEdge) bool { return b.warning }))
	for _, b := range errorsFirst {
		root := rootOfEdge(e, b, isolates)
		key := groupKey{root, b.passing}
		i, found := indexes[key]
		if !found {
			i, groups = len(groups), append(groups, brokenGroup{root: root})
			indexes[key] = i
		}
		groups[i].edges = append(groups[i].edges, b)
	}
	return groups
}

func rootOfEdge(e *evidence.Case, b brokenEdge, isolates map[kube.Ref]int) kube.Ref {
	at, owner := b.failure.At, cmp.Or(b.Source.Object, b.From, b.To)
	switch {
	case b.failure.Hop == traffic.Denied:
		return blamedPolicy(e, b, isolates)
	case at.IsZero() && b.failure.Hop == traffic.NameNotResolved && !b.New:
		return b.From
	case at.IsZero():
		return owner
	case e.Before == nil:
		return at
	case at.Namespace != "" && e.Change.Did(report.Deleted, graph.NamespaceOf(at)):
		return graph.NamespaceOf(at)
	case b.failure.Hop == traffic.NoEndpoint && at == b.To && !b.New:
		if i := slices.IndexFunc(b.Backends, func(backend kube.Ref) bool { return askedAway(e, backend) }); i >= 0 {
			return b.Backends[i]
		}
	case b.New && b.Kind != report.Backend && !e.Change.Wrote(at): // the change has pointed it there
		return owner
	case b.failure.Hop == traffic.NoService && !e.Change.Wrote(at) && e.Change.Wrote(b.To): // it is an alias for that
		return b.To
	}
	return at
}

// blamedPolicy returns the policy that let an edge through and was changed. If there is none, it returns the one that
// stands in the way of the most edges, and of those prefers one that the change wrote.
func blamedPolicy(e *evidence.Case, b brokenEdge, isolates map[kube.Ref]int) kube.Ref {
	namespace := b.failure.Policies[0].Namespace
	for _, policy := range b.AllowedBy {
		if policy.Namespace == namespace && e.Change.Wrote(policy) {
			return policy
		}
	}
	candidates := kube.Filter(b.failure.Policies, e.Change.Wrote)
	if len(candidates) == 0 {
		candidates = b.failure.Policies
	}
	return slices.MaxFunc(candidates, func(x, y kube.Ref) int {
		return cmp.Or(cmp.Compare(isolates[x], isolates[y]), y.Compare(x))
	})
}

func (g brokenGroup) finding(e *evidence.Case, dependents traffic.Dependents) Finding {
	first := g.edges[0]
	f := Finding{
		Code:    report.Unreachable,
		Warning: first.warning,
		Object:  g.root,
		Summary: g.summary(),
		Cause:   g.cause(e),
		Victims: g.victims(e, dependents),
	}
	if first.passing {
		f.Group.Round = 1
	} else if !first.warning {
		f.Preventable = &Preventable{Cause: f.Cause, UnknownBecause: g.unknownBecause(e)}
	}
	if !first.New {
		f.At = first.Dip.From
	}
	if first.note != "" {
		f.Evidence = []string{first.note}
	}
	for _, victim := range f.Victims {
		f.Through = append(f.Through, victim.Object)
	}
	for _, b := range g.edges {
		f.Through = append(f.Through, b.To, b.failure.At)
	}
	f.VictimsOf = first.mayBeDown()
	return f
}

// mayBeDown returns the Services and workloads whose being down would explain an edge's failure.
func (b brokenEdge) mayBeDown() []kube.Ref {
	at := b.failure.At
	switch b.failure.Hop {
	case traffic.NoPort, traffic.NotListening:
		return []kube.Ref{b.To}
	case traffic.NoController:
		return append([]kube.Ref{at}, b.Controllers...)
	case traffic.NoEndpoint:
		if at != b.To { // it is the cluster's DNS, or what an alias leads to
			return []kube.Ref{at}
		}
		return append([]kube.Ref{at}, b.Backends...)
	}
	return nil
}

// cause explains the first edge, and gives the advice for the others too.
func (g brokenGroup) cause(e *evidence.Case) cause.Cause {
	first := g.edges[0]
	failure := first.failure
	chain := []kube.Ref{first.From, first.To, failure.At}
	c := cause.Cause{Message: failure.Message}
	switch {
	case failure.Hop == traffic.Denied && slices.Contains(failure.Policies, g.root):
		chain = append(chain, g.root)
	case failure.Hop == traffic.Denied:
		chain = append(chain, g.root)
		c.Message = "it let this through before the change. Now " + failure.Policies[0].String() +
			strings.TrimPrefix(failure.Message, "it")
	case g.root.Is(kube.KindNamespace):
		chain, c.Message = append(chain, g.root), "it was deleted"
	case failure.Hop == traffic.NoEndpoint && slices.Contains(first.Backends, g.root) && g.root != first.From:
		chain, c.Message = append(chain, g.root), causeOfAbsence(e, g.root).Message
	case failure.Hop == traffic.Missing && failure.At.Is(kube.KindSecret):
		c.Missing = failure.At
	}
	c.Chain = cause.Chain(kube.Filter(chain, func(object kube.Ref) bool { return !object.IsZero() })...)

	var advice []string
	for _, b := range g.edges {
		if len(advice) <= maxAdvice && !slices.Contains(advice, b.advice()) {
			advice = append(advice, b.advice())
		}
		c.Related = append(c.Related, b.involved()...)
	}
	if len(advice) > maxAdvice {
		advice = append(advice[:maxAdvice], "The other calls need rules like these.")
	}
	c.Remedy = cause.Advise(strings.Join(advice, "\n")).By(g.measures()...)
	mayNotBeMade := first.New || first.Uncertain || e.Before == nil
	if first.Kind == report.Call && mayNotBeMade && !first.passing && !first.Presumed {
		c.Remedy = c.Remedy.Or("If the call is never made, deny it under calls in --assume.")
	}
	return c
}

func (b brokenEdge) advice() string {
	if b.Outdated && b.failure.Hop.LeadsNowhere() {
		return fmt.Sprintf("Restart %s first: its pods still have the address that they started with.", b.From)
	}
	return b.failure.Advice
}

// involved returns the objects of which a change can break an edge.
func (b brokenEdge) involved() []kube.Ref {
	objects := slices.Concat(
		[]kube.Ref{b.From, b.To, b.Source.Object, b.failure.At}, b.Needs(), b.AllowedBy, b.failure.Policies)
	objects = kube.Filter(objects, func(object kube.Ref) bool { return !object.IsZero() })
	for _, end := range []kube.Ref{b.From, b.To} {
		if end.Namespace != "" { // policies and listeners select by a namespace's labels
			objects = append(objects, graph.NamespaceOf(end))
		}
	}
	return objects
}

// unknownBecause says what may keep all the group's errors from happening in the real cluster, or returns "".
func (g brokenGroup) unknownBecause(e *evidence.Case) string {
	reason := ""
	for _, b := range kube.Filter(g.edges, func(b brokenEdge) bool { return !b.warning }) {
		switch b.failure.Hop {
		case traffic.Denied:
			reason = otherPolicies(e, b)
		case traffic.NoService, traffic.NoEndpoint:
			reason = operatorOfService(e, b)
		default:
			reason = b.failure.Doubt
		}
		if reason == "" {
			break
		}
	}
	return reason
}

// otherPolicies says so if policies that the twin does not apply may let an edge through.
func otherPolicies(e *evidence.Case, b brokenEdge) string {
	namespace := b.failure.Policies[0].Namespace
	if gap, unread := e.Gaps.ForUnreadKind(kube.KindNetworkPolicy, namespace); unread {
		return "Other NetworkPolicies may let the connection through. " + gap.String()
	}
	for _, item := range e.ItemsAfter {
		kind := item.Ref.Kind
		isPolicy := item.Custom != nil && strings.HasSuffix(kind, "NetworkPolicy") && !strings.HasPrefix(kind, "Staged")
		if isPolicy && cmp.Or(item.Ref.Namespace, namespace) == namespace {
			return fmt.Sprintf("NetworkPolicies deny the connection, but %s may allow it, and is not simulated.",
				item.Ref)
		}
	}
	return ""
}

// operatorOfService says so if a new edge leads to a Service that an operator evidently has yet to make or to fill.
func operatorOfService(e *evidence.Case, b brokenEdge) string {
	if !b.New || len(b.Backends) > 0 || b.To.IsZero() {
		return ""
	}
	ran := NewRealOperators(e)
	for _, write := range e.Changes() {
		object := write.Object
		isBeside := object.Namespace == b.To.Namespace && write.Action != report.Deleted
		if !isBeside || !object.GroupKind().IsCustom() || object.Group == kube.GatewayGroup || ran.HasPlayed(object) {
			continue
		}
		if strings.Contains(b.To.Name, object.Name) || strings.Contains(b.To.Name, strings.ToLower(object.Kind)) {
			return fmt.Sprintf("It names %s. The operator of %s may provide that, but does not run in the twin.%s",
				b.To, object, ran.AdviceFor(object))
		}
	}
	return ""
}

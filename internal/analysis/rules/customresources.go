package rules

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{Name: "customresources", Serves: onlyRehearsal, BlindSpots: changedCustomResources})
}

// judgedElsewhere has the custom kinds whose effects other rules work out: routes are tried, and the loss of a
// snapshot is DataLoss.
var judgedElsewhere = []products.Kinds{
	{
		Group: kube.GatewayGroup,
		Kinds: []string{"Gateway", "GatewayClass", "HTTPRoute", "GRPCRoute", "ReferenceGrant"},
	},
	{Group: "snapshot.storage.k8s.io", Kinds: []string{"VolumeSnapshot", "VolumeSnapshotContent"}},
}

// changedCustomResources gives a decisive blind spot to each written custom resource whose controller runs in the
// source and not in the twin. Each other custom kind that the change wrote gets one note.
func changedCustomResources(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	ran := NewRealOperators(e)
	decided, noted := map[kube.Ref]bool{}, map[schema.GroupResource]bool{}
	for _, q := range e.Change.Requests() {
		if decided[q.Object] || !isForController(q) || slices.Contains(e.Change.Intent().Follows, q.Object) {
			continue
		}
		if _, hasRun := ran.ofResource(q.Resource, q.Object.Namespace); hasRun {
			continue // the rules about operators judge what came of that
		}
		if isForKarpenterStandIn(e, q.Object) {
			decided[q.Object] = true
			if spot, found := unplayedPoolEdit(e, q.Object); found {
				spots = append(spots, spot)
			}
			continue
		}
		note := fmt.Sprintf("No operator for %s is running, so the twin only stores it.", q.Resource)
		kind := schema.GroupKind(q.Object.GroupKind())
		if products.OnlyObserves(kind) {
			note = fmt.Sprintf("The twin only stores %s, which take nothing from a workload.", q.Resource)
		} else if q.Action == report.Created && products.OnlyHoldsSettings(kind) {
			note = fmt.Sprintf("The twin only stores %s, and cannot tell whether their settings work.", q.Resource)
		} else if isForStandIn(e, q) {
			note = fmt.Sprintf(
				"The twin asks no issuer or store, so it cannot tell whether they would serve %s.", q.Resource)
		} else if sign := ran.controllers.signOf(q.Resource, q.Object); sign != "" {
			sign += ran.adviceToRun(ran.controllers.workloadOf(q.Resource, q.Object.Namespace))
			decided[q.Object] = true
			spots = append(spots, unplayedWrite(q.Object, sign, "it has been tried where that controller runs"))
			continue
		}
		if !noted[q.Resource] {
			noted[q.Resource] = true
			spots = append(spots, BlindSpot{Object: q.Object, Summary: note})
		}
	}
	return spots
}

// isForStandIn reports whether a stand-in plays what a request sets off. It does not play the renewals and refreshes
// that an edited or deleted issuer or store would fail.
func isForStandIn(e *evidence.Case, q change.Request) bool {
	return e.Twin.StandIns.Handles(q.Resource) || q.Action == report.Created && e.Twin.StandIns.IsProvider(q.Resource)
}

// isForController reports whether a request wrote something of a custom resource that only its controller acts on.
func isForController(q change.Request) bool {
	kind := schema.GroupKind(q.Object.GroupKind())
	isJudged := slices.ContainsFunc(judgedElsewhere, func(kinds products.Kinds) bool { return kinds.Has(kind) })
	if q.Action == "" || !kube.IsCustomGroup(q.Resource.Group) || isJudged {
		return false
	}
	return q.Action != report.Updated || slices.ContainsFunc(q.Fields, func(field string) bool {
		return !isHarmlessMetadata(field, kind.Group)
	})
}

// isHarmlessMetadata reports whether a field is a label or an annotation outside the domain of an API group.
// A controller takes orders from those in its own domain, such as cnpg.io/hibernation.
func isHarmlessMetadata(field, group string) bool {
	for _, parent := range []string{"metadata.labels", "metadata.annotations"} {
		if key, found := strings.CutPrefix(field, parent); found {
			prefix, _, hasPrefix := strings.Cut(key, "/")
			return !hasPrefix || domainOf(prefix) != domainOf(group)
		}
	}
	return false
}

// domainOf returns the last two labels of a name, such as fluxcd.io.
func domainOf(name string) string {
	labels := strings.Split(name, ".")
	return strings.Join(labels[max(0, len(labels)-2):], ".")
}

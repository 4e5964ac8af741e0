package slice

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
	"github.com/kubedry/kubedry/internal/report"
)

// Footprint is what a play has reached. It crosses from the twin's process to the user's, and is never shown.
type Footprint struct {
	// Needs is what the twin's own components have asked for.
	Needs leftout.Needs
	// Requests has what the change has asked the API server about.
	Requests []Request
	// Written has the objects that the change wrote or tried to, besides the pods that it evicted and the definitions
	// of apps, whose effects it has played itself.
	Written []kube.Ref
	// WrittenIn has the namespaces in which the change may block any workload, and WrittenNodes the nodes likewise.
	WrittenIn, WrittenNodes []string
	// BlocksAll is set if it may block any pod of the cluster.
	BlocksAll bool

	// Workloads has those of WrittenIn as they are at the end.
	Workloads []Workload
	// Aliases has the host names of the written Services of the type ExternalName.
	Aliases []string
	// Named has the namespaces that the written objects name, and Taken the IPs and ports of the written Services.
	Named, Taken []string

	// BoundTo has the nodes that new pods name, whether the scheduler has put them there or not.
	BoundTo []string
	// AskedAllKubelets is set if a fix was proposed by what the kubelets allow.
	AskedAllKubelets bool
	// DisturbedNodes has the nodes that have changed, or whose kubelets have thrown pods out.
	DisturbedNodes []string
	// LostZones has the zones in which so many nodes are not ready that the node controller goes by their share.
	LostZones []string
	// NewClaims counts, by node, the PersistentVolumeClaims of the pods that have come to it.
	NewClaims map[string]int

	// Reported has the objects of the errors and of the decisive blind spots, and Preexisting those of old problems.
	Reported, Preexisting []kube.Ref
	// LackRights has the workloads that are said to lack rights, now or all along.
	LackRights []kube.Ref
	// Down has the Services that have stopped answering for a time, and CutOff the callers whose calls have failed.
	Down, CutOff []kube.Ref
}

// Request is a request about one object, or with no Name about all that its selectors match.
type Request struct {
	Resource                     schema.GroupResource
	Namespace, Name              string
	LabelSelector, FieldSelector string
}

// Workload is what ties a workload's pods to other objects.
type Workload struct {
	Object kube.Ref
	Labels map[string]string
	// Claims names PersistentVolumeClaims.
	Claims  []string
	Dialled []address.Address
}

// FootprintOf returns what a play has reached, by its evidence and its report so far.
func FootprintOf(e *evidence.Evidence, r report.Report, needs leftout.Needs) *Footprint {
	f := &Footprint{Needs: needs, NewClaims: map[string]int{}}
	for _, q := range e.Change.Requests() {
		f.addRequest(e, q)
	}
	if !needs.IsEmpty() { // the play was cut short, so what it looks to have done says nothing
		return f
	}
	reach := graph.NewReach(r.Changes, e.Before, e.After, e.History)
	webhooks := slices.Concat(e.Before.Webhooks(), e.After.Webhooks())
	f.WrittenIn, f.WrittenNodes = reach.Namespaces(), reach.Nodes()
	f.BlocksAll = reach.MayBlockAll(reach.WebhookBackends(webhooks))
	f.AskedAllKubelets = e.Twin.UnsafeSysctls != nil
	f.addWorkloads(e)
	f.addNodes(e.Observation)
	for _, trial := range e.NextPods.Trials {
		f.addNodes(trial.Observation)
	}
	f.addFailures(e)
	f.addReport(r)
	return f
}

func (f *Footprint) addRequest(e *evidence.Evidence, q change.Request) {
	asked := Request{q.Resource, q.Object.Namespace, q.Object.Name, q.Selector, q.FieldSelector}
	if last := len(f.Requests) - 1; last < 0 || f.Requests[last] != asked {
		f.Requests = append(f.Requests, asked)
	}
	// A write may have been refused only because its namespace is left out.
	isRefusedWrite := q.Refusal != nil && !slices.Contains([]string{"get", "list", "watch"}, q.Verb)
	isWrite := q.Action != "" || isRefusedWrite
	if !isWrite || q.Subresource == "eviction" || slices.Contains(e.Change.Intent().Follows, q.Object) {
		return
	}
	f.Written = append(f.Written, q.Object)

	switch written := q.Written(); {
	case q.Object.Is(kube.KindService):
		if service := observe.Find(e.After.Services, q.Object.Namespace, q.Object.Name); service != nil {
			f.Taken = append(f.Taken, takenBy(service)...)
			f.Aliases = append(f.Aliases, service.Spec.ExternalName)
		}
	case q.Object.Is(kube.KindRoleBinding):
		var binding rbacv1.RoleBinding
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(written.Object, &binding) // the server has taken it
		f.Named = append(f.Named, namespacesNamedBy(&binding)...)
	case q.Object.GroupKind().IsCustom():
		f.Named = slices.Concat(f.Named, namespacesNamedBy(written), namespacesNamedBy(q.Replaced()))
	}
}

func (f *Footprint) addWorkloads(e *evidence.Evidence) {
	links := traffic.NewLinks(e.After, e.Assumed)
	for _, user := range graph.AccountUsers(e.After) {
		if !slices.Contains(f.WrittenIn, user.Object.Namespace) {
			continue
		}
		w := Workload{Object: user.Object, Labels: user.TemplateLabels(), Dialled: links.DialledBy(user)}
		for _, reference := range kube.PodReferences(user.Spec) {
			if reference.Kind == kube.KindPersistentVolumeClaim {
				w.Claims = append(w.Claims, reference.Name)
			}
		}
		f.Workloads = append(f.Workloads, w)
	}
}

func (f *Footprint) addFailures(e *evidence.Evidence) {
	for port, serving := range e.History.Serving {
		if serving[0].Value > 0 && serving.Lowest() == 0 {
			f.Down = append(f.Down, port.Service)
		}
	}
	for _, edge := range e.Edges {
		failure := edge.Failure()
		if failure == nil || edge.During == nil && edge.Before != nil && edge.Before.Hop == failure.Hop {
			continue
		}
		f.CutOff = append(f.CutOff, edge.From)
		// Otherwise the fault is on the caller's side, or else all callers are played already.
		if failure.Hop != traffic.Denied && !slices.Contains(f.WrittenIn, edge.From.Namespace) {
			f.Down = append(f.Down, edge.To)
		}
	}
}

func (f *Footprint) addReport(r report.Report) {
	for _, finding := range r.Findings {
		if finding.Severity == report.Error {
			f.Reported = append(f.Reported, finding.Object)
		}
	}
	for _, spot := range r.BlindSpots {
		if spot.Decisive {
			f.Reported = append(f.Reported, spot.Object)
		}
	}
	for _, problem := range r.Preexisting {
		f.Preexisting = append(f.Preexisting, problem.Object)
	}
	for _, finding := range slices.Concat(r.Findings, r.Preexisting) {
		if finding.Code == report.AccessLost {
			f.LackRights = append(f.LackRights, finding.Object)
			for _, victim := range finding.Victims {
				f.LackRights = append(f.LackRights, victim.Object)
			}
		}
	}
}

package rules

import (
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/corefile"
)

func init() { register(Rule{Name: "probecannotconnect", Serves: onlyWhy, Leads: networkLeads}) }

// networkLeads follows a readiness probe whose command fails on the network to what is in its way. That is a call of
// the workload's that fails when it is tried. If none does, the fault is one that the API cannot show, and the lead
// says where to look. A kubelet's own probes are left out, since they do not cross the network.
func networkLeads(e *evidence.Case) []Lead {
	var leads []Lead
	groups := sync.OnceValue(func() []brokenGroup { return byRoot(e, brokenEdges(e)) })
	for _, w := range e.After.Workloads {
		if w.RolledOut {
			continue
		}
		probe := cause.OfWorkload(e.After, w)
		onTheNetwork := upstream.NameNotResolved(probe.Message) || upstream.PeerUnreachable(probe.Message)
		if !probe.IsFailingExecProbe() || !onTheNetwork {
			continue
		}
		lead, found := failingCall(e, groups(), w)
		if !found {
			lead, found = failsOnOneNode(w, probe)
		}
		if !found {
			lead, found = forwardedLookup(e, probe)
		}
		if found {
			leads = append(leads, Lead{Workload: w.Object, Cause: &lead})
		}
	}
	return leads
}

// failingCall returns the cause of a workload's call that fails, from the object that is to blame.
// A Service with no endpoint is left to its own finding, which has the workload among its victims.
func failingCall(e *evidence.Case, groups []brokenGroup, w *observe.Workload) (cause.Cause, bool) {
	for _, g := range groups {
		g.edges = kube.Filter(g.edges, func(b brokenEdge) bool {
			return b.From == w.Object && !b.warning && b.failure.Hop != traffic.NoEndpoint
		})
		if len(g.edges) > 0 {
			c := g.cause(e)
			c.Chain = cause.Chain(g.root)
			return c, true
		}
	}
	return cause.Cause{}, false
}

// failsOnOneNode finds a pod whose siblings all fail on its node, and are all ready on the others.
func failsOnOneNode(w *observe.Workload, probe cause.Cause) (cause.Cause, bool) {
	node, readyElsewhere := probe.Pod.Spec.NodeName, false
	for _, pod := range w.Pods {
		if kube.ControllerOf(pod) != kube.ControllerOf(probe.Pod) || pod.DeletionTimestamp != nil {
			continue
		}
		elsewhere := pod.Spec.NodeName != node
		if elsewhere != kube.IsServing(pod) {
			return cause.Cause{}, false
		}
		readyElsewhere = readyElsewhere || elsewhere
	}
	return cause.Cause{
		Chain:   []cause.Link{cause.NodeLink(node)},
		Message: "the same pods are well on every other node, and the API shows no cause",
		Remedy: cause.Advise(fmt.Sprintf(
			"On %s, look at sysctl net.ipv4.ip_forward, which must be 1, and then at its routes and firewall.", node)),
	}, readyElsewhere
}

// forwardedLookup finds a name from outside the cluster that does not resolve, where CoreDNS has fixed upstreams.
func forwardedLookup(e *evidence.Case, probe cause.Cause) (cause.Cause, bool) {
	if !upstream.NameNotResolved(probe.Message) || upstream.NamesService(probe.Message) {
		return cause.Cause{}, false
	}
	for _, item := range e.ItemsAfter {
		configMap, isConfigMap := item.Object.(*corev1.ConfigMap)
		if !isConfigMap || configMap.Namespace != metav1.NamespaceSystem {
			continue
		}
		config, _ := corefile.Parse(configMap.Data["Corefile"]) // a broken one shows as CoreDNS's crash loop
		if servers := config.Upstreams(); len(servers) > 0 {
			return cause.Cause{
				Chain: cause.Chain(item.Ref),
				Message: "CoreDNS forwards outside names to " + strings.Join(servers, ", ") +
					", which the API cannot test",
				Remedy: cause.Remedy{
					Advice: "Look for i/o timeout in CoreDNS's log. " +
						"If it is there, forward to /etc/resolv.conf or to a server that answers:",
					Command: cause.Command{Verb: "edit", Object: item.Ref},
				},
			}, true
		}
	}
	return cause.Cause{}, false
}

package rules

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/corefile"
)

func init() { register(Rule{Name: "probecannotconnect", Serves: onlyWhy, Leads: networkLeads}) }

// networkChecks follow the way of a call out of a pod, from the pod outwards. Each reports whether it has a lead.
var networkChecks = []func(*evidence.Case, *observe.Workload, cause.Cause) (cause.Cause, bool){
	egressDenied, ownNameServers, failsOnOneNode, forwardedLookup,
}

// networkLeads follows a readiness probe whose command fails on the network to what may be in its way.
// No call is tried, so a lead adds to a finding and never makes one.
// A kubelet's own probes are left out, since they do not cross the network.
func networkLeads(e *evidence.Case) []Lead {
	var leads []Lead
	for _, w := range e.After.Workloads {
		if w.RolledOut {
			continue
		}
		probe := cause.OfWorkload(e.After, w)
		onTheNetwork := upstream.NameNotResolved(probe.Message) || upstream.PeerUnreachable(probe.Message)
		if !probe.IsFailingExecProbe() || !onTheNetwork {
			continue
		}
		for _, check := range networkChecks {
			if lead, found := check(e, w, probe); found {
				leads = append(leads, Lead{Workload: w.Object, Cause: &lead})
				break
			}
		}
	}
	return leads
}

// egressDenied finds a NetworkPolicy that isolates the pod, where no policy allows it any egress.
func egressDenied(e *evidence.Case, _ *observe.Workload, probe cause.Cause) (cause.Cause, bool) {
	var denying kube.Ref
	for _, item := range e.ItemsAfter {
		policy, isPolicy := item.Object.(*networkingv1.NetworkPolicy)
		if !isPolicy || policy.Namespace != probe.Pod.Namespace {
			continue
		}
		if !kube.Isolates(policy, networkingv1.PolicyTypeEgress, probe.Pod) {
			continue
		}
		if len(policy.Spec.Egress) > 0 {
			return cause.Cause{}, false
		}
		denying = item.Ref
	}
	return cause.Cause{
		Chain:   cause.Chain(denying),
		Message: "it isolates the pod, and no policy lets anything out, not even DNS",
		Remedy: cause.Remedy{
			Advice:  "Add policies that allow what these pods need, port 53 first, or:",
			Command: cause.Command{Verb: "delete", Object: denying},
		},
	}, !denying.IsZero()
}

// ownNameServers finds a pod that fails to look up a name, and does not ask the cluster's DNS.
func ownNameServers(_ *evidence.Case, w *observe.Workload, probe cause.Cause) (cause.Cause, bool) {
	spec := probe.Pod.Spec
	if spec.DNSPolicy != corev1.DNSNone || spec.DNSConfig == nil || !upstream.NameNotResolved(probe.Message) {
		return cause.Cause{}, false
	}
	return cause.Cause{
		Chain:   []cause.Link{{Object: w.Object, Field: "dnsConfig"}},
		Message: "with the dnsPolicy None it asks only " + strings.Join(spec.DNSConfig.Nameservers, ", "),
		Remedy:  cause.Advise("Set dnsPolicy to ClusterFirst and remove the nameservers, or name servers that answer."),
	}, true
}

// failsOnOneNode finds a pod whose siblings all fail on its node, and are all ready on the others.
func failsOnOneNode(_ *evidence.Case, w *observe.Workload, probe cause.Cause) (cause.Cause, bool) {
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
func forwardedLookup(e *evidence.Case, _ *observe.Workload, probe cause.Cause) (cause.Cause, bool) {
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

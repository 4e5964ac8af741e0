package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/corefile"
)

// What programs say when they cannot look a name up, or get no answer.
var (
	unresolved  = regexp.MustCompile(`(?i)bad address|not resolve|no such host|name resolution|servfail|no servers could be reached`)
	unreachable = regexp.MustCompile(`(?i)timed out|timeout|no route to host|unreachable`)
)

// suspect follows a workload's symptom one step past what Kubernetes itself says, where the rest of the cluster points the way.
func (p Present) suspect(found symptom) symptom {
	w := p.Workload(found.Object)
	if w == nil || w.RolledOut {
		return found
	}
	why := explainWorkload(p.State, w)
	if _, lacking, ok := strings.Cut(why.message, "Insufficient "); ok {
		found.Evidence = append(slices.Clip(found.Evidence), p.biggestRequests(corev1.ResourceName(strings.TrimRight(strings.Fields(lacking + " ,")[0], ",.")))...)
	}
	if !callsOut(why) {
		return found
	}
	for _, look := range []func(*observe.Workload, cause) (cause, bool){p.isolated, p.ownNameServers, p.oneNode, p.forwarded} {
		if next, ok := look(w, why); ok {
			found.root, found.Cause, found.Fix = next.chain[0].String(), found.Cause+" → "+next.String(), next.fix
			break
		}
	}
	return found
}

// callsOut reports whether a cause is a command of a probe that has failed on the network. A kubelet's own probes never cross that.
func callsOut(why cause) bool {
	return why.reason == "Unhealthy" && (unresolved.MatchString(why.message) || unreachable.MatchString(why.message)) &&
		slices.ContainsFunc(why.pod.Spec.Containers, func(c corev1.Container) bool {
			return slices.Contains(why.chain, containerLink(c.Name)) && probedByCommand(why.pod, c.Name)
		})
}

func (p Present) isolated(_ *observe.Workload, why cause) (denial cause, denied bool) {
	for _, item := range p.Items {
		policy, ok := item.Object.(*networkingv1.NetworkPolicy)
		if !ok || policy.Namespace != why.pod.Namespace || !kube.Isolates(policy, networkingv1.PolicyTypeEgress, why.pod) {
			continue
		}
		if len(policy.Spec.Egress) > 0 {
			return cause{}, false
		}
		denial, denied = cause{
			chain: chainOf(item.Ref), message: "it isolates the pod, and no policy lets anything out, not even DNS",
			fix: "Add policies that allow what these pods need, port 53 first, or: " + command("delete", item.Ref, ""),
		}, true
	}
	return denial, denied
}

func (p Present) ownNameServers(w *observe.Workload, why cause) (cause, bool) {
	spec := why.pod.Spec
	if spec.DNSPolicy != corev1.DNSNone || spec.DNSConfig == nil || !unresolved.MatchString(why.message) {
		return cause{}, false
	}
	return cause{
		chain:   []link{{w.Object, "the dnsConfig of " + w.Object.String()}},
		message: "with the dnsPolicy None it asks only " + strings.Join(spec.DNSConfig.Nameservers, ", "),
		fix:     "Set dnsPolicy to ClusterFirst and remove the nameservers, or name servers that answer.",
	}, true
}

func (p Present) oneNode(w *observe.Workload, why cause) (cause, bool) {
	node, elsewhere := why.pod.Spec.NodeName, 0
	for _, pod := range w.Pods {
		if !equality.Semantic.DeepEqual(metav1.GetControllerOfNoCopy(pod), metav1.GetControllerOfNoCopy(why.pod)) || pod.DeletionTimestamp != nil {
			continue
		}
		if here := pod.Spec.NodeName == node; here == kube.IsServing(pod) {
			return cause{}, false
		} else if !here {
			elsewhere++
		}
	}
	return cause{
		chain: []link{nodeLink(node)}, message: "the same pods are well on every other node, and the API shows no cause",
		fix: fmt.Sprintf("On %s, look at sysctl net.ipv4.ip_forward, which must be 1, and then at its routes and firewall.", node),
	}, elsewhere > 0
}

func (p Present) forwarded(_ *observe.Workload, why cause) (cause, bool) {
	if !unresolved.MatchString(why.message) || strings.Contains(why.message, ".svc") {
		return cause{}, false
	}
	for _, item := range p.Items {
		config, ok := item.Object.(*corev1.ConfigMap)
		if !ok || config.Namespace != metav1.NamespaceSystem {
			continue
		}
		if corefile, _ := corefile.Parse(config.Data["Corefile"]); len(corefile.Upstreams()) > 0 { // one that is broken has a finding of its own
			return cause{
				chain: chainOf(item.Ref), message: "CoreDNS forwards outside names to " + strings.Join(corefile.Upstreams(), ", ") + ", which the API cannot test",
				fix: "Look for i/o timeout in CoreDNS's log. If it is there, forward to /etc/resolv.conf or to a server that answers: " + command("edit", item.Ref, ""),
			}, true
		}
	}
	return cause{}, false
}

// biggestRequests says which workloads have most of a resource.
func (p Present) biggestRequests(name corev1.ResourceName) []string {
	totals := map[kube.Ref]resource.Quantity{}
	for _, pod := range p.Pods {
		if request, ok := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[name]; ok && pod.Spec.NodeName != "" && !podutil.IsPodTerminal(pod) {
			request.Add(totals[p.WorkloadOf(pod)])
			totals[p.WorkloadOf(pod)] = request
		}
	}
	var biggest []string
	for _, w := range slices.SortedFunc(maps.Keys(totals), func(a, b kube.Ref) int { return cmp.Or(new(totals[b]).Cmp(totals[a]), a.Compare(b)) })[:min(3, len(totals))] {
		biggest = append(biggest, fmt.Sprintf("%s (%s)", w, new(totals[w])))
	}
	if len(biggest) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("The most %s is requested by %s", name, strings.Join(biggest, ", "))}
}

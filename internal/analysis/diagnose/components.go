package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// missingComponents explains a control plane of static pods that lacks its scheduler or controller manager.
func (p Present) missingComponents() []symptom {
	var hosts []string
	for _, pod := range p.Pods {
		if kube.ControlPlaneComponent(pod) == kube.APIServer {
			hosts = append(hosts, pod.Spec.NodeName)
		}
	}
	effects := map[string]string{
		kube.Scheduler:         "No scheduler runs, so every new pod stays Pending.",
		kube.ControllerManager: "No controller manager runs, so nothing is rolled out, replaced or rerouted.",
	}
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(effects)), func(name string) bool {
		return slices.ContainsFunc(p.Pods, func(pod *corev1.Pod) bool {
			return pod.Labels["component"] == name || strings.HasPrefix(pod.Name, name)
		})
	})
	// With neither in sight, they may well run outside of any pod.
	if len(hosts) == 0 || len(missing) != 1 {
		return nil
	}
	name := missing[0]
	ref := kube.KindPod.Named(metav1.NamespaceSystem, name+"-"+hosts[0])
	return []symptom{own(cause{
		chain: []link{nodeLink(hosts[0])}, message: "it runs the other parts of the control plane as static pods, and no node has one of " + name,
		fix: fmt.Sprintf("On %s, look for %s.yaml in /etc/kubernetes/manifests, and at: journalctl -u kubelet", textfmt.Some(hosts, 3), name),
	}.explain(report.Finding{Code: report.Outage, Severity: report.Error, Object: ref, Summary: effects[name]}))}
}

// pressedNodes explains ready nodes that are short of something.
func (p Present) pressedNodes() []symptom {
	var symptoms []symptom
	for _, node := range p.Nodes {
		c, pressed := observe.Pressure(node)
		if _, ready := nodeReady(node); !pressed || !ready {
			continue
		}
		ref := kube.KindNode.Of(node)
		look := map[corev1.NodeConditionType]string{corev1.NodeDiskPressure: "df, and then du", corev1.NodeMemoryPressure: "free, and then ps", corev1.NodePIDPressure: "ps"}[c.Type]
		symptoms = append(symptoms, own(cause{
			chain: chainOf(ref), reason: c.Reason, message: c.Message,
			fix: fmt.Sprintf("On %s, find what uses it up: %s. The condition outlasts its cause by five minutes.", node.Name, look),
		}.explain(report.Finding{Code: report.CapacityLoss, Severity: report.Error, Object: ref, Summary: fmt.Sprintf("It has %s, so it evicts pods and turns new ones away.", c.Type)})))
	}
	return symptoms
}

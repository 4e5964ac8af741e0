package rules

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "componentmissing",
		Serves:   onlyWhy,
		Codes:    []report.Code{report.Outage},
		Findings: missingComponent,
	})
}

// missingComponent finds a control plane of static pods that lacks its scheduler or its controller manager.
func missingComponent(e *evidence.Case) []Finding {
	var hosts []string
	for _, pod := range e.After.Pods {
		if kube.ControlPlaneComponent(pod) == kube.APIServer {
			hosts = append(hosts, pod.Spec.NodeName)
		}
	}
	hasScheduler, hasManager := hasPodOf(e, kube.Scheduler), hasPodOf(e, kube.ControllerManager)
	// With neither in sight, they may well run outside of any pod.
	if len(hosts) == 0 || hasScheduler == hasManager {
		return nil
	}
	missing, summary := kube.Scheduler, "No scheduler runs, so every new pod stays Pending."
	if hasScheduler {
		missing = kube.ControllerManager
		summary = "No controller manager runs, so nothing is rolled out, replaced or rerouted."
	}
	return []Finding{{
		Code:    report.Outage,
		Object:  kube.KindPod.Named(metav1.NamespaceSystem, missing+"-"+hosts[0]),
		Summary: summary,
		Cause: cause.Cause{
			Chain:   []cause.Link{cause.NodeLink(hosts[0])},
			Message: "it runs the other parts of the control plane as static pods, and no node has one of " + missing,
			Remedy: cause.Advise(fmt.Sprintf(
				"On %s, look for %s.yaml in /etc/kubernetes/manifests, and at: journalctl -u kubelet",
				textfmt.Some(hosts, 3), missing)),
		},
	}}
}

func hasPodOf(e *evidence.Case, component string) bool {
	return slices.ContainsFunc(e.After.Pods, func(pod *corev1.Pod) bool {
		return pod.Labels["component"] == component || strings.HasPrefix(pod.Name, component)
	})
}

package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
)

func init() { register(Rule{Name: "largestrequests", Serves: onlyWhy, Leads: largestRequests}) }

// largestRequests tells each workload whose pods find no room which workloads request the most of what is short.
func largestRequests(e *evidence.Case) []Lead {
	var leads []Lead
	largest := map[corev1.ResourceName][]string{}
	for _, w := range e.After.Workloads {
		if w.RolledOut {
			continue
		}
		short := upstream.InsufficientResource(cause.OfWorkload(e.After, w).Message)
		if short == "" {
			continue
		}
		if _, known := largest[short]; !known {
			largest[short] = largestRequestsOf(e.After, short)
		}
		if len(largest[short]) > 0 {
			line := fmt.Sprintf("The most %s is requested by %s", short, strings.Join(largest[short], ", "))
			leads = append(leads, Lead{Workload: w.Object, Evidence: []string{line}})
		}
	}
	return leads
}

// largestRequestsOf names up to three workloads, each with the sum of its pods' requests.
func largestRequestsOf(s *observe.State, name corev1.ResourceName) []string {
	totals := map[kube.Ref]*resource.Quantity{}
	for _, pod := range s.Pods {
		request, requested := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[name]
		if !requested || pod.Spec.NodeName == "" || podutil.IsPodTerminal(pod) {
			continue
		}
		workload := s.WorkloadOf(pod)
		if earlier := totals[workload]; earlier != nil {
			request.Add(*earlier)
		}
		totals[workload] = &request
	}
	largestFirst := slices.SortedFunc(maps.Keys(totals), func(a, b kube.Ref) int {
		return cmp.Or(totals[b].Cmp(*totals[a]), a.Compare(b))
	})
	var names []string
	for _, workload := range largestFirst[:min(3, len(largestFirst))] {
		names = append(names, fmt.Sprintf("%s (%s)", workload, totals[workload]))
	}
	return names
}

package rehearse

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// secretValues is the values that an operator could read, and so may repeat in its log, its events or a status.
type secretValues struct {
	known credential.Known
	// learnt has the UID and the resource version of each Secret and pod whose values are known.
	learnt sets.Set[string]
}

// maskedActivities returns what the operators have done, with no credential in it.
func (t *observedTwin) maskedActivities() []operators.Activity {
	activities := t.OperatorActivities()
	if len(activities) > 0 {
		t.learnSecretValues(activities)
	}
	for i, activity := range activities {
		activities[i] = activity.Masked(t.secrets.known.Mask)
	}
	return activities
}

// learnSecretValues adds the values of all Secrets, and the credentials in the operators' own pods.
func (t *observedTwin) learnSecretValues(activities []operators.Activity) {
	s, core := &t.secrets, t.Informers().Core().V1()
	if s.learnt == nil {
		s.learnt = sets.New[string]()
	}
	secrets, _ := core.Secrets().Lister().List(labels.Everything()) // a lister never fails
	for _, secret := range secrets {
		version := string(secret.UID) + "/" + secret.ResourceVersion
		if s.learnt.Has(version) || secret.Type == snapshot.HelmRelease {
			continue
		}
		s.learnt.Insert(version)
		for key, value := range secret.Data {
			if !snapshot.IsPlaceholder(key, value) {
				s.known.Add(string(value))
			}
		}
	}
	for _, activity := range activities {
		pods, _ := core.Pods().Lister().Pods(activity.Workload.Namespace).List(labels.Everything())
		for _, pod := range pods {
			if kube.WorkloadOf(pod) == activity.Workload {
				s.known.Add(credential.DistinctiveIn(&pod.Spec)...)
			}
		}
	}
}

// maskQuotes hides the values of Secrets in what a report quotes of the cluster, which operators have written to.
func (s *secretValues) maskQuotes(r *report.Report) {
	mask := s.known.MaskValues
	for _, findings := range [][]report.Finding{r.Findings, r.Preexisting} {
		for i := range findings {
			findings[i].Cause, findings[i].Evidence = mask(findings[i].Cause), textfmt.Each(findings[i].Evidence, mask)
		}
	}
	for i := range r.BlindSpots {
		r.BlindSpots[i].Cause = mask(r.BlindSpots[i].Cause)
	}
	for i := range r.Timeline {
		r.Timeline[i].Message = mask(r.Timeline[i].Message)
	}
}

// operatorsGivenUp returns a line for each operator that could not go on in the twin.
func (t *observedTwin) operatorsGivenUp() string {
	lines := ""
	for _, activity := range t.maskedActivities() {
		if why := activity.GivenUp; !why.IsZero() {
			lines += fmt.Sprintf("%s: %s %s\n", operators.Flag(activity.Workload), why.Reason, why.Message)
		}
	}
	return strings.TrimSpace(lines)
}

// checkOperatorsExist returns an error if the user has named a workload that the twin has had at no time.
func checkOperatorsExist(settings operators.Settings, e *evidence.Evidence) error {
	workloads := slices.Concat(e.Before.Workloads, e.Progress.EverSeen(e.After))
	for _, request := range settings.Requests {
		isIt := func(w *observe.Workload) bool { return request.IsFor(w.Object) }
		// A change that has failed may have been going to create it.
		if request.Picked || e.Change.Failure != "" || slices.ContainsFunc(workloads, isIt) {
			continue
		}
		err := fmt.Errorf("--operator %s: neither the cluster nor the change has such a workload", request)
		if near := similarWorkloads(request, workloads); len(near) > 0 {
			err = fmt.Errorf("%w. There is %s", err, textfmt.Some(near, 5))
		}
		return err
	}
	return nil
}

// similarWorkloads returns the workloads that have the namespace or the name of a request.
func similarWorkloads(request operators.Request, workloads []*observe.Workload) []string {
	names := sets.New[string]()
	for _, w := range workloads {
		if !w.Task && (w.Object.Namespace == request.Namespace || w.Object.Name == request.Name) {
			names.Insert(w.Object.Path())
		}
	}
	return sets.List(names)
}

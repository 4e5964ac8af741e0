package drill

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/why"
)

// This file judges the rest of the cluster, which a fix must not break.

// problem tells one finding from another.
type problem struct {
	Code   report.Code `json:"code"`
	Object kube.Ref    `json:"object"`
}

func problemOf(f report.Finding) problem { return problem{f.Code, f.Object} }

// errorFindings returns the errors that kubedry why finds in a cluster.
func (c clusterCopy) errorFindings() ([]report.Finding, error) {
	answer, err := why.Ask(source.Source{Name: "the cluster", Copy: c.snapshot}, why.Question{}, report.Policy{})
	return kube.Filter(answer.Findings, func(f report.Finding) bool { return f.Severity == report.Error }), err
}

// checkWholeCluster returns what is wrong in the cluster, and was not before the faults. It tells no causes.
func (s *session) checkWholeCluster(ctx context.Context) []string {
	if s.Baseline == nil {
		return nil
	}
	cluster, err := s.copyCluster(ctx)
	if err != nil {
		return []string{err.Error()}
	}
	findings, err := cluster.errorFindings()
	if err != nil {
		return []string{err.Error()}
	}
	var failures fault.Failures
	for _, finding := range s.Baseline.newFindings(findings, cluster.objects) {
		failures = append(failures, fault.Failure{Object: finding.Object, What: finding.Summary})
	}
	for _, ref := range s.Baseline.Admitted {
		if workload := cluster.state.Workload(ref); workload != nil {
			if err := s.dryRunNextPod(ctx, workload); err != nil {
				failures = append(failures, fault.Failure{Object: ref, What: "its next pod is refused: " + err.Error()})
			}
		}
	}
	return sentencesOf(failures)
}

// newFindings leaves out the problems that the cluster had before, and those that hurt only the learner's experiments.
// It also leaves the application to its own checks. At the start that was too new to show what this cluster
// lacks for it, such as a metrics API.
func (b *baseline) newFindings(findings []report.Finding, objects []snapshot.Object) []report.Finding {
	counts := func(ref kube.Ref) bool {
		i := slices.IndexFunc(objects, func(o snapshot.Object) bool { return o.Ref() == ref })
		return i < 0 || !b.isExperiment(objects[i].Value) && !isOfApplication(objects[i].Value)
	}
	return kube.Filter(findings, func(f report.Finding) bool {
		victimCounts := slices.ContainsFunc(f.Victims, func(v report.Victim) bool { return counts(v.Object) })
		return !slices.Contains(b.Problems, problemOf(f)) && (victimCounts || counts(f.Object))
	})
}

// isExperiment reports whether an object is new, and no part of the cluster itself: a pod for debugging, say.
func (b *baseline) isExperiment(o metav1.Object) bool {
	if o.GetNamespace() == "" || o.GetCreationTimestamp().Time.Before(b.Taken) {
		return false
	}
	if pod, isPod := o.(*corev1.Pod); isPod {
		return metav1.GetControllerOf(pod) == nil // a static pod has its node as its controller
	}
	return o.GetNamespace() != metav1.NamespaceSystem
}

// maxAdmitted bounds the work of a check in a large cluster.
const maxAdmitted = 200

// admittedWorkloads returns the workloads whose next pod the API server would admit.
func (s *session) admittedWorkloads(ctx context.Context, cluster clusterCopy) []kube.Ref {
	var admitted []kube.Ref
	for _, workload := range cluster.state.Workloads {
		replacesPods := workload.Object.Is(kube.KindDeployment, kube.KindDaemonSet, kube.KindStatefulSet)
		if replacesPods && len(admitted) < maxAdmitted && s.dryRunNextPod(ctx, workload) == nil {
			admitted = append(admitted, workload.Object)
		}
	}
	return admitted
}

// dryRunNextPod asks whether a workload's next pod would be admitted. It changes nothing.
func (s *session) dryRunNextPod(ctx context.Context, workload *observe.Workload) error {
	pod := &corev1.Pod{ObjectMeta: workload.Template.ObjectMeta, Spec: workload.Template.Spec}
	pod.Name, pod.Namespace, pod.GenerateName = "", workload.Object.Namespace, "kubedry-check-"
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := s.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, dryRun)
	return err
}

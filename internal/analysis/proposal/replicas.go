package proposal

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the options that change how many pods a workload has, and how it replaces them.

var replicas = Fields("spec", "replicas")

// AwaitRollout returns the command that waits until a workload has the pods that it wants.
func AwaitRollout() Command { return Command{Verb: []string{"rollout", "status"}} }

func (p proposer) stopOldPodsFirst(m measure.StopOldPodsFirst) []Option {
	w := editableWorkload(p.After, m.Workload)
	if w == nil {
		return nil
	}
	deployment, isDeployment := w.Source.(*appsv1.Deployment)
	strategy := Fields("spec", "updateStrategy")
	if isDeployment {
		strategy = Fields("spec", "strategy")
	}
	options := only(w.Object,
		fmt.Sprintf("Roll %s with maxSurge: 0 and maxUnavailable: 1, so that an old pod makes room first.", w.Object),
		SetTo(strategy.To("rollingUpdate", "maxSurge"), intstr.FromInt32(0)),
		SetTo(strategy.To("rollingUpdate", "maxUnavailable"), intstr.FromInt32(1)))
	if !isDeployment || deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return options
	}
	return append(options, only(w.Object,
		fmt.Sprintf("Update %s by Recreate, so that its old pods make room first.", w.Object),
		SetTo(strategy.To("type"), appsv1.RecreateDeploymentStrategyType), Removal(strategy.To("rollingUpdate")))...)
}

func (p proposer) keepReplicas(m measure.KeepReplicas) []Option {
	old := editableWorkload(p.Before, m.Workload)
	if old == nil {
		return nil
	}
	// Without this annotation a client-side apply removes no field, and it writes the annotation again.
	forget := []Command{{Verb: []string{"annotate"}, Args: []string{corev1.LastAppliedConfigAnnotation + "-"}}}
	const forgetFirst = "First remove its last-applied annotation, so that apply leaves the number as it is."
	leaveOut := fmt.Sprintf("Leave replicas out of %s, since its autoscaler sets them.", m.Workload)
	option := func(summary string, commands []Command, edits ...Edit) Option {
		return Option{Summary: summary, Object: m.Workload, Edits: edits, Commands: commands, Spares: replicas}
	}
	if !m.Dropped {
		const follow = "Give %s the %d replicas that its autoscaler has chosen. " +
			"That holds until it scales again: to be rid of the field, see the finding's fix."
		return []Option{
			option(leaveOut, nil, Removal(replicas)),
			option(fmt.Sprintf(follow, m.Workload, old.Desired), nil, SetTo(replicas, old.Desired)),
			option(leaveOut+" "+forgetFirst, forget, Removal(replicas)),
		}
	}
	options := []Option{option(fmt.Sprintf("The change drops the replicas of %s. %s", m.Workload, forgetFirst), forget)}
	if m.Autoscaled {
		return options
	}
	keep := fmt.Sprintf("Keep replicas: %d in %s.", old.Desired, m.Workload)
	return append(options, only(m.Workload, keep, SetTo(replicas, old.Desired))...)
}

func (p proposer) addReplica(m measure.AddReplica) []Option {
	w := editableWorkload(p.Before, m.Workload)
	if w == nil || !w.Object.Is(kube.KindDeployment, kube.KindStatefulSet) {
		return nil
	}
	wanted := w.Desired + 1
	for _, hpa := range observe.InNamespace(p.Before.HPAs, w.Object.Namespace) {
		if kube.ScaleTarget(hpa) != w.Object {
			continue
		}
		if wanted > int(hpa.Spec.MaxReplicas) {
			return nil
		}
		autoscaler := kube.KindHorizontalPodAutoscaler.Of(hpa)
		return only(autoscaler, fmt.Sprintf("Raise the minReplicas of %s to %d.", autoscaler, wanted),
			SetTo(Fields("spec", "minReplicas"), wanted))
	}
	scale := Command{Verb: []string{"scale"}, Flags: []Flag{{"replicas", strconv.Itoa(wanted)}}}
	return []Option{{
		Summary:  fmt.Sprintf("Scale %s to %d replicas first.", w.Object, wanted),
		Object:   w.Object,
		Commands: []Command{scale, AwaitRollout()},
	}}
}

func (p proposer) addBudget(m measure.AddBudget) []Option {
	w := editableWorkload(p.Before, m.Workload)
	if w == nil || selectorOf(w) == nil {
		return nil
	}
	hasBudget := func(pod *corev1.Pod) bool { return len(graph.PDBsOf(p.Before, pod)) > 0 }
	if slices.ContainsFunc(w.Pods, hasBudget) { // a pod with two budgets cannot be evicted
		return nil
	}
	create := Command{
		Verb:  []string{"create"},
		Flags: []Flag{{"selector", metav1.FormatLabelSelector(selectorOf(w))}, {"max-unavailable", "1"}},
	}
	return []Option{{
		Summary:  fmt.Sprintf("Give %s a PodDisruptionBudget first, so that its pods leave one at a time.", w.Object),
		Object:   kube.KindPodDisruptionBudget.Named(w.Object.Namespace, w.Object.Name),
		Commands: []Command{create},
	}}
}

// selectorOf returns the selector of a Deployment or a StatefulSet. It is nil for any other workload.
func selectorOf(w *observe.Workload) *metav1.LabelSelector {
	switch source := w.Source.(type) {
	case *appsv1.Deployment:
		return source.Spec.Selector
	case *appsv1.StatefulSet:
		return source.Spec.Selector
	}
	return nil
}

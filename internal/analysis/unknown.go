package analysis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// This pass excuses a failure in a twin if something is evidently there to prevent it in the real cluster, and either
// cannot run in a twin or was not copied into it. Whether the failure would really happen is then unknown.
// Each check returns the reason as a sentence, or "" if it has no such evidence. Mere doubt is not enough.

// causeChecks look at why a pod does not start. The first that has a reason wins.
var causeChecks = []func(*evidence.Case, cause.Cause) string{
	otherScheduler, unseenPodProfile, defaultsOfAdmission,
	unknownScaleUp, unreadCause, awaitedOperator, creatorOfMissing, operatorOfMissing,
	ownLoginOfNodes, runtimeInstaller, unseenSigner, unreadTrustBundles,
	installerOfDriver, capacityOfNewDriver, newDevicePlugin,
}

// markUnknown gives each preventable finding the reason why its outcome is unknown, if there is one.
func markUnknown(c *evidence.Case, findings []finding) {
	for i, f := range findings {
		if f.Preventable != nil {
			findings[i].unknownBecause = whyUnknown(c, f.Preventable)
		}
	}
	for i, f := range findings {
		if f.Preventable != nil && f.unknownBecause == "" {
			findings[i].unknownBecause = awaitedUnknown(f.Preventable.WaitedFor, findings)
		}
	}
}

// awaitedUnknown checks for a program that gave up only on workloads whose own outcome is unknown.
func awaitedUnknown(workloads []kube.Ref, findings []finding) string {
	reason := ""
	for _, workload := range workloads {
		isUnknown := func(f finding) bool { return f.Object == workload && f.unknownBecause != "" }
		if !slices.ContainsFunc(findings, isUnknown) {
			return ""
		}
		reason = fmt.Sprintf("It gave up waiting for %s, which may well start in the real cluster.", workload)
	}
	return reason
}

func whyUnknown(c *evidence.Case, failure *rules.Preventable) string {
	if failure.UnknownBecause != "" {
		return failure.UnknownBecause
	}
	if reason := unreadType(c, failure.ClientError); reason != "" {
		return reason
	}
	for _, q := range failure.Refused {
		if reason := unreadRefusal(c, q); reason != "" {
			return reason
		}
	}
	for _, check := range causeChecks {
		if reason := check(c, failure.Cause); reason != "" {
			return reason
		}
	}
	return ""
}

// asBlindSpot returns what a finding with an unknown outcome is reported as.
func (f finding) asBlindSpot() rules.BlindSpot {
	failure := f.Preventable
	spot := rules.BlindSpot{Object: failure.Object, Summary: f.unknownBecause, Detail: failure.Detail, Decisive: true}
	if spot.Object.IsZero() {
		spot.Object = f.Object
	}
	if spot.Detail == "" {
		spot.Detail = f.Cause.String()
	}
	if failure.Preface != "" {
		spot.Summary = failure.Preface + " " + f.unknownBecause
	}
	return spot
}

// unknownScaleUp checks for an unschedulable pod for which an autoscaler may add a node that the copy does not show.
func unknownScaleUp(_ *evidence.Case, failure cause.Cause) string { return failure.UnknownScaleUp }

// awaitedOperator checks for an init container that waits for something named after a custom resource,
// as an operator's Services are.
func awaitedOperator(c *evidence.Case, failure cause.Cause) string {
	pod := failure.Pod
	if pod == nil || pod.Status.Phase != corev1.PodPending || !failure.Missing.IsZero() {
		return ""
	}
	for _, container := range pod.Spec.InitContainers {
		if kube.ContainerStatusOf(pod, container.Name).State.Running == nil {
			continue
		}
		for _, item := range liveCustomResources(c) {
			derivedName := regexp.QuoteMeta(item.Ref.Name) + `(-[\w-]+)?(\.[\w.-]+)?`
			if item.Ref.Namespace != pod.Namespace || !mentions(container, derivedName) {
				continue
			}
			hasOperator := c.Permissions().Among(c.After.Pods).
				Find(item.Resource, pod.Namespace, "watch", "list") != nil
			if ran := rules.NewRealOperators(c); hasOperator && !ran.HasPlayed(item.Ref) {
				return fmt.Sprintf("Its init container %s waits, and names %s, "+
					"whose operator does not run in the twin.%s", container.Name, item.Ref, ran.AdviceFor(item.Ref))
			}
		}
	}
	return ""
}

// creatorOfMissing checks for the lack of an object that a Job or an init container names and is allowed to create.
//
// A stand-in has already created each Secret and ConfigMap that such a program would. It does not add a key to one
// that exists, or bring one back for the pods that a trial replaces.
func creatorOfMissing(c *evidence.Case, failure cause.Cause) string {
	missing := failure.Missing
	if missing.IsZero() || c.Change.DeletedByPod(missing) {
		return ""
	}
	resource := corev1.Resource(strings.ToLower(missing.Kind) + "s")
	namesIt := func(container corev1.Container) bool { return mentions(container, regexp.QuoteMeta(missing.Name)) }
	_, existed := c.ItemBefore(missing)
	_, exists := c.ItemAfter(missing)
	wasPlayed := !exists && missing.Is(kube.KindSecret, kube.KindConfigMap)
	if wasPlayed && !existed {
		return ""
	}
	for _, w := range c.Progress.EverSeen(c.After) {
		spec := w.Spec()
		creator := "An init container of " + w.Object.String()
		containers := kube.Filter(spec.InitContainers, func(container corev1.Container) bool {
			return !podutil.IsRestartableInitContainer(&container)
		})
		if w.Object.Is(kube.KindJob) {
			// A Job that ran before the change does not run again to bring back what it made.
			if wasPlayed || w.Failure != "" || existed && c.Before.Workload(w.Object) != nil {
				continue
			}
			creator = w.Object.String()
			containers = append(containers, spec.Containers...)
		}
		if len(containers) == 0 || mounts(w, missing) {
			continue
		}
		rights := c.Permissions().RulesOf(rbac.AccountOf(w.Object.Namespace, spec), missing.Namespace)
		isNamed := slices.ContainsFunc(containers, namesIt) || rights.Name(resource, missing.Name)
		if isNamed && rights.Allow("create", resource, "") {
			return fmt.Sprintf("It waits for %s. %s names that and may create it, "+
				"but its program does not run in the twin.", missing, creator)
		}
	}
	return ""
}

// operatorOfMissing checks for the lack of an object that a custom resource names.
func operatorOfMissing(c *evidence.Case, failure cause.Cause) string {
	missing := failure.Missing
	if missing.IsZero() {
		return ""
	}
	ran := rules.NewRealOperators(c)
	for _, item := range liveCustomResources(c) {
		if rules.NamesObject(item, missing) && !isServedByStandIn(c, item) && !ran.HasPlayed(item.Ref) {
			return fmt.Sprintf("It waits for %s. %s names that, and its operator may create it, "+
				"but does not run in the twin.%s", missing, item.Ref, ran.AdviceFor(item.Ref))
		}
	}
	return ""
}

// isServedByStandIn reports whether the twin has done for a custom resource all that its operator would.
func isServedByStandIn(c *evidence.Case, item observe.Item) bool {
	standIns := c.Twin.StandIns
	return standIns.IsProvider(item.Resource) ||
		standIns.Handles(item.Resource) && kube.ReadyCondition(item.Custom) != nil
}

func liveCustomResources(c *evidence.Case) []observe.Item {
	return kube.Filter(c.ItemsAfter, func(item observe.Item) bool {
		// An object of Gateway API names what it uses, and never has it created.
		return item.Custom != nil && item.GetDeletionTimestamp() == nil && item.Ref.Group != kube.GatewayGroup
	})
}

// mentions reports whether a container's command or environment has a word that matches pattern.
func mentions(container corev1.Container, pattern string) bool {
	word := regexp.MustCompile(`(^|[^\w.-])` + pattern + `($|[^\w.-])`)
	return slices.ContainsFunc(slices.Concat(container.Command, container.Args), word.MatchString) ||
		slices.ContainsFunc(container.Env, func(env corev1.EnvVar) bool { return word.MatchString(env.Value) })
}

// mounts reports whether w needs an object for a volume, so that none of its containers can start to create it.
func mounts(w *observe.Workload, object kube.Ref) bool {
	volumes := kube.PodReferences(&corev1.PodSpec{Volumes: w.Spec().Volumes})
	return slices.ContainsFunc(volumes, func(r kube.PodReference) bool {
		return !r.Optional && r.In(w.Object.Namespace) == object
	})
}

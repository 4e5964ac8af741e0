package upstream

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Why the scheduler finds no node for a pod.
var (
	ClaimBeingDeleted  = message("is being deleted", schedulerPlugins+"volumebinding/volume_binding.go")
	namesClaim         = message("persistentvolumeclaim ", schedulerPlugins+"volumebinding/volume_binding.go")
	VolumeNodeConflict = message("PersistentVolume's node affinity", schedulerPlugins+"volumebinding/binder.go")
	ClaimInUse         = message("ReadWriteOncePod", schedulerPlugins+"volumerestrictions/volume_restrictions.go")
	AntiAffinity       = message("anti-affinity", schedulerPlugins+"interpodaffinity/filtering.go")
	NoFreePorts        = message("free ports", schedulerPlugins+"nodeports/node_ports.go")
	Insufficient       = message("Insufficient ", schedulerPlugins+"noderesources/fit.go")
	TooManyPods        = message("Too many pods", schedulerPlugins+"noderesources/fit.go")
	TopologySpread     = message("topology spread", schedulerPlugins+"podtopologyspread/plugin.go")
	NodesCordoned      = message("were unschedulable", schedulerPlugins+"nodeunschedulable/node_unschedulable.go")
	NodeAffinity       = message("node affinity/selector", schedulerPlugins+"nodeaffinity/node_affinity.go")
	UntoleratedTaint   = message("untolerated taint", schedulerPlugins+"tainttoleration/taint_toleration.go")
	preemptionPrefix   = message("preemption: ", schedulerPlugins+"defaultpreemption/default_preemption.go")

	ReasonFailedScheduling = reason("FailedScheduling", scheduler+"schedule_one.go")
	ReasonPreempted        = reason("Preempted", scheduler+"framework/preemption/executor.go")
)

// noClaimsToDeallocate is from the dynamicresources plugin of Kubernetes 1.34, which a real cluster may run.
// The version that kubedry links only logs it.
const noClaimsToDeallocate = " no new claims to deallocate"

var insufficientResource = regexp.MustCompile(Insufficient.Text + `([^\s,]*[^\s,.])`)

// InsufficientResource returns the first resource that the scheduler says nodes are short of, or "".
func InsufficientResource(text string) corev1.ResourceName {
	return corev1.ResourceName(submatch(insufficientResource, text, 1))
}

// NamesClaim reports whether the scheduler blames a PersistentVolumeClaim by name.
func NamesClaim(text string) bool { return strings.Contains(text, namesClaim.Text+`"`) }

// NamesPreemptor reports whether the message of a Preempted event says that pod took the victim's place.
// The scheduler names that pod only by its UID.
func NamesPreemptor(text string, pod *corev1.Pod) bool {
	return pod.UID != "" && strings.Contains(text, string(pod.UID))
}

// WithoutPreemption cuts off the part of the scheduler's message that says why evicting other pods would not help.
// That part buries the reason.
func WithoutPreemption(text string) string {
	text, _, _ = strings.Cut(text, noClaimsToDeallocate)
	text, _, _ = strings.Cut(text, " "+strings.TrimSpace(preemptionPrefix.Text))
	return text
}

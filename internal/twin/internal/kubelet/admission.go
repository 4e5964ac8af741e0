package kubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/kubelet/preemption"
	"k8s.io/kubernetes/pkg/kubelet/sysctl"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/tainttoleration"
	"k8s.io/kubernetes/pkg/security/apparmor"

	"github.com/kubedry/kubedry/internal/kube/sysctls"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
)

const (
	// rejectionDelay is how long a kubelet takes to reject a pod, and slowRejectionDelay how long it takes after
	// Fleet.SlowRejections.
	rejectionDelay     = 5 * time.Millisecond
	slowRejectionDelay = time.Minute
	// A real kubelet sometimes outruns the Node authorizer, and has to try again. So a long series of rejections comes
	// in bursts, with a pause after each.
	rejectionsPerBurst = 52
	pauseAfterBurst    = 10 * time.Second
)

// buildAdmission gives a process its eviction manager and its admission handlers. The handlers have the order that
// NewMainKubelet gives them in k8s.io/kubernetes/pkg/kubelet/kubelet.go.
func (k *kubelet) buildAdmission(process *kubeletProcess) error {
	pressure, err := k.buildEviction(process)
	if err != nil {
		return err
	}
	process.sysctls, err = sysctl.NewAllowlist(slices.Concat(k.safeSysctls(), process.config.AllowedUnsafeSysctls))
	if err != nil {
		return err
	}
	predicates := predicateHandler{
		kubelet:    k,
		preemption: preemption.NewCriticalPodAdmissionHandler(k.activePods, k.evict, k.recorder),
	}
	ofSystem := lifecycle.NewAppArmorAdmitHandler(appArmorHost{k.fleet.Assumed})
	if k.isWindows() {
		ofSystem = windowsFeatures{}
	}
	process.admitters = []lifecycle.PodAdmitHandler{pressure, process.sysctls, predicates, ofSystem}
	if utilfeature.DefaultFeatureGate.Enabled(features.NodeDeclaredFeatures) {
		known := nodedeclaredfeatures.DefaultFramework
		process.admitters = append(process.admitters, lifecycle.NewDeclaredFeaturesAdmitHandler(
			known, known.MustMapSorted(k.declaredFeatures()), version.MustParse(k.fleet.Version)))
	}
	return nil
}

// safeSysctls returns the sysctls that the kubelet allows without being told to. On Windows there are none.
func (k *kubelet) safeSysctls() []string {
	if k.isWindows() {
		return nil
	}
	return sysctls.SafeOn(k.version(), k.initialNode.Status.NodeInfo.KernelVersion)
}

// admit asks each admission handler about a pod, and returns the first refusal.
// It mirrors canAdmitPod in k8s.io/kubernetes/pkg/kubelet/allocation/allocation_manager.go.
func (k *kubelet) admit(ctx context.Context, pod *corev1.Pod) lifecycle.PodAdmitResult {
	if sc := pod.Spec.SecurityContext; sc != nil {
		for _, s := range sc.Sysctls {
			if !slices.Contains(k.safeSysctls(), s.Name) {
				k.fleet.Behaviour.NoteSysctl(s.Name)
			}
		}
	}
	attrs := &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: k.takingRoom(), Operation: lifecycle.AddOperation}
	for _, check := range k.process().admitters {
		if result := check.Admit(ctx, attrs); !result.Admit {
			return result
		}
	}
	return lifecycle.PodAdmitResult{Admit: true}
}

// takingRoom returns the pods that hold resources on this node, whether they are played or not.
func (k *kubelet) takingRoom() []*corev1.Pod {
	return append(k.activePods(), k.fleet.LeftOut.On(k.name).Pods...)
}

// reject fails a pod that was not admitted. The pod stays in the API until someone deletes it.
// It mirrors rejectPod in k8s.io/kubernetes/pkg/kubelet/kubelet.go.
func (w *worker) reject(ctx context.Context, why lifecycle.PodAdmitResult) {
	delay := w.kubelet.fleet.nextRejectionDelay(w.pod)
	if !sleep(ctx, delay) {
		return
	}
	w.kubelet.recorder.Event(w.pod, corev1.EventTypeWarning, why.Reason, why.Message)
	status := corev1.PodStatus{
		QOSClass:           w.pod.Status.QOSClass,
		StartTime:          new(apiTime(time.Now())),
		ObservedGeneration: w.pod.Generation,
	}
	markRejected(&status, why)
	w.writeFinalStatus(ctx, status)
	w.awaitDeletion(ctx)
}

// nextRejectionDelay counts the rejection of a pod, and returns how long it takes.
func (f *Fleet) nextRejectionDelay(pod *corev1.Pod) time.Duration {
	if f.rejectsSlowly(pod) {
		return slowRejectionDelay
	}
	count := f.rejections.Add(1)
	if count%rejectionsPerBurst == 0 {
		return pauseAfterBurst
	}
	return rejectionDelay
}

func markRejected(s *corev1.PodStatus, why lifecycle.PodAdmitResult) {
	s.Phase, s.Reason, s.Message = corev1.PodFailed, why.Reason, "Pod was rejected: "+why.Message
}

// predicateHandler mirrors predicateAdmitHandler in k8s.io/kubernetes/pkg/kubelet/lifecycle/predicate.go. Upstream's
// handler takes the real host's operating system for the node's, so on macOS it would refuse Linux pods.
type predicateHandler struct {
	kubelet    *kubelet
	preemption lifecycle.AdmissionFailureHandler
}

func (h predicateHandler) Admit(ctx context.Context, attrs *lifecycle.PodAdmitAttributes) lifecycle.PodAdmitResult {
	refuse := func(reason, message string) lifecycle.PodAdmitResult {
		return lifecycle.PodAdmitResult{Reason: reason, Message: message}
	}
	pod, node := attrs.Pod, h.kubelet.node()
	system := node.Status.NodeInfo.OperatingSystem
	if label, ok := pod.Labels[corev1.LabelOSStable]; ok && label != system {
		return refuse(lifecycle.PodOSSelectorNodeLabelDoesNotMatch,
			"Failed to admit pod as the `kubernetes.io/os` label doesn't match node label")
	}
	if pod.Spec.OS != nil && string(pod.Spec.OS.Name) != system {
		return refuse(lifecycle.PodOSNotSupported, "Failed to admit pod as the OS field doesn't match node OS")
	}
	if h.kubelet.refusesStrictGroups(pod) {
		return refuse(lifecycle.SupplementalGroupsPolicyNotSupported,
			"SupplementalGroupsPolicy=Strict is not supported in this node")
	}

	failures := predicateFailures(ctx, h.kubelet.withoutClaimedResources(pod), node, attrs.OtherPods)
	if len(failures) > 0 {
		var err error
		failures, err = h.preemption.HandleAdmissionFailure(ctx, pod, failures, attrs.Operation)
		if err != nil {
			return refuse(lifecycle.UnexpectedAdmissionError,
				"Unexpected error while attempting to recover from admission failure: "+err.Error())
		}
	}
	if len(failures) == 0 {
		return lifecycle.PodAdmitResult{Admit: true}
	}
	switch failure := failures[0].(type) {
	case *lifecycle.InsufficientResourceError:
		return refuse(lifecycle.InsufficientResourcePrefix+string(failure.ResourceName), failure.Error())
	case *lifecycle.PredicateFailureError:
		return refuse(failure.PredicateName, failure.Error())
	default:
		return refuse(lifecycle.UnexpectedPredicateFailureType, failure.GetReason())
	}
}

// withoutClaimedResources returns a pod without its requests for the extended resources that a ResourceClaim provides.
// It mirrors a part of removeMissingExtendedResources in k8s.io/kubernetes/pkg/kubelet/lifecycle/predicate.go.
func (k *kubelet) withoutClaimedResources(pod *corev1.Pod) *corev1.Pod {
	claimed := pod.Status.ExtendedResourceClaimStatus
	if claimed == nil || k.gate(features.DRAExtendedResource) == gateOffInKubelet {
		return pod
	}
	pod = pod.DeepCopy()
	for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		for _, mapping := range claimed.RequestMappings {
			if mapping.ContainerName == c.Name {
				delete(c.Resources.Requests, corev1.ResourceName(mapping.ResourceName))
			}
		}
	}
	return pod
}

// predicateFailures returns the reasons why a pod does not fit on a node beside other pods.
// It mirrors generalFilter in k8s.io/kubernetes/pkg/kubelet/lifecycle/predicate.go.
func predicateFailures(
	ctx context.Context, pod *corev1.Pod, node *corev1.Node, others []*corev1.Pod,
) []lifecycle.PredicateFailureReason {
	info := framework.NewNodeInfo(others...)
	info.SetNode(node)
	var failures []lifecycle.PredicateFailureReason
	fail := func(predicate, reason string) {
		failures = append(failures, &lifecycle.PredicateFailureError{PredicateName: predicate, PredicateDesc: reason})
	}
	for _, result := range scheduler.AdmissionCheck(pod, info, true) {
		short := result.InsufficientResource
		if short == nil {
			fail(result.Name, result.Reason)
			continue
		}
		// An extended resource that the node does not list is managed for the whole cluster, and not by the kubelet.
		_, listed := node.Status.Allocatable[short.ResourceName]
		if listed || !helper.IsExtendedResourceName(short.ResourceName) {
			failures = append(failures, &lifecycle.InsufficientResourceError{
				ResourceName: short.ResourceName,
				Requested:    short.Requested,
				Used:         short.Used,
				Capacity:     short.Capacity,
			})
		}
	}
	_, tainted := schedulinghelpers.FindMatchingUntoleratedTaint(
		klog.FromContext(ctx), node.Spec.Taints, pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute },
		utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators))
	if tainted && !isMirror(pod) {
		fail(tainttoleration.Name, tainttoleration.ErrReasonNotMatch)
	}
	return failures
}

// windowsFeatures mirrors isPodLevelResourcesSupported in k8s.io/kubernetes/pkg/kubelet/lifecycle/features_windows.go.
type windowsFeatures struct{}

func (windowsFeatures) Admit(_ context.Context, attrs *lifecycle.PodAdmitAttributes) lifecycle.PodAdmitResult {
	if !resourcehelper.IsPodLevelResourcesSet(attrs.Pod) {
		return lifecycle.PodAdmitResult{Admit: true}
	}
	return lifecycle.PodAdmitResult{
		Reason:  lifecycle.PodLevelResourcesNotAdmittedReason,
		Message: "pod-level resources are not supported on Windows",
	}
}

// appArmorHost is a host with AppArmor and every profile that a pod names.
type appArmorHost struct{ assumed *assumed.Log }

func (appArmorHost) ValidateHost() error { return nil }

func (h appArmorHost) Validate(pod *corev1.Pod) error {
	for c := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		if p := apparmor.GetProfile(pod, c); p != nil && p.LocalhostProfile != nil {
			h.assumed.Note("Nodes have these AppArmor profiles loaded", *p.LocalhostProfile)
		}
	}
	return nil
}

// featureGates adapts the process's feature gates to the interface of package nodedeclaredfeatures.
type featureGates struct{}

func (featureGates) Enabled(name string) bool {
	return utilfeature.DefaultFeatureGate.Enabled(featuregate.Feature(name))
}

// declaredFeatures returns the Node's status.declaredFeatures.
func (k *kubelet) declaredFeatures() []string {
	return nodedeclaredfeatures.DefaultFramework.DiscoverNodeFeatures(&nodedeclaredfeatures.NodeConfiguration{
		FeatureGates: featureGates{}, Version: version.MustParse(k.fleet.Version),
	})
}

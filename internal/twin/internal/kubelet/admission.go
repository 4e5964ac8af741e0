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

	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
)

// safeSysctls is upstream's list for a recent kernel. Upstream's own function
// asks the host's kernel, and has no answer off Linux.
var safeSysctls = []string{
	"kernel.shm_rmid_forced",
	"net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports", "net.ipv4.ip_unprivileged_port_start",
	"net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_keepalive_intvl",
	"net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_notsent_lowat",
	"net.ipv4.tcp_rmem", "net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem",
}

const (
	rejectionDelay     = 5 * time.Millisecond
	slowRejectionDelay = time.Minute
	// A real kubelet sometimes outruns the Node authorizer, and has to try again. So a storm comes in bursts.
	burst      = 52
	burstPause = 10 * time.Second
)

// buildAdmission lines the checks up in the kubelet's order. The first refusal wins.
func (k *kubelet) buildAdmission(process *kubeletProcess) error {
	underPressure, err := k.buildEviction(process)
	if err != nil {
		return err
	}
	if process.sysctls, err = sysctl.NewAllowlist(slices.Concat(safeSysctls, process.config.AllowedUnsafeSysctls)); err != nil {
		return err
	}
	fits := predicateHandler{k, preemption.NewCriticalPodAdmissionHandler(k.activePods, k.evict, k.recorder)}
	process.admitters = []lifecycle.PodAdmitHandler{underPressure, process.sysctls, fits, lifecycle.NewAppArmorAdmitHandler(appArmorHost{k.fleet.Assumed})}
	if utilfeature.DefaultFeatureGate.Enabled(features.NodeDeclaredFeatures) {
		known := nodedeclaredfeatures.DefaultFramework
		process.admitters = append(process.admitters, lifecycle.NewDeclaredFeaturesAdmitHandler(
			known, known.MustMapSorted(k.declaredFeatures()), version.MustParse(k.fleet.Version)))
	}
	return nil
}

func (k *kubelet) admit(ctx context.Context, pod *corev1.Pod) lifecycle.PodAdmitResult {
	if sc := pod.Spec.SecurityContext; sc != nil {
		for _, s := range sc.Sysctls {
			if !slices.Contains(safeSysctls, s.Name) {
				k.fleet.Behaviour.NoteSysctl(s.Name)
			}
		}
	}
	attrs := &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: k.activePods(), Operation: lifecycle.AddOperation}
	for _, check := range k.process().admitters {
		if result := check.Admit(ctx, attrs); !result.Admit {
			return result
		}
	}
	return lifecycle.PodAdmitResult{Admit: true}
}

// reject fails a pod that was not admitted. The pod stays until someone deletes it.
func (w *worker) reject(ctx context.Context, why lifecycle.PodAdmitResult) {
	delay := rejectionDelay
	if w.kubelet.fleet.rejectsSlowly(w.pod) {
		delay = slowRejectionDelay
	} else if w.kubelet.fleet.rejections.Add(1)%burst == 0 {
		delay = burstPause
	}
	if !sleep(ctx, delay) {
		return
	}
	w.kubelet.recorder.Event(w.pod, corev1.EventTypeWarning, why.Reason, why.Message)
	status := corev1.PodStatus{QOSClass: w.pod.Status.QOSClass, StartTime: new(apiTime(time.Now())), ObservedGeneration: w.pod.Generation}
	markRejected(&status, why)
	w.writeFinalStatus(ctx, status)
	w.awaitDeletion(ctx)
}

func markRejected(s *corev1.PodStatus, why lifecycle.PodAdmitResult) {
	s.Phase, s.Reason, s.Message = corev1.PodFailed, why.Reason, "Pod was rejected: "+why.Message
}

// fitCheck is the kubelet's predicate admission. Upstream's handler puts the
// host's operating system in the node's place, so on macOS it refuses Linux pods.
type predicateHandler struct {
	kubelet    *kubelet
	preemption lifecycle.AdmissionFailureHandler
}

func (c predicateHandler) Admit(ctx context.Context, attrs *lifecycle.PodAdmitAttributes) lifecycle.PodAdmitResult {
	pod, node := attrs.Pod, c.kubelet.node()
	system := node.Status.NodeInfo.OperatingSystem
	if label, ok := pod.Labels[corev1.LabelOSStable]; ok && label != system {
		return lifecycle.PodAdmitResult{
			Reason:  lifecycle.PodOSSelectorNodeLabelDoesNotMatch,
			Message: "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label",
		}
	}
	if pod.Spec.OS != nil && string(pod.Spec.OS.Name) != system {
		return lifecycle.PodAdmitResult{Reason: lifecycle.PodOSNotSupported, Message: "Failed to admit pod as the OS field doesn't match node OS"}
	}

	failures := predicateFailures(ctx, pod, node, attrs.OtherPods)
	if len(failures) > 0 {
		var err error
		if failures, err = c.preemption.HandleAdmissionFailure(ctx, pod, failures, attrs.Operation); err != nil {
			return lifecycle.PodAdmitResult{
				Reason:  lifecycle.UnexpectedAdmissionError,
				Message: "Unexpected error while attempting to recover from admission failure: " + err.Error(),
			}
		}
	}
	if len(failures) == 0 {
		return lifecycle.PodAdmitResult{Admit: true}
	}
	switch f := failures[0].(type) {
	case *lifecycle.InsufficientResourceError:
		return lifecycle.PodAdmitResult{Reason: lifecycle.InsufficientResourcePrefix + string(f.ResourceName), Message: f.Error()}
	case *lifecycle.PredicateFailureError:
		return lifecycle.PodAdmitResult{Reason: f.PredicateName, Message: f.Error()}
	default:
		return lifecycle.PodAdmitResult{Reason: lifecycle.UnexpectedPredicateFailureType, Message: f.GetReason()}
	}
}

func predicateFailures(ctx context.Context, pod *corev1.Pod, node *corev1.Node, others []*corev1.Pod) []lifecycle.PredicateFailureReason {
	info := framework.NewNodeInfo(others...)
	info.SetNode(node)
	var failures []lifecycle.PredicateFailureReason
	for _, r := range scheduler.AdmissionCheck(pod, info, true) {
		short := r.InsufficientResource
		if short == nil {
			failures = append(failures, &lifecycle.PredicateFailureError{PredicateName: r.Name, PredicateDesc: r.Reason})
			continue
		}
		// An extended resource that the node does not list is someone else's to hand out.
		if _, listed := node.Status.Allocatable[short.ResourceName]; listed || !helper.IsExtendedResourceName(short.ResourceName) {
			failures = append(failures, &lifecycle.InsufficientResourceError{
				ResourceName: short.ResourceName, Requested: short.Requested, Used: short.Used, Capacity: short.Capacity,
			})
		}
	}
	_, tainted := schedulinghelpers.FindMatchingUntoleratedTaint(klog.FromContext(ctx), node.Spec.Taints, pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute },
		utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators))
	if tainted && !isMirror(pod) {
		failures = append(failures, &lifecycle.PredicateFailureError{PredicateName: tainttoleration.Name, PredicateDesc: tainttoleration.ErrReasonNotMatch})
	}
	return failures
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

type featureGates struct{}

func (featureGates) Enabled(name string) bool {
	return utilfeature.DefaultFeatureGate.Enabled(featuregate.Feature(name))
}

func (k *kubelet) declaredFeatures() []string {
	return nodedeclaredfeatures.DefaultFramework.DiscoverNodeFeatures(&nodedeclaredfeatures.NodeConfiguration{
		FeatureGates: featureGates{}, Version: version.MustParse(k.fleet.Version),
	})
}

package kubelet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	quota "k8s.io/apiserver/pkg/quota/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/kubernetes/pkg/kubelet/nodestatus"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
)

const (
	statusPeriod       = 10 * time.Second
	statusReportPeriod = 5 * time.Minute
	kubeletPort        = 10250
)

// SetNodeDefaults gives a Node whatever it lacks of what every kubelet reports.
func SetNodeDefaults(node *corev1.Node) {
	info := &node.Status.NodeInfo
	info.OperatingSystem = cmp.Or(info.OperatingSystem, node.Labels[corev1.LabelOSStable], "linux")
	info.Architecture = cmp.Or(info.Architecture, node.Labels[corev1.LabelArchStable], "amd64")
	if _, labelled := node.Labels[corev1.LabelOSStable]; !labelled {
		metav1.SetMetaDataLabel(&node.ObjectMeta, "beta.kubernetes.io/os", info.OperatingSystem)
		metav1.SetMetaDataLabel(&node.ObjectMeta, "beta.kubernetes.io/arch", info.Architecture)
	}
	node.Labels = labels.Merge(labels.Set{
		corev1.LabelHostname: node.Name, corev1.LabelOSStable: info.OperatingSystem, corev1.LabelArchStable: info.Architecture,
	}, node.Labels)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, volumeutil.ControllerManagedAttachAnnotation, "true")
	usual := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	for name, amount := range usual {
		has, hasCapacity := node.Status.Capacity[name]
		free, hasAllocatable := node.Status.Allocatable[name]
		switch {
		case hasCapacity:
			amount = has
		case hasAllocatable:
			amount = free
		}
		if !hasCapacity {
			node.Status.Capacity = quota.Add(node.Status.Capacity, corev1.ResourceList{name: amount})
		}
		if !hasAllocatable {
			node.Status.Allocatable = quota.Add(node.Status.Allocatable, corev1.ResourceList{name: amount})
		}
	}
}

// register makes the Node, unless it is there.
func (k *kubelet) register(process *kubeletProcess) error {
	k.recorder.Event(k.ref(), corev1.EventTypeNormal, events.StartingKubelet, "Starting kubelet.")
	k.recorder.Event(k.ref(), corev1.EventTypeNormal, events.SuccessfulNodeAllocatableEnforcement, "Updated Node Allocatable limit across pods")
	if _, err := k.fleet.nodes.Get(k.name); err == nil && k.process() != nil {
		return nil
	}
	node := k.initialNode.DeepCopy()
	node.ResourceVersion, node.UID = "", ""
	node.Status.NodeInfo.KubeletVersion = k.fleet.Version
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = kubeletPort
	node.Status.DeclaredFeatures = k.declaredFeatures()
	k.setStatus(process, node)
	_, err := k.client.CoreV1().Nodes().Create(process.ctx, node, metav1.CreateOptions{})
	if err == nil {
		k.logf(`"Successfully registered node" node=%q`, k.name)
	}
	return err
}

// reportStatus patches the Node when something changed, and every five minutes
// unless its heartbeats are being spared. A kubelet registers as it starts, so until the next start a deleted Node stays deleted.
func (k *kubelet) reportStatus(process *kubeletProcess) {
	ctx, reported, unschedulable := process.ctx, time.Now(), k.node().Spec.Unschedulable
	for k.statusStale.wait(ctx, time.Now().Add(statusPeriod)) && sleep(ctx, noticeDelay) {
		old, err := k.fleet.nodes.Get(k.name)
		if err != nil {
			k.logf(`"Error getting the current node from lister" err=%q`, err)
			continue
		}
		for _, problem := range []error{k.runtimeError(), k.networkError()} {
			if problem != nil {
				k.logf(`"Container runtime not ready" err=%q`, problem)
				for _, w := range k.allWorkers() {
					w.wake.raise() // it may be resting
				}
			}
		}
		if old.Spec.Unschedulable != unschedulable {
			if unschedulable = old.Spec.Unschedulable; unschedulable {
				k.recordTransition(klog.Logger{}, corev1.EventTypeNormal, events.NodeNotSchedulable)
			} else {
				k.recordTransition(klog.Logger{}, corev1.EventTypeNormal, events.NodeSchedulable)
			}
		}
		node := *old
		node.Status = *old.Status.DeepCopy()
		k.setStatus(process, &node)
		if (time.Since(reported) < statusReportPeriod || k.leaseWriteSkipped.Load()) && equalIgnoringHeartbeats(old.Status, node.Status) {
			continue
		}
		if _, _, err := nodeutil.PatchNodeStatus(k.client.CoreV1(), types.NodeName(k.name), old, &node); err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Updating node status", "node", k.name)
			continue
		}
		reported = time.Now()
	}
}

func (k *kubelet) setStatus(process *kubeletProcess, node *corev1.Node) {
	healthy, trouble := func() error { return nil }, func() error { return cmp.Or(k.runtimeError(), k.notReadyCause) }
	// The pressure that a copied node was under came from outside its pods, and lasts.
	under := func(pressure corev1.NodeConditionType, is func() bool) func() bool {
		_, was := nodeutil.GetNodeCondition(&k.initialNode.Status, pressure)
		return func() bool { return was != nil && was.Status == corev1.ConditionTrue || is() }
	}
	for _, set := range []nodestatus.Setter{
		nodestatus.MemoryPressureCondition(time.Now, under(corev1.NodeMemoryPressure, process.eviction.IsUnderMemoryPressure), k.recordTransition),
		nodestatus.DiskPressureCondition(time.Now, under(corev1.NodeDiskPressure, process.eviction.IsUnderDiskPressure), k.recordTransition),
		nodestatus.PIDPressureCondition(time.Now, under(corev1.NodePIDPressure, process.eviction.IsUnderPIDPressure), k.recordTransition),
		nodestatus.ReadyCondition(time.Now, trouble, k.networkError, healthy, func() cm.Status { return cm.Status{} }, healthy, k.recordTransition, false),
	} {
		_ = set(process.ctx, node) // these setters never fail
	}
	node.Status.Images, node.Status.NodeInfo.BootID = k.imageStore.list(), cmp.Or(process.bootID, node.Status.NodeInfo.BootID)
	if most := process.config.MaxPods; most > 0 {
		pods := *resource.NewQuantity(int64(most), resource.DecimalSI)
		node.Status.Capacity[corev1.ResourcePods], node.Status.Allocatable[corev1.ResourcePods] = pods, pods
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	node.Status.VolumesInUse = slices.Sorted(maps.Keys(k.volumesInUse))
}

func (k *kubelet) recordTransition(_ klog.Logger, eventType, reason string) {
	k.recorder.Eventf(k.ref(), eventType, reason, "Node %s status is now: %s", k.name, reason)
}

func equalIgnoringHeartbeats(a, b corev1.NodeStatus) bool {
	sameCondition := func(x, y corev1.NodeCondition) bool {
		return x.Type == y.Type && x.Status == y.Status && x.Reason == y.Reason && x.Message == y.Message
	}
	return slices.EqualFunc(a.Conditions, b.Conditions, sameCondition) && a.NodeInfo.BootID == b.NodeInfo.BootID && a.Allocatable.Pods().Equal(*b.Allocatable.Pods()) &&
		slices.Equal(a.VolumesInUse, b.VolumesInUse) && equality.Semantic.DeepEqual(a.Images, b.Images)
}

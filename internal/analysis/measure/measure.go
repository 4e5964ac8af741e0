// Package measure has the remedies that a program can carry out, as plain data.
//
// Whoever words a piece of advice also names its measure, if it has one. A measure says what is to be done, and
// package proposal works out the edits that do it.
package measure

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/kube"
)

// Measure is one of the types of this package.
type Measure interface{ isMeasure() }

// Container is a container in the pod template of a workload or a CronJob.
type Container struct {
	Workload kube.Ref
	Name     string
}

// StopOldPodsFirst has a rollout stop a pod before it starts one.
type StopOldPodsFirst struct{ Workload kube.Ref }

// KeepReplicas keeps a change from lowering a workload's replicas.
type KeepReplicas struct {
	Workload kube.Ref
	// Autoscaled is set if an autoscaler chooses the number, and Dropped if the change gives none.
	Autoscaled, Dropped bool
}

// AddReplica has a workload keep a ready pod while another is evicted.
type AddReplica struct{ Workload kube.Ref }

// AddBudget has a drain evict a workload's pods one at a time.
type AddBudget struct{ Workload kube.Ref }

// SetRequests gives requests for some resources to the containers of a workload that have none.
type SetRequests struct {
	Workload  kube.Ref
	Resources []corev1.ResourceName
	// Container is empty if all containers need them.
	Container string
}

// UseNodesWithSysctls keeps a workload's pods to the nodes that allow their sysctls.
type UseNodesWithSysctls struct{ Workload kube.Ref }

// PreferNode leaves it to the scheduler whether a pod gets the node of its spec.nodeName.
type PreferNode struct{ Workload kube.Ref }

// WaitForStart gives a container more time before a probe kills it.
type WaitForStart struct{ Container }

// MoveProbes points the probes of a container away from a port that it does not declare.
type MoveProbes struct {
	Container
	Port int32
}

// CorrectMemoryUnit gives a container's memory limit the unit that was evidently meant.
type CorrectMemoryUnit struct{ Container }

// FitHeap raises a container's memory limit so that it holds a Java heap of so many bytes.
type FitHeap struct {
	Container
	Heap int64
}

// CorrectSubPath points a mount at one of the files that its volume has, and that no mount uses.
type CorrectSubPath struct {
	Container
	MountPath string
	Files     []string
}

// MountAgain gives a container back the mount that it had at a path.
type MountAgain struct {
	Container
	MountPath string
}

// ReplacePlugin replaces a plugin in the Corefile of a ConfigMap.
type ReplacePlugin struct {
	ConfigMap kube.Ref
	Old, New  string
}

// MoveSubject corrects the namespace of a ServiceAccount in a binding.
type MoveSubject struct {
	Binding, Account kube.Ref
	Namespace        string
}

// SelectPods makes a Service's selector match the pods that it is meant for.
type SelectPods struct{ Service kube.Ref }

// LeaveOut narrows a Service's selector so that it no longer matches a workload.
type LeaveOut struct{ Service, Workload kube.Ref }

// CorrectTargetPorts points a Service at ports that its pods have.
type CorrectTargetPorts struct{ Service kube.Ref }

// ReplaceBackend points a route away from a Service that does not exist.
type ReplaceBackend struct{ Route, Service kube.Ref }

// MatchPort makes a Service agree with a route or a caller that asks for a port which it lacks.
type MatchPort struct {
	From, Service kube.Ref
	Port          intstr.IntOrString
}

// AllowTraffic gives one of the policies that isolate a workload a rule that it lacks.
type AllowTraffic struct {
	Policies []kube.Ref
	Rule     Rule
	// IsNew is set if the connection was not made before the change.
	IsNew bool
}

// Rule is a rule of a NetworkPolicy, for the pods of one workload.
type Rule struct {
	Workload  kube.Ref
	Direction networkingv1.PolicyType
	// Peer is nil if the rule is for any peer.
	Peer *networkingv1.NetworkPolicyPeer `json:",omitempty"`
	// Ports is empty if the rule is for any port.
	Ports []networkingv1.NetworkPolicyPort `json:",omitempty"`
	// Other names the other end of the connection, for a message.
	Other string
}

func (StopOldPodsFirst) isMeasure()    {}
func (KeepReplicas) isMeasure()        {}
func (AddReplica) isMeasure()          {}
func (AddBudget) isMeasure()           {}
func (SetRequests) isMeasure()         {}
func (UseNodesWithSysctls) isMeasure() {}
func (PreferNode) isMeasure()          {}
func (WaitForStart) isMeasure()        {}
func (MoveProbes) isMeasure()          {}
func (CorrectMemoryUnit) isMeasure()   {}
func (FitHeap) isMeasure()             {}
func (CorrectSubPath) isMeasure()      {}
func (MountAgain) isMeasure()          {}
func (ReplacePlugin) isMeasure()       {}
func (MoveSubject) isMeasure()         {}
func (SelectPods) isMeasure()          {}
func (LeaveOut) isMeasure()            {}
func (CorrectTargetPorts) isMeasure()  {}
func (ReplaceBackend) isMeasure()      {}
func (MatchPort) isMeasure()           {}
func (AllowTraffic) isMeasure()        {}

package traffic

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/report"
)

// maxPodsTried is how many pods of one revision a call is tried from, unless each node has to be.
const maxPodsTried = 3

// podStart tells apart the starts of a pod's containers, at each of which they read their variables.
type podStart struct {
	uid      types.UID
	restarts int32
}

// podGroup has pods of one caller that were given the same addresses.
type podGroup struct {
	pods []*corev1.Pod
	// calls has those that a new pod would be given, and fixed those that the running containers keep.
	calls, fixed []graph.Call
}

// tryCalls tries every call of a workload, a CronJob, or a custom resource that has pods.
func (c *cluster) tryCalls(caller *graph.AccountUser) []trial {
	groups := c.podGroupsOf(caller)
	if len(groups) == 0 {
		return nil
	}
	var trials []trial
	var addresses []dialled // that of each trial
	outcomes := map[edgeID][]outcome{}
	for _, group := range groups {
		tried := sets.New[edgeID]()
		calls := c.withAssumedCalls(caller.Object, group.calls)
		for i, call := range slices.Concat(calls, group.fixed) {
			to := c.dialledBy(caller.Object.Namespace, call.Address)
			t, isCall := c.edgeOf(caller.Object, call, to)
			if !isCall || tried.Has(t.id) {
				continue
			}
			tried.Insert(t.id)
			if outcomes[t.id] == nil {
				t.Outdated = i >= len(calls)
				trials, addresses = append(trials, t), append(addresses, to)
			}
			for _, pod := range c.podsToTry(group.pods, to.Service) {
				outcomes[t.id] = append(outcomes[t.id], c.connect(pod, to))
			}
		}
	}
	for i, t := range trials {
		trials[i] = c.withoutSecrets(c.asCallToItself(t.with(combine(outcomes[t.id]))), addresses[i])
	}
	if len(trials) == 0 {
		trials = append(trials, c.tryPresumedQuery(caller.Object, groups[0].pods[0]))
	}
	if c.usesAPI(caller) {
		t := trial{Edge: Edge{Kind: report.Call, From: caller.Object, To: APIServerService, Uncertain: true}}
		t.id = edgeID{kind: report.Call, to: APIServerService}
		t.Source.Place = "the bindings of " + caller.Account.Ref().String()
		trials = append(trials, t.with(c.connectToAPIServer(groups[0].pods[0])))
	}
	return trials
}

// usesAPI reports whether a caller has a token, and was given rights to use it with, and has not been denied the call.
func (c *cluster) usesAPI(caller *graph.AccountUser) bool {
	return caller.MountsToken() && c.access().HasOwnRights(caller.Account.Subject()) &&
		!c.isDenied(caller.Object, dialled{Target: address.Target{Service: APIServerService}})
}

// podGroupsOf returns the running pods of a caller. If it is going to have one and has none, it returns its next pod.
func (c *cluster) podGroupsOf(caller *graph.AccountUser) []*podGroup {
	type groupKey struct {
		revision string
		started  *[]graph.Call
	}
	var groups []*podGroup
	byKey := map[groupKey]*podGroup{}
	current := map[string]*[]graph.Call{} // what a pod of each revision would be given now
	for _, pod := range caller.Pods {
		if node := c.Node(pod.Spec.NodeName); pod.Status.PodIP == "" && !kube.IsServing(pod) || isDown(node) {
			continue
		}
		revision := kube.ControllerOf(pod).Name + "/" + pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		if kube.ControllerOf(pod).GroupKind().IsCustom() { // it may make pods of several sorts
			revision = pod.Name
		}
		if current[revision] == nil {
			current[revision] = new(c.finder.CallsOf(c.State, pod))
		}
		start := startOf(pod)
		if c.started[start] == nil || c.restartsOnNewConfig(caller.Object) {
			c.started[start] = current[revision]
		}
		key := groupKey{revision, c.started[start]}
		if byKey[key] == nil {
			fixed := kube.Filter(*key.started, func(call graph.Call) bool { return call.FixedAtStart })
			byKey[key] = &podGroup{calls: *current[revision], fixed: fixed}
			groups = append(groups, byKey[key])
		}
		byKey[key].pods = append(byKey[key].pods, pod)
	}
	if len(groups) == 0 && (!caller.Idle || c.isJobOfChange(caller.Object)) {
		next := c.nextPodOf(caller)
		groups = append(groups, &podGroup{pods: []*corev1.Pod{next}, calls: c.finder.CallsOf(c.State, next)})
	}
	return groups
}

func isDown(node *corev1.Node) bool {
	return node != nil && len(node.Status.Conditions) > 0 && !observe.IsNodeReady(node)
}

func startOf(pod *corev1.Pod) podStart {
	start := podStart{uid: pod.UID}
	for _, status := range pod.Status.ContainerStatuses {
		start.restarts += status.RestartCount
	}
	return start
}

func (c *cluster) restartsOnNewConfig(caller kube.Ref) bool {
	w := c.Workload(caller)
	return w != nil && products.RestartsOnNewConfig(w.Source.GetAnnotations())
}

// isJobOfChange reports whether a Job has run since the change. Its program did not run, so its calls still count.
func (c *cluster) isJobOfChange(caller kube.Ref) bool {
	job, old := c.Workload(caller), c.before.Workload(caller)
	return caller.Is(kube.KindJob) && job.Available > 0 && (old == nil || old.Source.GetUID() != job.Source.GetUID())
}

// nextPodOf returns a pod like the next that a caller will make. It is on no node.
func (c *cluster) nextPodOf(caller *graph.AccountUser) *corev1.Pod {
	object := caller.Object
	pod := &corev1.Pod{Spec: *caller.Spec}
	pod.Namespace, pod.Spec.NodeName = object.Namespace, ""
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: schema.GroupVersion{Group: object.Group, Version: "v1"}.String(),
		Kind:       object.Kind,
		Name:       object.Name,
		Controller: new(true),
	}}
	pod.Labels = caller.TemplateLabels()
	if len(caller.Pods) > 0 {
		pod.Labels = caller.Pods[0].Labels
	}
	return pod
}

// podsToTry returns some of a group's pods. The answer differs by node only under a traffic policy of Local.
func (c *cluster) podsToTry(pods []*corev1.Pod, called kube.Ref) []*corev1.Pod {
	if service := c.service(called); service != nil && network.KeepsTrafficOnNode(service) {
		return pods
	}
	return pods[:min(len(pods), maxPodsTried)]
}

// withAssumedCalls returns a caller's calls with those of the assumptions file, the most certain first.
func (c *cluster) withAssumedCalls(caller kube.Ref, calls []graph.Call) []graph.Call {
	calls = slices.Clone(calls)
	for _, rule := range c.Assumed.CallsOf(caller) {
		if !rule.Deny {
			calls = append(calls, graph.Call{Address: addressOfRule(rule), Source: graph.Source{Place: assumedSource}})
		}
	}
	slices.SortStableFunc(calls, func(a, b graph.Call) int { return cmp.Compare(b.Confidence, a.Confidence) })
	return calls
}

const assumedSource = "the assumptions file"

func addressOfRule(rule assumptions.CallRule) address.Address {
	host, port, _ := rule.HostAndPort() // the file was validated
	return address.Address{Host: host, Port: port, Confidence: address.Certain}
}

// isDenied reports whether the first rule of the assumptions file that is about a call says that it is never made.
func (c *cluster) isDenied(caller kube.Ref, call dialled) bool {
	for _, rule := range c.Assumed.CallsOf(caller) {
		named := c.dialledBy(caller.Namespace, addressOfRule(rule))
		sameHost := named.Service == call.Service && (!call.Service.IsZero() || named.Host == call.Host)
		if sameHost && (named.Port == 0 || call.Port == 0 || named.Port == call.Port) {
			return rule.Deny
		}
	}
	return false
}

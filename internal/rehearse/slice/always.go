package slice

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/drivers"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// This file finds the parts that every slice has, whatever the change.

// nodesPerDaemonSet is how many of a DaemonSet's nodes are played at least, so that its Service outlasts one of them.
const nodesPerDaemonSet = 3

// findInfrastructure finds what runs the cluster, or a namespace: the control plane, DaemonSets, what the API server
// calls, the controllers of routes, and the workloads with rights of their own.
func (x *index) findInfrastructure(state *observe.State) {
	x.always = append(x.always, x.rest, x.partOf(kube.KindNamespace.Named("", corev1.NamespaceNodeLease)))
	x.always = append(x.always, x.partOf(kube.KindService.Named(metav1.NamespaceDefault, "kubernetes")))
	serve := func(p *part) {
		if p != nil {
			p.servesCluster = p.isApplication
			x.always = append(x.always, p)
		}
	}
	if system := x.namespaces[metav1.NamespaceSystem]; system != nil {
		for _, p := range append([]*part{system.rest}, system.applications...) {
			serve(p)
		}
	}
	for _, webhook := range state.Webhooks() {
		serve(x.partOf(webhook.Service()))
	}
	for _, api := range state.APIServices {
		if service := api.Spec.Service; service != nil {
			serve(x.partOf(kube.KindService.Named(service.Namespace, service.Name)))
		}
	}
	for _, controller := range traffic.NewLinks(state, assumptions.Dependencies{}).RouteControllers() {
		serve(x.partOf(controller.Object))
	}
	x.findControllers(state, serve)
	x.findPerNode(serve)

	for _, o := range x.objects {
		if bearsOnOtherNamespaces(o.ref) {
			x.always = append(x.always, o.part)
		}
	}
}

// bearsOnOtherNamespaces reports whether an object of this kind may matter in namespaces that it does not name.
// A ResourceClaim takes a device, a network agent's policy selects its peers, and Argo CD undoes writes.
func bearsOnOtherNamespaces(object kube.Ref) bool {
	_, selects := products.SelectorsOf(schema.GroupKind(object.GroupKind()))
	return selects || object.Is(kube.KindResourceClaim, gitops.KindApplication)
}

// findControllers goes by the bindings of each workload's ServiceAccount.
func (x *index) findControllers(state *observe.State, serve func(*part)) {
	usersOf := map[rbac.Subject][]*part{}
	for _, u := range graph.AccountUsers(state) {
		usersOf[u.Account.Subject()] = append(usersOf[u.Account.Subject()], x.partOfUser(u))
	}
	for _, binding := range state.RBAC.Bindings() {
		writes := slices.ContainsFunc(rulesOf(state, binding.Role), writesObjects)
		for _, subject := range binding.Subjects {
			for _, user := range usersOf[subject] {
				switch isClusterWide := binding.Object.Namespace == ""; {
				case isClusterWide && writes:
					serve(user)
				case isClusterWide:
					x.always = append(x.always, user)
				case writes:
					rest := x.namespaces[binding.Object.Namespace].rest
					rest.needs = appendNew(rest.needs, user)
				}
			}
		}
	}
}

func rulesOf(state *observe.State, role kube.Ref) []rbacv1.PolicyRule {
	if role.Is(kube.KindClusterRole) {
		return cmp.Or(observe.Find(state.RBAC.ClusterRoles, "", role.Name), &rbacv1.ClusterRole{}).Rules
	}
	return cmp.Or(observe.Find(state.RBAC.Roles, role.Namespace, role.Name), &rbacv1.Role{}).Rules
}

// writesObjects is false for the writes of programs that control nothing: to events, to leases and to reviews.
func writesObjects(rule rbacv1.PolicyRule) bool {
	isWrite := func(verb string) bool { return !slices.Contains([]string{"get", "list", "watch", "use"}, verb) }
	isOfOthers := func(resource string) bool {
		return resource != "events" && resource != "leases" && !strings.HasSuffix(resource, "reviews")
	}
	return slices.ContainsFunc(rule.Verbs, isWrite) && slices.ContainsFunc(rule.Resources, isOfOthers)
}

// findPerNode finds the DaemonSets with a few of their nodes, and the nodes that run the control plane.
func (x *index) findPerNode(serve func(*part)) {
	nodesOf, controlPlaneNodes := map[*object]int{}, 0
	for _, name := range slices.Sorted(maps.Keys(x.nodes)) {
		n := x.nodes[name]
		isNeeded := false
		if kube.IsControlPlaneNode(n) {
			controlPlaneNodes++
			isNeeded = controlPlaneNodes == 1 || slices.ContainsFunc(n.pods, isStaticPod)
		}
		for _, pod := range n.pods {
			if daemonSet := x.daemonSetOf(pod); daemonSet != nil {
				nodesOf[daemonSet]++
				isNeeded = isNeeded || nodesOf[daemonSet] <= nodesPerDaemonSet
				pod.pod.daemonSet = daemonSet.ref
			}
		}
		if isNeeded {
			x.always = append(x.always, n.part)
		}
	}
	for _, o := range x.objects {
		if daemonSet, ok := o.value.(*appsv1.DaemonSet); ok {
			o.part.hasDaemonSet = true
			x.always = append(x.always, o.part)
			if _, isAgent := kube.AgentRoleOfTemplate(&daemonSet.Spec.Template); isAgent {
				serve(o.part)
			}
		}
	}
}

func isStaticPod(pod *object) bool { return kube.ControllerOf(pod.value).Is(kube.KindNode) }

// findUnsettled finds what is broken or on its way. It may take room during a change, and the report lists it.
func (x *index) findUnsettled(state *observe.State) {
	add := func(p *part) { x.always = append(append(x.always, p), p.callees...) }
	for _, o := range x.objects {
		if o.value.GetDeletionTimestamp() != nil || o.pod != nil && !o.pod.settled {
			add(o.part)
		}
	}
	for _, w := range state.Workloads {
		if !w.RolledOut || w.Failure != "" {
			add(x.partOf(w.Object))
		}
	}
	for _, hpa := range state.HPAs {
		isScaling := hpa.Status.DesiredReplicas != hpa.Status.CurrentReplicas
		if isScaling || observe.HPAFault(hpa).Reason != "" {
			add(x.partOf(kube.KindHorizontalPodAutoscaler.Of(hpa)))
		}
	}
	for _, n := range x.nodes {
		_, isShort := observe.Pressure(n.Node)
		if isShort || !observe.IsNodeReady(n.Node) || n.DeletionTimestamp != nil {
			x.unsettledNodes = append(x.unsettledNodes, n)
		}
	}
}

// findExamples finds a part with each trait from which a twin learns what the cluster's operators and admission do.
// That is one which is played anyway, or else the smallest.
func (x *index) findExamples(state *observe.State) {
	examples, played := map[trait]*part{}, sets.New(x.always...)
	add := func(p *part, traits ...trait) {
		for _, t := range traits {
			if known := examples[t]; known == nil || played.Has(p) || !played.Has(known) && p.pods < known.pods {
				examples[t] = p
			}
		}
	}
	for _, o := range x.objects {
		add(o.part, traitsOf(o)...)
	}
	for _, w := range state.Workloads {
		for _, pod := range w.Pods {
			if !w.Object.Is(kube.KindDaemonSet) {
				add(x.partOf(w.Object), addedTo(pod, w.Spec())...)
			}
		}
	}
	x.always = slices.AppendSeq(x.always, maps.Values(examples))
}

// trait is something that an object has, such as the finalizer of a certain name.
type trait struct{ what, name string }

func traitsOf(o *object) []trait {
	var traits []trait
	for _, finalizer := range o.value.GetFinalizers() {
		if !kube.IsBuiltInFinalizer(finalizer) {
			traits = append(traits, trait{"finalizer", finalizer})
		}
	}
	if kind := o.ref.GroupKind(); kind.IsCustom() && o.ref.Group != metrics.GroupName {
		traits = append(traits, trait{"kind", kind.String()})
	}
	switch value := o.value.(type) {
	case *corev1.PersistentVolume:
		if source := drivers.SourceOf(value); source != nil {
			traits = append(traits, trait{"driver", source.Driver})
		}
	case *networkingv1.Ingress:
		if len(value.Status.LoadBalancer.Ingress) > 0 {
			annotated := value.Annotations[networkingv1beta1.AnnotationIngressClass]
			traits = append(traits, trait{"served class", ptr.Deref(value.Spec.IngressClassName, annotated)})
		}
	}
	return traits
}

// addedTo returns what admission has added to a pod of a template, and the pod's scheduler.
func addedTo(pod *corev1.Pod, template *corev1.PodSpec) []trait {
	traitsIn := func(spec *corev1.PodSpec) sets.Set[trait] {
		traits := sets.New[trait]()
		for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
			traits.Insert(trait{"container", c.Name})
		}
		for _, toleration := range spec.Tolerations {
			traits.Insert(trait{"toleration", toleration.Key})
		}
		for label := range spec.NodeSelector {
			traits.Insert(trait{"node selector", label})
		}
		return traits
	}
	added := traitsIn(&pod.Spec).Difference(traitsIn(template)).Insert(trait{"scheduler", pod.Spec.SchedulerName})
	for _, gate := range pod.Spec.ReadinessGates {
		// The name of a gate may end in that of the object which it waits for.
		controller, _, _ := strings.Cut(string(gate.ConditionType), "/")
		added.Insert(trait{"readiness gate", controller})
	}
	return added.UnsortedList()
}

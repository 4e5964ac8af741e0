package standin

import (
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
)

// This file tells, from the traces in a copy, which controller serves a finalizer or a readiness gate.

var podStatus = corev1.Resource("pods/status")

// servingController is the controller of a finalizer or a readiness gate.
type servingController struct {
	// pod is nil if the controller runs outside the cluster.
	pod *corev1.Pod
}

// note records that the controller is assumed to do some work for the finalizer or the gate of that name.
func (s servingController) note(log *assumed.Log, work, name string) {
	if s.pod == nil {
		log.Note("A controller outside the cluster "+work, name)
	} else {
		log.Note("A running controller with permission for it "+work, withAccount(name, s.pod))
	}
}

// controllerFor returns the controller that serves a finalizer or a readiness gate by writing to resource, if one runs
// in the source and not in the twin.
func (o *operators) controllerFor(
	name string, resource schema.GroupResource, namespace string,
) (servingController, bool) {
	wanted := permission{resource: resource, namespace: namespace, verbs: [2]string{"update", "patch"}, serving: name}
	if o.isServedForReal(wanted) {
		return servingController{}, false
	}
	if o.source.isServedFromOutside(wanted) {
		return servingController{}, true
	}
	pod := o.find(wanted)
	return servingController{pod}, pod != nil
}

// sourceOperators is what a copy shows of the controllers in the cluster and outside it. The zero value shows none.
type sourceOperators struct {
	// served has the finalizers of the copied objects, and the readiness gates that are true on a copied pod.
	served sets.Set[string]
	// neglected has the finalizers and the readiness gates for which something had waited in vain.
	neglected   sets.Set[string]
	permissions func() rbac.Permissions
	accounts    map[rbac.Account]*accountUse
	// writers remembers the results of writersFor, by permission.
	writers *sync.Map
}

// accountUse is what runs as one ServiceAccount, or should.
type accountUse struct {
	workloads sets.Set[kube.Ref]
	wasReady  bool
}

// learn reads the copy. It must be called before any controller runs, while the pods are as they were copied.
func (o *operators) learn(source Source) {
	s := sourceOperators{
		served: sets.New[string](), neglected: sets.New[string](),
		accounts: map[rbac.Account]*accountUse{}, writers: &sync.Map{},
	}
	s.permissions = sync.OnceValue(func() rbac.Permissions {
		return rbac.Objects{
			Roles:               snapshot.All[*rbacv1.Role](source.Objects),
			RoleBindings:        snapshot.All[*rbacv1.RoleBinding](source.Objects),
			ClusterRoles:        snapshot.All[*rbacv1.ClusterRole](source.Objects),
			ClusterRoleBindings: snapshot.All[*rbacv1.ClusterRoleBinding](source.Objects),
		}.Permissions()
	})
	for _, object := range source.Objects {
		s.served.Insert(object.Value.GetFinalizers()...)
		if source.wasStuckInDeletion(object.Value) {
			s.neglected.Insert(object.Value.GetFinalizers()...)
		}
		switch workload := object.Value.(type) {
		case *appsv1.Deployment:
			s.addUse(kube.KindDeployment.Of(workload), &workload.Spec.Template.Spec, false)
		case *appsv1.StatefulSet:
			s.addUse(kube.KindStatefulSet.Of(workload), &workload.Spec.Template.Spec, false)
		}
	}
	pods, _ := o.pods.List(labels.Everything()) // a lister never fails
	for _, pod := range pods {
		if !podutil.IsPodTerminal(pod) {
			s.addUse(kube.WorkloadOf(pod), &pod.Spec, kube.IsServing(pod))
		}
		s.addGates(pod, source)
	}
	o.source = s
}

func (s sourceOperators) addUse(workload kube.Ref, spec *corev1.PodSpec, isReady bool) {
	account := rbac.AccountOf(workload.Namespace, spec)
	if s.accounts[account] == nil {
		s.accounts[account] = &accountUse{workloads: sets.New[kube.Ref]()}
	}
	s.accounts[account].workloads.Insert(workload)
	s.accounts[account].wasReady = s.accounts[account].wasReady || isReady
}

func (s sourceOperators) addGates(pod *corev1.Pod, source Source) {
	for _, gate := range pod.Spec.ReadinessGates {
		_, condition := podutil.GetPodCondition(&pod.Status, gate.ConditionType)
		if condition != nil && condition.Status == corev1.ConditionTrue {
			s.served.Insert(string(gate.ConditionType))
		}
		if condition == nil && podutil.IsContainersReadyConditionTrue(pod.Status) && source.wasNeglected(pod) {
			s.neglected.Insert(string(gate.ConditionType))
		}
	}
}

// isServedFromOutside reports whether the copy shows a working controller that no change to the cluster can stop.
// A gate that is true proves that one was at work. A finalizer does not, since it outlasts its controller,
// so it must be known as a platform's.
func (s sourceOperators) isServedFromOutside(wanted permission) bool {
	if !s.served.Has(wanted.serving) || s.neglected.Has(wanted.serving) {
		return false
	}
	if _, ofPlatform := products.PlatformBehind(wanted.serving); ofPlatform {
		return true
	}
	if wanted.resource != podStatus {
		return false
	}
	w := s.writersFor(wanted)
	return len(w.related) == 0 && !w.anyWasReady
}

// writers is the accounts of the source that had a permission.
type writers struct {
	// related has those that seem to be of the same product as the finalizer or the gate.
	related, others sets.Set[rbac.Account]
	anyWasReady     bool
}

func (s sourceOperators) writersFor(wanted permission) writers {
	if s.writers == nil {
		return writers{}
	}
	if known, found := s.writers.Load(wanted); found {
		return known.(writers)
	}
	w := writers{related: sets.New[rbac.Account](), others: sets.New[rbac.Account]()}
	for account, use := range s.accounts {
		if !s.permissions().Grants(account, wanted.resource, wanted.namespace, wanted.verbs[:]...) {
			continue
		}
		w.anyWasReady = w.anyWasReady || use.wasReady
		if isOfDomain(s.permissions(), account, vendorDomain(wanted.serving)) {
			w.related.Insert(account)
		} else {
			w.others.Insert(account)
		}
	}
	s.writers.Store(wanted, w)
	return w
}

// withoutUnrelated leaves out the pods that have a permission for some other purpose, such as a network agent that
// may write the status of pods. That can be told only if the source had a related account.
func (s sourceOperators) withoutUnrelated(pods []*corev1.Pod, wanted permission) []*corev1.Pod {
	w := s.writersFor(wanted)
	if len(w.related) == 0 {
		return pods
	}
	return kube.Filter(pods, func(pod *corev1.Pod) bool {
		return !w.others.Has(rbac.AccountOf(pod.Namespace, &pod.Spec))
	})
}

// isOfDomain reports whether an account has rights in an API group of a vendor, or is named after that vendor.
func isOfDomain(permissions rbac.Permissions, account rbac.Account, domain string) bool {
	if domain == "" {
		return false
	}
	const shortestName = 4 // this leaves out k8s and the like
	vendor, _, _ := strings.Cut(domain, ".")
	isOfVendor := func(group string) bool { return vendorDomain(group) == domain }
	return len(vendor) >= shortestName && strings.Contains(account.Name, vendor) ||
		slices.ContainsFunc(permissions.APIGroups(account), isOfVendor)
}

// vendorDomain returns the last two parts of the domain of a qualified name or an API group, as k8s.aws for
// target-health.elbv2.k8s.aws/web. It is empty if there are none, or if they are Kubernetes' own.
func vendorDomain(name string) string {
	host, _, _ := strings.Cut(name, "/")
	parts := strings.Split(host, ".")
	domain := strings.Join(parts[max(0, len(parts)-2):], ".")
	if len(parts) < 2 || slices.Contains([]string{"k8s.io", "x-k8s.io", "kubernetes.io"}, domain) {
		return ""
	}
	return domain
}

// schedulers returns the Deployments of the source that were ready, and that may bind pods.
func (s sourceOperators) schedulers() []kube.Ref {
	w := s.writersFor(permission{resource: corev1.Resource("pods/binding"), verbs: [2]string{"create", "create"}})
	var deployments []kube.Ref
	for account := range w.others {
		for workload := range s.accounts[account].workloads {
			if workload.Is(kube.KindDeployment) && s.accounts[account].wasReady {
				deployments = append(deployments, workload)
			}
		}
	}
	return deployments
}

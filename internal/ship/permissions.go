package ship

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
)

type permission = authorizationv1.ResourceAttributes

// checkPermissions returns, in words, the permissions that the user lacks to make, watch and undo a draft.
// It sets d.view.
func (s *shipment) checkPermissions(ctx context.Context, d *draft) ([]string, error) {
	a := &accessCheck{cluster: s.cluster, allowed: map[permission]bool{}}
	a.requireWrites(ctx, d)
	d.view = a.view(ctx, d)
	if a.err != nil {
		return nil, fmt.Errorf("asking for permissions: %w", a.err)
	}
	if s.Where.UID == "" {
		a.missing = append(a.missing,
			"get the namespace kube-system or one of the change's, by whose UID an undo knows the cluster")
	}
	return a.missing, nil
}

// accessCheck asks the server what the user may do, and asks each question once.
type accessCheck struct {
	cluster *cluster
	allowed map[permission]bool
	// missing has, in words, what is required and not allowed.
	missing []string
	// err is the first failure to ask. After it, nothing more is asked, and nothing more is allowed.
	err error
}

// may reports whether the user has a permission. It asks about wider ones first, which answer for many objects at once.
func (a *accessCheck) may(ctx context.Context, p permission) bool {
	onAnything := permission{Verb: p.Verb, Group: "*", Resource: "*"}
	onAnyName := p
	onAnyName.Name = ""
	return a.ask(ctx, onAnything) || a.ask(ctx, onAnyName) || a.ask(ctx, p)
}

func (a *accessCheck) ask(ctx context.Context, p permission) bool {
	if allowed, asked := a.allowed[p]; asked || a.err != nil {
		return allowed
	}
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &p
	reviews := a.cluster.typed.AuthorizationV1().SelfSubjectAccessReviews()
	review, a.err = reviews.Create(ctx, review, metav1.CreateOptions{})
	a.allowed[p] = a.err == nil && review.Status.Allowed
	return a.allowed[p]
}

// require notes a permission as missing, with what it is for, unless the user has it.
func (a *accessCheck) require(ctx context.Context, p permission, purpose string) {
	if a.may(ctx, p) {
		return
	}
	resource := schema.GroupResource{Group: p.Group, Resource: p.Resource}
	what := p.Verb + " " + path.Join(resource.String(), p.Subresource)
	if p.Namespace != "" {
		what += " in the namespace " + p.Namespace
	}
	what += ", " + purpose
	if !slices.Contains(a.missing, what) {
		a.missing = append(a.missing, what)
	}
}

// permissionOn returns the attributes that the server authorizes for a request.
// See k8s.io/apiserver/pkg/endpoints/request/requestinfo.go.
func permissionOn(t plan.Target, verb string) permission {
	p := permission{
		Verb:        verb,
		Group:       t.Group,
		Resource:    t.Resource,
		Subresource: t.Subresource,
		Namespace:   t.Object.Namespace,
		Name:        t.Object.Name,
	}
	if verb == "create" {
		p.Name = ""
	} else if t.Is(kube.KindNamespace) {
		p.Namespace = t.Object.Name
	}
	return p
}

// verbToUndo has the verb of the request that reverts each action.
var verbToUndo = map[report.Action]string{report.Created: "delete", report.Updated: "patch", report.Deleted: "create"}

// requireWrites asks about every request of a draft, and about the requests that would undo it.
func (a *accessCheck) requireWrites(ctx context.Context, d *draft) {
	for _, s := range d.Steps {
		a.require(ctx, permissionOn(s.Target, s.Verb()), "to make the change")
		a.require(ctx, permissionOn(s.Target, "get"), "to check on the change")
		if !d.Intent.Undoes && !undo.ControllerReplaces(s.Edit) {
			a.require(ctx, permissionOn(s.Target, verbToUndo[s.Action()]), "to undo the change")
		}
	}
	if !d.Intent.Undoes {
		for _, dependent := range d.dependents {
			a.require(ctx, permissionOn(dependent.Target, "create"), "to undo the change")
		}
	}
	if d.helm != nil {
		for _, verb := range []string{"create", "update", "patch"} {
			a.require(ctx, permissionOn(d.helm.command.Release.Record(0), verb), "for Helm's record of the release")
		}
	}
	for _, p := range d.evictionPermissions {
		a.require(ctx, p, "to drain")
	}
}

// watchPermissions returns what an informer of a kind needs in a namespace.
func watchPermissions(kind observe.Kind, namespace string) []permission {
	if !kind.Namespaced {
		namespace = metav1.NamespaceAll
	}
	return []permission{
		{Verb: "list", Group: kind.Group, Resource: kind.Resource, Namespace: namespace},
		{Verb: "watch", Group: kind.Group, Resource: kind.Resource, Namespace: namespace},
	}
}

func (a *accessCheck) mayWatch(ctx context.Context, kind observe.Kind, namespace string) bool {
	for _, p := range watchPermissions(kind, namespace) {
		if !a.may(ctx, p) {
			return false
		}
	}
	return true
}

// resourcesToWatch returns the resources without which the outcome of a draft cannot be judged.
func (d *draft) resourcesToWatch() sets.Set[schema.GroupResource] {
	needed := sets.New(corev1.Resource("pods"))
	for _, s := range d.Steps {
		if s.Object.Namespace != "" {
			needed.Insert(s.GroupResource())
		}
	}
	for _, kind := range observe.DependencyKinds() {
		needed.Delete(kind.GroupResource())
	}
	if needed.Has(observe.Deployments.GroupResource()) || d.Drain != nil {
		needed.Insert(observe.Deployments.GroupResource(), observe.ReplicaSets.GroupResource())
	}
	return needed
}

// namespacesToWatch returns all namespaces, or only the draft's own if the user may not watch it everywhere.
// A drain moves pods of any namespace, and so must watch them all.
func (a *accessCheck) namespacesToWatch(ctx context.Context, d *draft) []string {
	own, needed := d.Namespaces(), d.resourcesToWatch()
	if len(own) > 0 && d.Drain == nil {
		for _, kind := range observe.Kinds() {
			if needed.Has(kind.GroupResource()) && !a.mayWatch(ctx, kind, metav1.NamespaceAll) {
				return own
			}
		}
	}
	return []string{metav1.NamespaceAll}
}

// view returns what the user may watch of the cluster, and requires what it takes to judge a draft.
func (a *accessCheck) view(ctx context.Context, d *draft) observe.View {
	v := observe.View{
		Config:    a.cluster.config,
		Clock:     a.cluster.clock.Now,
		Hidden:    sets.New[observe.Kind](),
		Factories: map[string]informers.SharedInformerFactory{},
	}
	needed := d.resourcesToWatch()
	for _, namespace := range a.namespacesToWatch(ctx, d) {
		scope := informers.WithNamespace(namespace)
		v.Factories[namespace] = informers.NewSharedInformerFactoryWithOptions(
			a.cluster.typed, 0, scope, informers.WithTransform(withoutHelmRelease))
		for _, kind := range observe.Kinds() {
			if a.mayWatch(ctx, kind, namespace) {
				continue
			}
			v.Hidden.Insert(kind)
			if needed.Has(kind.GroupResource()) {
				for _, p := range watchPermissions(kind, namespace) {
					a.require(ctx, p, "to watch the change")
				}
			}
		}
	}
	if v.Hidden.Has(observe.ReplicaSets) { // nothing else ties a pod to its Deployment
		v.Hidden.Insert(observe.Deployments)
	}
	return v
}

// withoutHelmRelease empties the Secret of a Helm release, which is large, and which no pod reads.
func withoutHelmRelease(object any) (any, error) {
	if secret, isSecret := object.(*corev1.Secret); isSecret && secret.Type == snapshot.HelmRelease {
		secret.Data = nil
	}
	return object, nil
}

// viewLimits returns a note for each thing that a view lacks.
func viewLimits(v observe.View) []string {
	var notes []string
	if v.Factories[metav1.NamespaceAll] == nil {
		namespaces := textfmt.Some(slices.Sorted(maps.Keys(v.Factories)), 5)
		notes = append(notes, fmt.Sprintf("This user may watch only the change's own namespaces (%s), "+
			"so harm elsewhere would go unseen.", namespaces))
	}
	var hidden []string
	for kind := range v.Hidden {
		hidden = append(hidden, kind.Resource)
	}
	if len(hidden) > 0 {
		slices.Sort(hidden)
		notes = append(notes, fmt.Sprintf("This user may not watch %s.", strings.Join(hidden, ", ")))
	}
	return notes
}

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
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
)

type permission = authorizationv1.ResourceAttributes

// access asks the server what the user may do, and each thing once.
type access struct {
	*cluster
	known map[permission]bool
	// lacking has what is needed and not allowed, in words.
	lacking []string
	err     error
}

func (a *access) may(ctx context.Context, p permission) bool {
	// A wider permission answers for many objects at once.
	wide := p
	wide.Name = ""
	for _, asked := range []permission{{Verb: p.Verb, Group: "*", Resource: "*"}, wide, p} {
		if _, ok := a.known[asked]; !ok && a.err == nil {
			var review *authorizationv1.SelfSubjectAccessReview
			review, a.err = a.typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
				&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &asked}}, metav1.CreateOptions{})
			a.known[asked] = a.err == nil && review.Status.Allowed
		}
		if a.known[asked] {
			return true
		}
	}
	return false
}

func (a *access) need(ctx context.Context, p permission, purpose string) {
	what := p.Verb + " " + path.Join(schema.GroupResource{Group: p.Group, Resource: p.Resource}.String(), p.Subresource)
	if p.Namespace != "" {
		what += " in the namespace " + p.Namespace
	}
	if what += ", " + purpose; !a.may(ctx, p) && !slices.Contains(a.lacking, what) {
		a.lacking = append(a.lacking, what)
	}
}

func permissionOn(t plan.Target, verb string) permission {
	p := permission{Verb: verb, Group: t.Group, Resource: t.Resource, Subresource: t.Subresource, Namespace: t.Object.Namespace, Name: t.Object.Name}
	if verb == "create" {
		p.Name = ""
	} else if t.Is(kube.KindNamespace) { // as the server has it
		p.Namespace = t.Object.Name
	}
	return p
}

// needWrites asks about every request of a draft, and about its undo.
func (a *access) needWrites(ctx context.Context, d *draft) {
	for _, s := range d.Steps {
		a.need(ctx, permissionOn(s.Target, s.Verb()), "to make the change")
		a.need(ctx, permissionOn(s.Target, "get"), "to check on the change")
		if back := map[report.Action]string{report.Created: "delete", report.Updated: "patch", report.Deleted: "create"}[s.Action()]; !d.Intent.Undoes &&
			(s.Action() != report.Deleted || !undo.IsReplaced(s.Edit)) {
			a.need(ctx, permissionOn(s.Target, back), "to undo the change")
		}
	}
	for _, dependent := range d.dependents {
		if !d.Intent.Undoes {
			a.need(ctx, permissionOn(dependent.Target, "create"), "to undo the change")
		}
	}
	for _, p := range d.evictions {
		a.need(ctx, p, "to drain")
	}
}

// view returns what the user may watch of the cluster, which must be enough to judge d by.
func (a *access) view(ctx context.Context, d *draft) observe.View {
	mayWatch := func(kind observe.Kind, namespace string) bool {
		return !slices.ContainsFunc([]string{"list", "watch"}, func(verb string) bool {
			return !a.may(ctx, permission{Verb: verb, Group: kind.Group, Resource: kind.Resource, Namespace: namespace})
		})
	}
	needed := sets.New(corev1.Resource("pods"))
	for _, s := range d.Steps {
		if s.Object.Namespace != "" {
			needed.Insert(s.GroupResource())
		}
	}
	if needed.Has(observe.Deployments.GroupResource()) || d.Drain != nil {
		needed.Insert(observe.Deployments.GroupResource(), observe.ReplicaSets.GroupResource())
	}
	namespaces := []string{metav1.NamespaceAll}
	if own := namespacesOf(d.Steps); len(own) > 0 && d.Drain == nil && slices.ContainsFunc(observe.Kinds(), func(kind observe.Kind) bool {
		return needed.Has(kind.GroupResource()) && !mayWatch(kind, metav1.NamespaceAll)
	}) {
		namespaces = own
	}

	v := observe.View{Config: a.config, Clock: a.clock.Now, Hidden: sets.New[observe.Kind](), Factories: map[string]informers.SharedInformerFactory{}}
	for _, namespace := range namespaces {
		v.Factories[namespace] = informers.NewSharedInformerFactoryWithOptions(a.typed, 0, informers.WithNamespace(namespace))
		for _, kind := range observe.Kinds() {
			where := namespace
			if !kind.Namespaced {
				where = metav1.NamespaceAll
			}
			if mayWatch(kind, where) {
				continue
			}
			if v.Hidden.Insert(kind); needed.Has(kind.GroupResource()) {
				for _, verb := range []string{"list", "watch"} {
					a.need(ctx, permission{Verb: verb, Group: kind.Group, Resource: kind.Resource, Namespace: where}, "to watch the change")
				}
			}
		}
	}
	if v.Hidden.Has(observe.ReplicaSets) { // nothing else ties a pod to its Deployment
		v.Hidden.Insert(observe.Deployments)
	}
	return v
}

// unseen says what a view lacks, if anything.
func unseen(v observe.View) (notes []string) {
	if v.Factories[metav1.NamespaceAll] == nil {
		notes = append(notes, fmt.Sprintf("This user may watch only the change's own namespaces (%s), so harm elsewhere would go unseen.", textfmt.Some(slices.Sorted(maps.Keys(v.Factories)), 5)))
	}
	var hidden []string
	for kind := range v.Hidden {
		hidden = append(hidden, kind.Resource)
	}
	if slices.Sort(hidden); len(hidden) > 0 {
		notes = append(notes, fmt.Sprintf("This user may not watch %s.", strings.Join(hidden, ", ")))
	}
	return notes
}

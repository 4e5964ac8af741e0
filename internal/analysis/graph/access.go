package graph

import (
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// Access says who may do what in one state, and through which bindings and roles.
type Access struct {
	rbac.Permissions
	Bindings []rbac.Binding

	state *observe.State
	// naming and byObject have indexes of Bindings.
	naming   map[rbac.Subject][]int
	byObject map[kube.Ref]int
}

// NewAccess indexes the RBAC of a state.
func NewAccess(s *observe.State) *Access {
	a := &Access{
		Permissions: s.RBAC.Permissions(),
		Bindings:    s.RBAC.Bindings(),
		state:       s,
		naming:      map[rbac.Subject][]int{},
		byObject:    map[kube.Ref]int{},
	}
	for i, binding := range a.Bindings {
		a.byObject[binding.Object] = i
		for _, subject := range binding.Subjects {
			a.naming[subject] = append(a.naming[subject], i)
		}
	}
	return a
}

// Binding returns the binding of that name, if there is one.
func (a *Access) Binding(object kube.Ref) (rbac.Binding, bool) {
	i, found := a.byObject[object]
	if !found {
		return rbac.Binding{}, false
	}
	return a.Bindings[i], true
}

// Grant is a binding as it applies to one subject.
type Grant struct {
	rbac.Binding
	// Through is what the binding names: the subject itself, or a group that the subject is in.
	Through rbac.Subject
}

// Grants returns the bindings that apply to a subject, each once. Those that name the subject itself come first.
func (a *Access) Grants(s rbac.Subject) []Grant {
	subjects := s.WithGroups()
	return a.grantsThrough(slices.Concat(kube.Filter(subjects, isParticular), subjects))
}

// grantsThrough returns the bindings that name any of some subjects, each with the first that it names.
func (a *Access) grantsThrough(subjects []rbac.Subject) []Grant {
	var grants []Grant
	seen := map[int]bool{}
	for _, through := range subjects {
		for _, i := range a.naming[through] {
			if !seen[i] {
				seen[i] = true
				grants = append(grants, Grant{Binding: a.Bindings[i], Through: through})
			}
		}
	}
	return grants
}

func isParticular(s rbac.Subject) bool { return !s.IsEveryone() }

// OwnGrants returns the grants of a subject, but for those that all ServiceAccounts have.
func (a *Access) OwnGrants(s rbac.Subject) []Grant {
	return a.grantsThrough(kube.Filter(s.WithGroups(), isParticular))
}

// HasOwnRights reports whether a subject is given anything besides what all ServiceAccounts have.
func (a *Access) HasOwnRights(s rbac.Subject) bool {
	return slices.ContainsFunc(a.OwnGrants(s), func(g Grant) bool {
		rights, _ := a.RightsOf(g.Binding)
		return len(rights) > 0
	})
}

// Role is a Role or a ClusterRole.
type Role struct {
	metav1.Object
	Rules []rbacv1.PolicyRule
}

// Role returns the role of that name, if there is one.
func (a *Access) Role(object kube.Ref) (Role, bool) {
	if object.Is(kube.KindRole) {
		if role := observe.Find(a.state.RBAC.Roles, object.Namespace, object.Name); role != nil {
			return Role{role, role.Rules}, true
		}
	} else if role := observe.Find(a.state.RBAC.ClusterRoles, "", object.Name); role != nil {
		return Role{role, role.Rules}, true
	}
	return Role{}, false
}

// Parts returns the ClusterRoles that are aggregated into a role, directly or through others.
func (a *Access) Parts(role kube.Ref) []kube.Ref {
	found := []kube.Ref{role}
	for i := 0; i < len(found) && role.Is(kube.KindClusterRole); i++ {
		whole := observe.Find(a.state.RBAC.ClusterRoles, "", found[i].Name)
		if whole == nil || whole.AggregationRule == nil {
			continue
		}
		for _, selector := range whole.AggregationRule.ClusterRoleSelectors {
			for _, candidate := range a.state.RBAC.ClusterRoles {
				part := kube.KindClusterRole.Of(candidate)
				if kube.SelectorMatches(&selector, labels.Set(candidate.Labels)) && !slices.Contains(found, part) {
					found = append(found, part)
				}
			}
		}
	}
	return found[1:]
}

// AccessChange compares who may do what in two states. It indexes a state only when that is first needed.
type AccessChange struct {
	Before, After func() *Access
	// Untouched is set if both states have the very same roles and bindings.
	Untouched bool
}

// NewAccessChange compares two states of one observer, which share the objects that have not changed.
func NewAccessChange(before, after *observe.State) AccessChange {
	was, is := before.RBAC, after.RBAC
	return AccessChange{
		Before: sync.OnceValue(func() *Access { return NewAccess(before) }),
		After:  sync.OnceValue(func() *Access { return NewAccess(after) }),
		Untouched: slices.Equal(was.Roles, is.Roles) && slices.Equal(was.RoleBindings, is.RoleBindings) &&
			slices.Equal(was.ClusterRoles, is.ClusterRoles) &&
			slices.Equal(was.ClusterRoleBindings, is.ClusterRoleBindings),
	}
}

// Loss is what a grant gave before a change, and the authorizer denies after it.
type Loss struct {
	Grant
	Rights rbac.Rights
}

// Lost tries what a grant gave before the change, as the subject that now needs it. It returns what is denied.
// Rights in a namespace that is gone, or is going, are of no use and so are not lost.
func (c AccessChange) Lost(g Grant, now rbac.Subject) rbac.Rights {
	if c.stillGives(g, now) || c.losesNamespace(g.Object.Namespace) {
		return nil
	}
	rights, _ := c.Before().RightsOf(g.Binding)
	return c.After().Denied(now, g.Object.Namespace, rights)
}

// Losses returns what is lost by pods that ran as one subject before the change, and run as another after it.
func (c AccessChange) Losses(was, now rbac.Subject) []Loss {
	var losses []Loss
	for _, grant := range c.Before().Grants(was) {
		if rights := c.Lost(grant, now); len(rights) > 0 {
			losses = append(losses, Loss{grant, rights})
		}
	}
	return losses
}

// KeepsSome reports whether any right that was a subject's own is still there after the change, if only in part.
func (c AccessChange) KeepsSome(was, now rbac.Subject) bool {
	return sharesRights(c.Before(), was, c.After(), now) || sharesRights(c.After(), now, c.Before(), was)
}

// sharesRights reports whether other allows otherSubject any of the own rights that one gives to subject.
func sharesRights(one *Access, subject rbac.Subject, other *Access, otherSubject rbac.Subject) bool {
	return slices.ContainsFunc(one.OwnGrants(subject), func(g Grant) bool {
		rights, _ := one.RightsOf(g.Binding)
		return len(other.Denied(otherSubject, g.Object.Namespace, rights)) < len(rights)
	})
}

// stillGives is a quick test for a grant that is as it was, which spares asking the authorizer.
func (c AccessChange) stillGives(g Grant, now rbac.Subject) bool {
	binding, found := c.After().Binding(g.Object)
	if !found || binding.Role != g.Role || !slices.Contains(binding.Subjects, g.Through) {
		return false
	}
	was, _ := c.Before().Role(g.Role)
	is, _ := c.After().Role(g.Role)
	sameRules := was.Object == is.Object || equality.Semantic.DeepEqual(was.Rules, is.Rules)
	return sameRules && slices.Contains(now.WithGroups(), g.Through)
}

func (c AccessChange) losesNamespace(name string) bool {
	if observe.Find(c.Before().state.Namespaces, "", name) == nil {
		return false
	}
	namespace := observe.Find(c.After().state.Namespaces, "", name)
	return namespace == nil || namespace.DeletionTimestamp != nil
}

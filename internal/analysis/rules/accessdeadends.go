package rules

import (
	"fmt"
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// This file finds the bindings that lead nowhere: to a role that does not exist, or to an account that does not.

// deadEnds finds such bindings in the last state. What may only be unread is not taken to be missing.
type deadEnds struct {
	e      *evidence.Case
	access func() *graph.Access
	// absentAccounts has the bindings that name an account which does not exist, by that account's name.
	absentAccounts func() map[string][]graph.Grant
}

func newDeadEnds(e *evidence.Case, access func() *graph.Access) deadEnds {
	return deadEnds{e: e, access: access, absentAccounts: sync.OnceValue(func() map[string][]graph.Grant {
		byName := map[string][]graph.Grant{}
		for _, binding := range access().Bindings {
			for _, subject := range binding.Subjects {
				if account, ok := subject.Account(); ok && !rbac.IsDefault(binding.Source) && isAbsent(e, account) {
					byName[account.Name] = append(byName[account.Name], graph.Grant{Binding: binding, Through: subject})
				}
			}
		}
		return byName
	})}
}

func isAbsent(e *evidence.Case, account rbac.Account) bool {
	_, unread := e.Gaps.ForUnreadKind(kube.KindServiceAccount, account.Namespace)
	return !unread && observe.Find(e.After.ServiceAccounts, account.Namespace, account.Name) == nil
}

// missingRoles returns a user's own grants whose role does not exist.
// Charts bind the roles of a platform on purpose, whether or not the cluster is of that platform.
func (d deadEnds) missingRoles(u accountUser) []graph.Grant {
	return kube.Filter(d.access().OwnGrants(u.Account.Subject()), func(g graph.Grant) bool {
		_, exists := d.access().Role(g.Role)
		mayBeUnread := d.e.Gaps.MayHide(g.Role.GroupKind(), g.Role.Namespace)
		return !exists && !mayBeUnread && !products.IsPlatformRole(g.Role.Name)
	})
}

// misaddressed returns the bindings that name a user's account in another namespace, where there is no such account,
// each with the rights that the user is denied for that.
func (d deadEnds) misaddressed(u accountUser) []graph.Loss {
	var losses []graph.Loss
	for _, grant := range d.absentAccounts()[u.Account.Name] {
		isElsewhere := grant.Object.Namespace != u.Account.Namespace
		if grant.Through == u.Account.Subject() || u.Account.IsDefault() && isElsewhere {
			continue // every namespace has a default account, so that name points at none
		}
		rights, _ := d.access().RightsOf(grant.Binding)
		denied := d.access().Denied(u.Account.Subject(), grant.Object.Namespace, rights)
		if named, _ := grant.Through.Account(); named.Namespace == grant.Object.Namespace {
			// The whole binding may be in the wrong namespace, and the right one may have its like.
			denied = d.access().Denied(u.Account.Subject(), u.Account.Namespace, denied)
		}
		if len(denied) > 0 {
			losses = append(losses, graph.Loss{Grant: grant, Rights: denied})
		}
	}
	return losses
}

func missingRoleFinding(u accountUser, grant graph.Grant) Finding {
	const advice = "Create or keep %s, or correct the roleRef of %s."
	why := cause.Cause{
		Chain:   cause.Chain(u.Object, u.Account.Ref(), grant.Object, grant.Role),
		Message: "it does not exist",
		Missing: grant.Role,
		Remedy:  cause.Advise(fmt.Sprintf(advice, grant.Role, grant.Object)),
	}
	const summary = "A binding of its account leads to no role, so the API refuses what that was meant to allow."
	return accessFinding(u.Object, grant.Role, summary, why)
}

func misaddressedFinding(e *evidence.Case, u accountUser, loss graph.Loss) Finding {
	const advice = "Set the namespace of that subject in %s to %s."
	why := cause.Cause{
		Chain:   cause.Chain(u.Object, u.Account.Ref(), loss.Object),
		Message: fmt.Sprintf("it gives %s to %s, which does not exist", loss.Role, loss.Through),
		Remedy:  cause.Advise(fmt.Sprintf(advice, loss.Object, u.Account.Namespace)),
	}
	named, _ := loss.Through.Account()
	why.Remedy = why.Remedy.By(
		measure.MoveSubject{Binding: loss.Object, Account: named.Ref(), Namespace: u.Account.Namespace})
	summary := "A binding names its account in the wrong namespace, so it may not " + rightsIn(loss) + "."
	f := accessFinding(u.Object, loss.Object, summary, why)
	return f.unknownBecause(e, mayBeGivenUnseen(e, loss.Object.Namespace))
}

// newDeadEnds returns the bindings of a user that lead nowhere because of the change. losses has what the user lost.
func (c accessCheck) newDeadEnds(u accountUser, losses []graph.Loss) []Finding {
	var findings []Finding
	for _, grant := range c.deadEnds.missingRoles(u) {
		if f, found := c.newMissingRole(u, grant, losses); found {
			findings = append(findings, f)
		}
	}
	for _, loss := range c.deadEnds.misaddressed(u) {
		named, _ := loss.Through.Account()
		old, existed := c.access.Before().Binding(loss.Object)
		isNew := !existed || !slices.Contains(old.Subjects, loss.Through)
		accountMoved := u.old == nil && observe.Find(c.Before.ServiceAccounts, named.Namespace, named.Name) != nil
		if !isNew && !accountMoved {
			continue
		}
		f := misaddressedFinding(c.Case, u, loss)
		// A workload that keeps the rights that it had may only share a name with the one that is meant.
		keepsItsRights := u.old != nil && u.old.Account == u.Account && len(losses) == 0 &&
			!c.Change.Wrote(u.Object) && c.access.After().HasOwnRights(u.Account.Subject())
		// A new workload may be installed for its own namespace alone, from manifests that also serve another.
		isForItsNamespace := u.old == nil && !accountMoved &&
			observe.Find(c.After.Namespaces, "", named.Namespace) == nil && c.mayDoWork(u.Account)
		if keepsItsRights || isForItsNamespace {
			f.Warning, f.Preventable = true, nil
		}
		findings = append(findings, f)
	}
	return findings
}

// leaderElection has the resources that controllers use to elect a leader.
var leaderElection = []string{"leases", "configmaps", "configmaps/status", "events"}

// mayDoWork reports whether an account has rights of its own for more than to elect a leader.
func (c accessCheck) mayDoWork(account rbac.Account) bool {
	access := c.access.After()
	return slices.ContainsFunc(access.OwnGrants(account.Subject()), func(grant graph.Grant) bool {
		rights, _ := access.RightsOf(grant.Binding)
		return slices.ContainsFunc(rights, func(right rbacv1.PolicyRule) bool {
			return len(right.Resources) > 0 && !slices.Contains(leaderElection, right.Resources[0])
		})
	})
}

func (c accessCheck) newMissingRole(u accountUser, grant graph.Grant, losses []graph.Loss) (Finding, bool) {
	f := missingRoleFinding(u, grant)
	wasBound := slices.ContainsFunc(c.access.Before().Grants(u.Account.Subject()), func(old graph.Grant) bool {
		return old.Object == grant.Object && old.Role == grant.Role
	})
	_, roleExisted := c.access.Before().Role(grant.Role)
	keepsAccount := u.old != nil && u.old.Account == u.Account
	switch {
	case wasBound && roleExisted && keepsAccount:
		i := slices.IndexFunc(losses, func(loss graph.Loss) bool { return loss.Object == grant.Object })
		if i < 0 {
			return Finding{}, false // other bindings give all that the role did
		}
		f.Summary = "Its role is deleted, so it may no longer " + rightsIn(losses[i]) + "."
		f.Cause.Related = tookAlong(c.Case, grant.Role)
		return c.withDoubts(f, grant), true
	case wasBound && !roleExisted: // the binding led nowhere before the change
		f.Warning = u.Account.IsDefault() || c.access.After().HasOwnRights(u.Account.Subject())
		return f.preventable(), !keepsAccount
	}
	return f.preventable(), true
}

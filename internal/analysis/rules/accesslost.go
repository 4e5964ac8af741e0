package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "accesslost",
		Serves:   anyChange,
		Codes:    []report.Code{report.AccessLost},
		Findings: lostAccess,
	})
}

// whatIsUsed is why narrowed rights are neither safe nor unsafe.
const whatIsUsed = "The API does not say which rights a program uses. " +
	"The account's requests in the audit log would settle it."

// lostAccess finds the workloads that use the API, and that a change keeps from doing what they could or were meant to.
func lostAccess(e *evidence.Case) []Finding {
	access := graph.NewAccessChange(e.Before, e.After)
	if access.Untouched && graph.SameAccountUsers(e.Before, e.After) {
		return nil
	}
	check := accessCheck{Case: e, access: access, users: accountUsers(e), deadEnds: newDeadEnds(e, access.After)}
	var findings []Finding
	for _, u := range check.users {
		if !access.Untouched || !u.hasSameAccount() || u.old.MountsToken() != u.MountsToken() {
			findings = append(findings, check.findingsOf(u)...)
		}
	}
	return oneForEachRoot(e, findings)
}

type accessCheck struct {
	*evidence.Case
	access   graph.AccessChange
	users    []accountUser
	deadEnds deadEnds
}

// findingsOf returns a user's warnings, and the one trouble that explains the rest.
func (c accessCheck) findingsOf(u accountUser) []Finding {
	if u.old != nil && u.old.MountsToken() && !u.MountsToken() {
		return warnIfUndone(c.Case, c.unmountedToken(u)...)
	}
	if !u.MountsToken() && (u.old == nil || !u.HoldsToken()) {
		return nil
	}
	var losses []graph.Loss
	if u.old != nil && (u.old.MountsToken() || u.old.HoldsToken()) {
		losses = c.access.Losses(u.old.Account.Subject(), u.Account.Subject())
	}
	findings := c.newDeadEnds(u, losses)
	switch {
	case slices.ContainsFunc(findings, func(f Finding) bool { return !f.Warning }):
		return findings
	case c.voidsTokens(u):
		return append(findings, c.voidTokens(u))
	case len(losses) > 0:
		return append(findings, warnIfUndone(c.Case, c.lostRights(u, losses)...)...)
	}
	return append(findings, warnIfUndone(c.Case, c.lostUnreadRoles(u)...)...)
}

// lostRights is an error if a user keeps none of its own rights. Narrowed rights are taken to suit a new image.
func (c accessCheck) lostRights(u accountUser, losses []graph.Loss) []Finding {
	was, now := u.old.Account.Subject(), u.Account.Subject()
	loss := losses[0]
	narrowed := loss.Through.IsEveryone() || c.access.KeepsSome(was, now)
	if u.hasNewImage() && (narrowed || c.access.After().HasOwnRights(now)) {
		return nil
	}
	why, root := lossCause(c.Case, c.access, loss)
	if was != now && loss.Through == was {
		why, root = switchCause(u, loss), u.Object
	}
	share := "all"
	if narrowed {
		share = "some"
	}
	summary := fmt.Sprintf("It loses %s of its rights, and may no longer %s.", share, rightsIn(loss))
	f := accessFinding(u.Object, root, summary, why.From(u.Object, u.Account.Ref()))
	for _, other := range losses[1:] {
		otherCause, _ := lossCause(c.Case, c.access, other)
		f.Cause.Related = append(f.Cause.Related, otherCause.Objects()...)
		const format = "It also loses what %s gave: %s"
		f.Evidence = append(f.Evidence, fmt.Sprintf(format, other.Object, rightsIn(other)))
	}
	isRefused := slices.ContainsFunc(forbiddenTo(c.Case, u.Object), stopsWork)
	if !isRefused && (narrowed || root == u.Object && c.sharedDefaultAccount(u)) {
		f = f.unknownBecause(c.Case, whatIsUsed+c.adviceToTry(u))
	}
	return []Finding{c.withDoubts(f, loss.Grant)}
}

// adviceToTry returns a sentence, with a space before it, if a user is an operator whose program has not been run.
func (c accessCheck) adviceToTry(u accountUser) string {
	isOperator := operators.HasOperatorRights(c.Before.RBAC.Permissions(), u.Object, u.Spec)
	if c.Purpose != evidence.Rehearsal || !isOperator || NewRealOperators(c.Case).hasRun(u.Object) {
		return ""
	}
	return fmt.Sprintf(" With %s, the twin shows whether its own program is refused.", operators.Flag(u.Object))
}

// withDoubts makes the loss of a grant unknown if unread RBAC or an operator may make up for it.
func (c accessCheck) withDoubts(f Finding, lost graph.Grant) Finding {
	f = f.unknownBecause(c.Case, mayBeGivenUnseen(c.Case, lost.Object.Namespace))
	if f.Root.Object == lost.Object {
		return f.unknownBecause(c.Case, mayBeRestored(c.Case, lost.Source))
	}
	role, _ := c.access.Before().Role(f.Root.Object)
	if f.Root.Object == lost.Role {
		return f.unknownBecause(c.Case, mayBeRestored(c.Case, role.Object))
	}
	return f
}

func switchCause(u accountUser, loss graph.Loss) cause.Cause {
	const advice = "Add %s to the subjects of %s, or keep serviceAccountName as it was."
	return cause.Cause{
		Message: fmt.Sprintf("the pods now run as it, and %s gave %s only to %s",
			loss.Object, loss.Role, u.old.Account.Ref()),
		Related: []kube.Ref{loss.Object, loss.Role},
		Remedy:  cause.Advise(fmt.Sprintf(advice, u.Account.Ref(), loss.Object)),
	}
}

// sharedDefaultAccount reports whether a user ran as a namespace's default account, and others still do.
// That account's rights may then be meant only for those.
func (c accessCheck) sharedDefaultAccount(u accountUser) bool {
	return u.old.Account.IsDefault() && slices.ContainsFunc(c.users, func(other accountUser) bool {
		return other.Object != u.Object && other.Account == u.old.Account && other.MountsToken()
	})
}

// lostUnreadRoles is unknown if a user loses a binding whose role was not read, and no other binding gives that role.
func (c accessCheck) lostUnreadRoles(u accountUser) []Finding {
	if u.old == nil || u.hasNewImage() {
		return nil
	}
	remaining := c.access.After().Grants(u.Account.Subject())
	for _, grant := range c.access.Before().OwnGrants(u.old.Account.Subject()) {
		gap, unread := c.Gaps.ForKind(grant.Role.GroupKind(), grant.Role.Namespace)
		_, seen := c.access.Before().Role(grant.Role)
		givesTheSame := func(other graph.Grant) bool {
			reachesAsFar := other.Object.Namespace == "" || other.Object.Namespace == grant.Object.Namespace
			return other.Role == grant.Role && reachesAsFar
		}
		if !unread || seen || slices.ContainsFunc(remaining, givesTheSame) {
			continue
		}
		why := cause.Cause{
			Chain:   cause.Chain(u.Object, u.Account.Ref(), grant.Object),
			Message: fmt.Sprintf("it no longer gives %s to these pods", grant.Role),
			Remedy:  cause.Advise(fmt.Sprintf("Bind %s to %s.", grant.Role, u.Account.Ref())),
		}
		f := accessFinding(u.Object, grant.Object, fmt.Sprintf("It loses %s.", grant.Role), why)
		return []Finding{f.unknownBecause(c.Case, "What that role allows is not known. "+gap.String())}
	}
	return nil
}

// firstOwnRights returns the first binding that gave rights to a user's account by name, with those rights.
func (c accessCheck) firstOwnRights(u accountUser) (graph.Loss, bool) {
	account := u.old.Account.Subject()
	for _, grant := range c.access.Before().OwnGrants(account) {
		if rights, _ := c.access.Before().RightsOf(grant.Binding); len(rights) > 0 && grant.Through == account {
			return graph.Loss{Grant: grant, Rights: rights}, true
		}
	}
	return graph.Loss{}, false
}

// unmountedToken is an error if a user's account was given rights, and its pods no longer get a token to use them with.
// Taking the rights away as well shows that this is meant, which only a new image bears out.
func (c accessCheck) unmountedToken(u accountUser) []Finding {
	loss, hadRights := c.firstOwnRights(u)
	if !hadRights {
		return nil
	}
	givesUpRights := !c.access.After().HasOwnRights(u.Account.Subject())
	if givesUpRights && u.hasNewImage() {
		return nil
	}
	root := u.Object
	if u.Spec.AutomountServiceAccountToken == nil {
		root = u.Account.Ref()
	}
	const format = "automountServiceAccountToken is false and no volume has a token, so the pods cannot use %s, " +
		"which %s gave to %s"
	why := cause.Cause{
		Chain:   cause.Chain(u.Object, root),
		Message: fmt.Sprintf(format, loss.Role, loss.Object, u.old.Account.Ref()),
		Remedy:  cause.Advise("Set automountServiceAccountToken: true in the pod template."),
	}
	summary := "Its new pods get no token for the API, and may not " + rightsIn(loss) + "."
	f := accessFinding(u.Object, root, summary, why)
	if givesUpRights || c.sharedDefaultAccount(u) {
		f = f.unknownBecause(c.Case, whatIsUsed)
	}
	return []Finding{f}
}

// voidsTokens reports whether pods that were given rights go on with tokens of an account that has been deleted.
// A token names its account by UID: see Validate in k8s.io/kubernetes/pkg/serviceaccount/claims.go.
func (c accessCheck) voidsTokens(u accountUser) bool {
	if u.old == nil || u.old.Account != u.Account || u.old.ServiceAccount == nil {
		return false
	}
	if u.ServiceAccount != nil {
		w := c.After.Workload(u.Object)
		isReplacingPods := w != nil && w.Held == "" && w.NewTemplateSince(c.Before.Workload(u.Object))
		if u.ServiceAccount.UID == u.old.ServiceAccount.UID || isReplacingPods {
			return false
		}
	}
	_, hadRights := c.firstOwnRights(u)
	return hadRights && slices.ContainsFunc(u.Pods, func(pod *corev1.Pod) bool {
		old := observe.Find(c.Before.Pods, pod.Namespace, pod.Name)
		return old != nil && old.UID == pod.UID
	})
}

func (c accessCheck) voidTokens(u accountUser) Finding {
	loss, _ := c.firstOwnRights(u)
	account := u.Account.Ref()
	why := cause.Cause{
		Chain:   cause.Chain(u.Object, account),
		Message: "it is deleted, which voids the tokens of the running pods",
		Related: tookAlong(c.Case, account),
		Remedy:  cause.Advise(fmt.Sprintf("Keep %s.", account)),
	}
	if u.ServiceAccount != nil {
		why.Message = "it is deleted and created again, which voids the tokens of the running pods"
		why.Remedy = cause.Advise("Update the account in place, or restart the pods in the same change. " +
			"A kubelet renews a token only when most of its lifetime has passed.")
	}
	summary := "The API no longer accepts its pods' tokens, so they may not " + rightsIn(loss) + "."
	f := accessFinding(u.Object, account, summary, why)
	f.Evidence = []string{fmt.Sprintf("%s gave these rights through %s", loss.Object, loss.Role)}
	return f
}

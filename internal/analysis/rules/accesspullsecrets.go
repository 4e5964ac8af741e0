package rules

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/kube/pullsecret"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "accesspullsecrets",
		Serves:   []evidence.Purpose{evidence.Rehearsal, evidence.Ship, evidence.Why},
		Codes:    []report.Code{report.AccessLost},
		Findings: lostPullSecrets,
	})
}

// lostPullSecrets finds the workloads whose next pod has no login for an image's registry, though it had one or names
// one. An image that a node already has is no way round: the kubelet's KubeletEnsureSecretPulledImages checks that too.
func lostPullSecrets(e *evidence.Case) []Finding {
	if e.Before != nil && graph.SameAccountUsers(e.Before, e.After) {
		return nil
	}
	check := newPullCheck(e)
	var findings []Finding
	for _, u := range accountUsers(e) {
		now := u.PullSecrets()
		var old []graph.PullSecret
		if u.old != nil {
			old = u.old.PullSecrets()
		}
		// A bare pod has its images, and no next pod.
		if slices.Equal(old, now) || u.Object.Is(kube.KindPod) && (u.old != nil || e.Before == nil) {
			continue
		}
		markUnreadSecrets(e, old, now)
		for _, image := range u.Images() {
			findings = append(findings, check.findingsOf(pull{u, image, old, now})...)
		}
	}
	return oneForEachRoot(e, warnIfUndone(e, findings...))
}

// markUnreadSecrets marks the pull secrets that may exist unseen. A dump that has no Secrets is taken to come from a
// cluster that has none, but for those that its workloads name.
func markUnreadSecrets(e *evidence.Case, old, now []graph.PullSecret) {
	for i, secret := range old {
		old[i].MayExist = secret.Secret == nil && e.Gaps.MayHide(kube.KindSecret, secret.Object.Namespace)
	}
	for i, secret := range now {
		gap, hidden := e.Gaps.ForKind(kube.KindSecret, secret.Object.Namespace)
		wasNamed := e.Before == nil || slices.ContainsFunc(old, func(was graph.PullSecret) bool {
			return was.Object == secret.Object
		})
		mayBeUnread := hidden && (wasNamed || gap.Cause != snapshot.NoneInDump)
		now[i].MayExist = secret.Secret == nil && mayBeUnread && !e.Change.Wrote(secret.Object)
	}
}

type pullCheck struct {
	*evidence.Case
	pulledAnonymously func() map[string][]kube.Ref
}

func newPullCheck(e *evidence.Case) pullCheck {
	return pullCheck{Case: e, pulledAnonymously: sync.OnceValue(func() map[string][]kube.Ref {
		return anonymousPulls(cmp.Or(e.Before, e.After))
	})}
}

// pull is one image of a workload, with the workload's pull secrets before and after the change.
type pull struct {
	accountUser
	image               string
	oldSecrets, secrets []graph.PullSecret
}

// anonymousPulls returns, by repository, the workloads that run its images and name no pull secret.
func anonymousPulls(s *observe.State) map[string][]kube.Ref {
	pulls := map[string][]kube.Ref{}
	add := func(puller kube.Ref, pod *corev1.Pod) {
		for _, container := range pod.Spec.Containers {
			repository := kube.RepositoryOf(container.Image)
			pulls[repository] = append(pulls[repository], puller)
		}
	}
	for _, u := range graph.AccountUsers(s) {
		for _, pod := range u.Pods {
			if kube.IsServing(pod) && len(pod.Spec.ImagePullSecrets) == 0 && len(u.PullSecrets()) == 0 {
				add(u.Object, pod)
				break
			}
		}
	}
	for _, pod := range s.PodsLeftOut() {
		if pod.Status.Phase == corev1.PodRunning && len(pod.Spec.ImagePullSecrets) == 0 {
			add(kube.KindPod.Of(pod), pod)
		}
	}
	return pulls
}

// needsNoSecret reports whether an image is known to be public, or another workload gets it with no pull secret.
func (c pullCheck) needsNoSecret(p pull) bool {
	repository := kube.RepositoryOf(p.image)
	isOther := func(puller kube.Ref) bool { return puller != p.Object }
	return products.RegistryOf(repository).Access == products.Public ||
		slices.Contains(c.Twin.PublicImages, p.image) ||
		slices.ContainsFunc(c.pulledAnonymously()[repository], isOther)
}

func (c pullCheck) findingsOf(p pull) []Finding {
	remaining := pullsecret.NoLogin
	for _, secret := range p.secrets {
		remaining = max(remaining, secret.LoginFor(p.image))
	}
	if remaining == pullsecret.HasLogin {
		return nil
	}
	f, found := c.lostLogin(p)
	if !found {
		f, found = c.missingSecret(p, remaining)
	}
	if !found || c.needsNoSecret(p) {
		return nil
	}
	if remaining == pullsecret.MayHaveLogin {
		f = f.unknownBecause(c.Case, "Another of its pull secrets remains, and its values were not read. "+
			"It is safe if that has a login for this registry.")
	}
	switch registry := products.RegistryOf(kube.RepositoryOf(p.image)); registry.Access {
	case products.Mixed:
		f = f.unknownBecause(c.Case, registry.Product+" also has public images. It is safe if this is one.")
	case products.ByNode:
		f = f.unknownBecause(c.Case, "It is safe if the nodes have their own login for "+registry.Product+".")
	}
	return []Finding{f}
}

// lostLogin looks for a pull secret that could serve an image's registry before the change, and no longer does.
func (c pullCheck) lostLogin(p pull) (Finding, bool) {
	if p.old == nil || p.isReplaced() || !slices.ContainsFunc(p.old.Images(), p.sharesRegistry) {
		return Finding{}, false
	}
	for _, old := range p.oldSecrets {
		had := old.LoginFor(p.image)
		i := slices.IndexFunc(p.secrets, func(now graph.PullSecret) bool { return now.Object == old.Object })
		switch {
		case had == pullsecret.NoLogin:
		case i < 0:
			return c.droppedSecret(p, old)
		case p.secrets[i].Secret == nil && old.Secret != nil:
			f := pullFinding(p, old, "it is deleted", fmt.Sprintf("Keep %s.", old.Object))
			f.Cause.Related = tookAlong(c.Case, old.Object)
			return f.unknownBecause(c.Case, mayBeRestored(c.Case, old.Secret)), true
		case p.secrets[i].LoginFor(p.image) == pullsecret.NoLogin && (had == pullsecret.HasLogin || p.hasOneRegistry()):
			advice := fmt.Sprintf("Give %s the type kubernetes.io/dockerconfigjson and a login for it.", old.Object)
			return pullFinding(p, old, "it no longer has a login for "+kube.RegistryHost(p.image), advice), true
		}
	}
	return Finding{}, false
}

// droppedSecret is for a secret that is no longer named. If a missing one is named in its place, that is the cause.
func (c pullCheck) droppedSecret(p pull, old graph.PullSecret) (Finding, bool) {
	if i := slices.IndexFunc(p.secrets, p.isNewAndMissing); i >= 0 {
		return c.absentSecret(p, p.secrets[i]), true
	}
	root := p.Object
	if old.NamedBy == p.Account.Ref() && len(p.Spec.ImagePullSecrets) == 0 {
		root = old.NamedBy
		if p.ServiceAccount == nil { // the loss of the account itself is what stops the next pod
			return Finding{}, false
		}
	}
	why := cause.Cause{
		Chain:   cause.Chain(p.Object, root),
		Message: fmt.Sprintf("its imagePullSecrets no longer have %s", old.Object),
		Remedy:  cause.Advise(fmt.Sprintf("Name %s in the imagePullSecrets of %s.", old.Object.Name, root)),
	}
	return accessFinding(p.Object, root, p.summary(), why), true
}

// missingSecret looks for a pull secret that is newly named, and does not exist.
func (c pullCheck) missingSecret(p pull, remaining pullsecret.Login) (Finding, bool) {
	i := slices.IndexFunc(p.secrets, p.isNewAndMissing)
	if i < 0 || c.Before == nil && remaining != pullsecret.NoLogin {
		return Finding{}, false
	}
	f := c.absentSecret(p, p.secrets[i])
	switch {
	case c.Before == nil:
	case p.old == nil, slices.Contains(p.old.Images(), p.image): // it is new, or has pulled this image without it
		f.Warning = true
	case slices.ContainsFunc(p.old.Images(), p.sharesRegistry):
		const reason = "It has pulled from this registry without that Secret. It is safe if it still may."
		f = f.unknownBecause(c.Case, reason)
	}
	return f, true
}

func (c pullCheck) absentSecret(p pull, secret graph.PullSecret) Finding {
	advice := fmt.Sprintf("Create %s, or correct its name in imagePullSecrets.", secret.Object)
	f := pullFinding(p, secret, "it does not exist", advice)
	f.Cause.Missing = secret.Object
	// In a real cluster an operator may be about to create it, and a new pod that cannot pull shows by itself.
	f.Warning = c.Purpose == evidence.Ship
	return f.preventable()
}

func pullFinding(p pull, secret graph.PullSecret, message, advice string) Finding {
	chain := cause.Chain(p.Object, cmp.Or(secret.NamedBy, p.Object), secret.Object)
	why := cause.Cause{Chain: chain, Message: message, Remedy: cause.Advise(advice)}
	return accessFinding(p.Object, secret.Object, p.summary(), why)
}

func (p pull) summary() string {
	return "Its next pod has no login with which to pull " + p.image + "."
}

func (p pull) isNew(secret graph.PullSecret) bool {
	return !slices.ContainsFunc(p.oldSecrets, func(old graph.PullSecret) bool {
		return old.Object == secret.Object && (old.Secret != nil || secret.Secret == nil)
	})
}

func (p pull) isNewAndMissing(secret graph.PullSecret) bool {
	return secret.Secret == nil && !secret.MayExist && p.isNew(secret)
}

// isReplaced reports whether the change brings another pull secret that may serve the image.
func (p pull) isReplaced() bool {
	return slices.ContainsFunc(p.secrets, func(secret graph.PullSecret) bool {
		return p.isNew(secret) && secret.LoginFor(p.image) != pullsecret.NoLogin
	})
}

func (p pull) sharesRegistry(image string) bool {
	return kube.RegistryHost(image) == kube.RegistryHost(p.image)
}

// hasOneRegistry reports whether a single pull secret could have been for no other registry than that of the image.
func (p pull) hasOneRegistry() bool {
	isElsewhere := func(image string) bool { return !p.sharesRegistry(image) }
	return len(p.oldSecrets) == 1 && !slices.ContainsFunc(p.old.Images(), isElsewhere)
}

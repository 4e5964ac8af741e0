package analysis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
)

// This file has the checks of unknown.go for what a kubelet or its runtime refuses.

// ownLoginOfNodes checks for a pull that is denied by a registry for which no pod of the source has a pull secret.
// Nothing then shows whether the nodes have a login of their own.
func ownLoginOfNodes(c *evidence.Case, failure cause.Cause) string {
	isPublic := products.RegistryOf(kube.RepositoryOf(failure.Image)).Access == products.Public
	if !upstream.PullDenied.In(failure.Message) || isPublic {
		return ""
	}
	host := kube.RegistryHost(failure.Image)
	pullsWithSecret := func(pod *corev1.Pod) bool {
		isFromHost := func(container corev1.Container) bool { return kube.RegistryHost(container.Image) == host }
		return len(pod.Spec.ImagePullSecrets) > 0 && slices.ContainsFunc(pod.Spec.Containers, isFromHost)
	}
	if slices.ContainsFunc(c.Before.AllPods(), pullsWithSecret) {
		return ""
	}
	return fmt.Sprintf("Its pods have no pull secret for %s, which its registry refuses to those with no login. "+
		"It is safe if the nodes have their own: a rule for the image in --assume says so.", failure.Image)
}

// runtimeConfig matches the host paths through which a pod could configure a container runtime.
var runtimeConfig = regexp.MustCompile(`^/(etc/?)?$|/etc/(containerd|crio)\b`)

// runtimeInstaller checks for a missing runtime handler that a DaemonSet of the same change may add to the nodes.
func runtimeInstaller(c *evidence.Case, failure cause.Cause) string {
	if !upstream.NoRuntimeHandler.In(failure.Message) {
		return ""
	}
	reachesConfig := func(v corev1.Volume) bool {
		return v.HostPath != nil && runtimeConfig.MatchString(v.HostPath.Path)
	}
	for _, w := range c.After.Workloads {
		isNewAgent := w.Object.Is(kube.KindDaemonSet) && w.Ready > 0 && w.NewTemplateSince(c.Before.Workload(w.Object))
		if isNewAgent && slices.ContainsFunc(w.Spec().Volumes, reachesConfig) {
			return fmt.Sprintf("Its pods need a runtime handler that %s may add to the nodes, but its program does "+
				"not run in the twin. runtimeHandlers in --assume would settle that.", w.Object)
		}
	}
	return ""
}

// unseenSigner checks for a pod certificate whose signer may run unseen.
func unseenSigner(c *evidence.Case, failure cause.Cause) string {
	if !upstream.CertificateNotIssued.In(failure.Message) {
		return ""
	}
	for _, signer := range failure.Signers() {
		if c.Before.RBAC.Permissions().Among(c.Before.Pods).SignsPodCertificates(signer) {
			continue // its signer was in sight, and the change has stopped it
		}
		if gap, unread := c.Gaps.ForUnreadKind(kube.KindClusterRoleBinding, ""); unread {
			return fmt.Sprintf("Its pods wait for the signer %s, which may well run. %s", signer, gap)
		}
		// The name of a signer's bundle begins with the name of the signer.
		isItsBundle := func(item observe.Item) bool {
			prefix := strings.ReplaceAll(signer, "/", ":") + ":"
			return item.Ref.Is(kube.KindClusterTrustBundle) && strings.HasPrefix(item.Ref.Name, prefix)
		}
		if slices.ContainsFunc(c.ItemsBefore, isItsBundle) {
			return fmt.Sprintf("Its pods wait for the signer %s. No pod may sign for that, "+
				"but it has a ClusterTrustBundle, so it may run outside the cluster.", signer)
		}
	}
	return ""
}

// unreadTrustBundles checks for a projection that selects no bundle, when bundles could not be read.
func unreadTrustBundles(c *evidence.Case, failure cause.Cause) string {
	gap, unread := c.Gaps.ForUnreadKind(kube.KindClusterTrustBundle, "")
	if !unread || !upstream.NoMatchingTrustBundle.In(failure.Message) {
		return ""
	}
	return "It waits for a ClusterTrustBundle that may well be there. " + gap.String()
}

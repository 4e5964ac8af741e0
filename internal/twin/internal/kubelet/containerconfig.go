package kubelet

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/util/format"
	"k8s.io/kubernetes/pkg/securitycontext"
	"k8s.io/utils/ptr"
)

// checkConfig returns the error that a kubelet reports for a container as CreateContainerConfigError, if there is one.
func (w *worker) checkConfig(c *container) error {
	if _, err := w.environment(c); err != nil {
		return err
	}
	if problem := w.verifyRunAsNonRoot(c); problem != "" {
		return fmt.Errorf("%s (pod: %q, container: %s)", problem, format.Pod(w.pod), c.spec.Name)
	}
	return nil
}

// configMap returns a ConfigMap of the pod's namespace. In place of a missing one it returns an empty one, together
// with an error unless the ConfigMap is optional.
func (w *worker) configMap(name string, optional *bool) (*corev1.ConfigMap, error) {
	return orEmpty(w.kubelet.fleet.configMaps.ConfigMaps(w.pod.Namespace).Get, name, optional)
}

// secret does for a Secret what configMap does for a ConfigMap.
func (w *worker) secret(name string, optional *bool) (*corev1.Secret, error) {
	return orEmpty(w.kubelet.fleet.secrets.Secrets(w.pod.Namespace).Get, name, optional)
}

func orEmpty[T any](get func(string) (*T, error), name string, optional *bool) (*T, error) {
	found, err := get(name)
	switch {
	case err == nil:
		return found, nil
	case required(optional):
		return new(T), err
	}
	return new(T), nil
}

func required(optional *bool) bool { return !ptr.Deref(optional, false) }

// verifyRunAsNonRoot says how a container breaks runAsNonRoot, or returns "" if it does not.
// It mirrors the function of that name in k8s.io/kubernetes/pkg/kubelet/kuberuntime/security_context_others.go.
func (w *worker) verifyRunAsNonRoot(c *container) string {
	security := securitycontext.DetermineEffectiveSecurityContext(w.pod, c.spec)
	if !ptr.Deref(security.RunAsNonRoot, false) {
		return ""
	}
	if security.RunAsUser != nil {
		if *security.RunAsUser == 0 {
			return "container's runAsUser breaks non-root policy"
		}
		return ""
	}
	fleet := w.kubelet.fleet
	image := fleet.Behaviour.Image(c.spec.Image, w.kubelet.imageStore.platform)
	user, _, _ := strings.Cut(image.User, ":")
	uid, err := strconv.Atoi(user)
	switch {
	case user == "":
		fleet.Assumed.Note("These images name a numeric user other than root, as runAsNonRoot requires", c.spec.Image)
	case err != nil:
		return fmt.Sprintf(
			"container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root", user)
	case uid == 0:
		return "container has runAsNonRoot and image will run as root"
	}
	return ""
}

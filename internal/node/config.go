package node

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/util/format"
	"k8s.io/kubernetes/pkg/securitycontext"
	"k8s.io/utils/ptr"
)

// checkConfig returns the kubelet's CreateContainerConfigError for c, if any.
func (w *worker) checkConfig(c *container) error {
	for _, from := range c.spec.EnvFrom {
		if err := w.checkEnvFrom(from); err != nil {
			return err
		}
	}
	for _, env := range c.spec.Env {
		if env.ValueFrom == nil {
			continue
		}
		if err := w.checkEnvVar(env.ValueFrom); err != nil {
			return err
		}
	}
	if problem := w.rootProblem(c); problem != "" {
		return fmt.Errorf("%s (pod: %q, container: %s)", problem, format.Pod(w.pod), c.spec.Name)
	}
	return nil
}

func (w *worker) configMap(name string) (*corev1.ConfigMap, error) {
	return w.kubelet.fleet.configMaps.ConfigMaps(w.pod.Namespace).Get(name)
}

func (w *worker) secret(name string) (*corev1.Secret, error) {
	return w.kubelet.fleet.secrets.Secrets(w.pod.Namespace).Get(name)
}

func required(optional *bool) bool { return !ptr.Deref(optional, false) }

func (w *worker) checkEnvFrom(from corev1.EnvFromSource) (err error) {
	if ref := from.ConfigMapRef; ref != nil && required(ref.Optional) {
		_, err = w.configMap(ref.Name)
	}
	if ref := from.SecretRef; ref != nil && required(ref.Optional) {
		_, err = w.secret(ref.Name)
	}
	return err
}

func (w *worker) checkEnvVar(from *corev1.EnvVarSource) error {
	if ref := from.ConfigMapKeyRef; ref != nil && required(ref.Optional) {
		source, err := w.configMap(ref.Name)
		if err != nil {
			return err
		}
		if _, ok := source.Data[ref.Key]; !ok {
			return fmt.Errorf("couldn't find key %s in ConfigMap %s/%s", ref.Key, source.Namespace, source.Name)
		}
	}
	if ref := from.SecretKeyRef; ref != nil && required(ref.Optional) {
		source, err := w.secret(ref.Name)
		if err != nil {
			return err
		}
		if _, ok := source.Data[ref.Key]; !ok {
			return fmt.Errorf("couldn't find key %s in Secret %s/%s", ref.Key, source.Namespace, source.Name)
		}
	}
	return nil
}

// rootProblem says how c breaks runAsNonRoot.
func (w *worker) rootProblem(c *container) string {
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
	user, _, _ := strings.Cut(w.kubelet.fleet.Oracle.Image(c.spec.Image, w.kubelet.store.platform).User, ":")
	uid, err := strconv.Atoi(user)
	switch {
	case user == "":
		w.kubelet.fleet.Ledger.Note("These images name a numeric user other than root, as runAsNonRoot requires", c.spec.Image)
	case err != nil:
		return fmt.Sprintf("container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root", user)
	case uid == 0:
		return "container has runAsNonRoot and image will run as root"
	}
	return ""
}

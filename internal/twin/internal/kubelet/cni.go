package kubelet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

const cniDir = "/etc/cni/net.d"

// networkRetry is how often a pod is synced while its node has no network.
const networkRetry = 2 * time.Second

// errNoCNI is what a kubelet on containerd reports while its node has no CNI configuration.
var errNoCNI = errors.New("container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady " +
	"message:Network plugin returns error: cni plugin not initialized")

// writeCNIConfig writes the file that a network agent writes as it starts. daemonSet is the name of the agent's
// DaemonSet, or "" if that is not known.
func (k *kubelet) writeCNIConfig(daemonSet string) {
	const format = `{"name": "k8s-pod-network", "cniVersion": "1.0.0", "plugins": [{"type": %q}]}` + "\n"
	plugin := cmp.Or(strings.TrimSuffix(daemonSet, "-node"), "pod-network")
	k.host.Root.Put(path.Join(cniDir, "10-"+plugin+".conflist"), vfs.NewFile(fmt.Sprintf(format, plugin), 0o644))
}

// installCNI writes the node's CNI configuration if the container is the one of a network agent that would.
func (w *worker) installCNI(c *container) {
	if daemonSet := cniDaemonSetOf(w.pod); daemonSet != "" && installsCNI(w.pod, c.spec) {
		w.kubelet.writeCNIConfig(daemonSet)
	}
}

// networkError returns an error unless the runtime can find a CNI configuration.
func (k *kubelet) networkError() error {
	if time.Now().Before(k.networkReadyAt) {
		return errNoCNI
	}
	files := k.host.System.Files
	entries, _ := files.ReadDir(cniDir) // a directory that is missing holds none
	for _, entry := range entries {
		if slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(entry.Name())) {
			if text, _ := files.ReadFile(path.Join(cniDir, entry.Name())); json.Valid([]byte(text)) {
				return nil
			}
		}
	}
	return errNoCNI
}

// networkError returns an error if the pod needs a network that its node does not have.
func (w *worker) networkError() error {
	if w.pod.Spec.HostNetwork {
		return nil
	}
	return w.kubelet.networkError()
}

// cniDaemonSetOf returns the name of a pod's DaemonSet if the pod is a network agent, and otherwise "".
func cniDaemonSetOf(pod *corev1.Pod) string {
	if role, ok := kube.AgentRoleOf(pod); ok && role == kube.NetworkAgent {
		return metav1.GetControllerOfNoCopy(pod).Name
	}
	return ""
}

// installsCNI reports whether c is the container of a network agent that writes the configuration. That is the first
// container to mount the configuration's directory, or else the first of all.
func installsCNI(pod *corev1.Pod, c *corev1.Container) bool {
	all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, candidate := range all {
		for _, v := range pod.Spec.Volumes {
			if kube.IsCNIConfig(v) && mountsVolume(&candidate, v.Name) {
				return candidate.Name == c.Name
			}
		}
	}
	return all[0].Name == c.Name
}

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

var errNoCNI = errors.New("container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady " +
	"message:Network plugin returns error: cni plugin not initialized")

// writeCNIConfig does what a network agent does as it starts. agent is its DaemonSet's name, if that is known.
func (k *kubelet) writeCNIConfig(agent string) {
	plugin := cmp.Or(strings.TrimSuffix(agent, "-node"), "pod-network")
	text := fmt.Sprintf(`{"name": "k8s-pod-network", "cniVersion": "1.0.0", "plugins": [{"type": %q}]}`+"\n", plugin)
	k.host.Root.Put(path.Join(cniDir, "10-"+plugin+".conflist"), vfs.NewFile(text, 0o644))
}

// networkError is nil while the runtime can find a CNI configuration.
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

func (w *worker) networkError() error {
	if w.pod.Spec.HostNetwork {
		return nil
	}
	return w.kubelet.networkError()
}

// agentName returns the name of a pod's DaemonSet if the pod is a network agent, and otherwise nothing.
func cniDaemonSetOf(pod *corev1.Pod) string {
	if role, ok := kube.AgentRoleOf(pod); ok && role == kube.NetworkAgent {
		return metav1.GetControllerOfNoCopy(pod).Name
	}
	return ""
}

// installsCNI reports whether c is the container of an agent that writes the configuration:
// the first to mount its directory, or else the first of all.
func installsCNI(pod *corev1.Pod, c *corev1.Container) bool {
	all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	first := slices.IndexFunc(all, func(c corev1.Container) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return kube.IsCNIConfig(v) && mountsVolume(&c, v.Name) })
	})
	return all[max(0, first)].Name == c.Name
}

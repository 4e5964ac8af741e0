package kubelet

import (
	"fmt"
	"strings"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// Where kubeadm keeps a kubelet's files.
const (
	configFile      = "/var/lib/kubelet/config.yaml"
	credentialsFile = "/etc/kubernetes/kubelet.conf"
	manifestsDir    = "/etc/kubernetes/manifests"
)

// writeSettings gives the machine a kubelet's configuration, with only the fields that are simulated and are not at their defaults.
func (k *kubelet) writeConfigFiles() {
	k.initialConfig = &kubeletconfig.KubeletConfiguration{ClusterDomain: "cluster.local", ClusterDNS: strings.Fields(k.fleet.ClusterDNS)}
	text := fmt.Sprintf("apiVersion: %s\nkind: KubeletConfiguration\nclusterDomain: %s\nstaticPodPath: %s\n",
		kubeletconfig.SchemeGroupVersion, k.initialConfig.ClusterDomain, manifestsDir)
	list := func(field string, items []string) {
		if listed, _ := yaml.Marshal(items); len(items) > 0 { // strings always can be
			text += field + ":\n" + string(listed)
		}
	}
	list("clusterDNS", k.initialConfig.ClusterDNS)
	list("allowedUnsafeSysctls", k.fleet.Behaviour.AllowedUnsafeSysctls(k.name))
	k.host.Root.Put(configFile, vfs.NewFile(text, 0o644))
	k.host.Root.Put(credentialsFile, vfs.NewFile("# This stands in for the kubelet's credentials.\n", 0o600))
	k.host.Root.Ensure(manifestsDir)
}

// readSettings fails where a kubelet would exit. Like that, it only warns of a field that it does not know.
func (k *kubelet) readConfig() (*kubeletconfig.KubeletConfiguration, error) {
	files, config := k.host.System.Files, &kubeletconfig.KubeletConfiguration{}
	text, err := files.ReadFile(configFile)
	if err == nil {
		err = decodeYAML(text, config)
	}
	if want := kubeletconfig.SchemeGroupVersion.WithKind("KubeletConfiguration"); err == nil && config.GroupVersionKind() != want {
		err = fmt.Errorf("no kind %q is registered for version %q", config.Kind, config.APIVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("failed to load kubelet config file, path: %s, error: %w", configFile, err)
	}
	if err := yaml.UnmarshalStrict([]byte(text), &kubeletconfig.KubeletConfiguration{}); err != nil {
		k.logf(`"Using lenient decoding as strict decoding failed" err=%q`, err)
	}
	if _, err := files.Stat(credentialsFile); err != nil {
		return nil, fmt.Errorf("failed to run Kubelet: unable to load kubeconfig: stat %s: %w", credentialsFile, err)
	}
	if config.EvictionHard == nil { // upstream's own default depends on the system that it was built for
		config.EvictionHard = map[string]string{"memory.available": "100Mi", "nodefs.available": "10%", "imagefs.available": "15%"}
	}
	return config, nil
}

// decodeYAML reads a file that a script or a user may have written on the node.
func decodeYAML(text string, into any) error {
	if err := manifest.CheckAliases([]byte(text)); err != nil {
		return err
	}
	return yaml.Unmarshal([]byte(text), into)
}

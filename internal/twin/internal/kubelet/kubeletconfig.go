package kubelet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube/corefile"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// These are the paths at which kubeadm keeps a kubelet's files.
const (
	configFile   = "/var/lib/kubelet/config.yaml"
	manifestsDir = "/etc/kubernetes/manifests"
)

// writeConfigFiles writes the kubelet's configuration and credentials on its node. The configuration has only the
// fields that are simulated and are not at their defaults.
func (k *kubelet) writeConfigFiles() {
	k.initialConfig = &kubeletconfig.KubeletConfiguration{
		ClusterDomain: cmp.Or(k.fleet.ClusterDomain, corefile.DefaultDomain),
		ClusterDNS:    strings.Fields(k.fleet.ClusterDNS),
	}
	text := fmt.Sprintf("apiVersion: %s\nkind: KubeletConfiguration\nclusterDomain: %s\nstaticPodPath: %s\n",
		kubeletconfig.SchemeGroupVersion, k.initialConfig.ClusterDomain, manifestsDir)
	text += yamlList("clusterDNS", k.initialConfig.ClusterDNS)
	text += yamlList("allowedUnsafeSysctls", k.fleet.Behaviour.AllowedUnsafeSysctls(k.name))
	k.host.Root.Put(configFile, vfs.NewFile(text, 0o644))
	k.host.Root.Put(kubeadmFlagsFile, vfs.NewFile(kubeadmFlagsVariable+`=""`+"\n", 0o644))
	k.host.Root.Put(extraFlagsFile, vfs.NewFile(extraFlagsVariable+"=\n", 0o644))
	k.writeCredentials()
	k.host.Root.Ensure(manifestsDir)
}

// yamlList returns a field that holds a list, as YAML. It returns "" for an empty list.
func yamlList(field string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	list, _ := yaml.Marshal(items) // marshalling strings cannot fail
	return field + ":\n" + string(list)
}

// readConfig reads the kubelet's configuration from its node, and applies its flags. It returns an error where a real
// kubelet would exit, and only logs a field that it does not know.
// It mirrors loadConfigFile in k8s.io/kubernetes/cmd/kubelet/app/server.go.
func (k *kubelet) readConfig(line commandLine) (*kubeletconfig.KubeletConfiguration, error) {
	files, config := k.host.System.Files, &kubeletconfig.KubeletConfiguration{}
	text, err := files.ReadFile(line.configFile)
	if err == nil {
		err = decodeYAML(text, config)
	}
	if err == nil && config.GroupVersionKind() != kubeletconfig.SchemeGroupVersion.WithKind("KubeletConfiguration") {
		err = fmt.Errorf("no kind %q is registered for version %q", config.Kind, config.APIVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("failed to load kubelet config file, path: %s, error: %w", line.configFile, err)
	}
	if err := yaml.UnmarshalStrict([]byte(text), &kubeletconfig.KubeletConfiguration{}); err != nil {
		k.logf(`"Using lenient decoding as strict decoding failed" err=%q`, err)
	}
	k.logFieldsNotSimulated(text)
	for _, override := range line.overrides {
		override(config)
	}
	if socket := config.ContainerRuntimeEndpoint; socket != "" && !runtimeSocket.MatchString(socket) {
		return nil, fmt.Errorf("failed to run Kubelet: validate service connection: dial unix %s: "+
			"connect: no such file or directory", strings.TrimPrefix(socket, "unix://"))
	}
	if config.EvictionHard == nil {
		// These are the defaults for memory and disk space in k8s.io/kubernetes/pkg/kubelet/eviction/defaults_linux.go.
		// Upstream's variable has them only in a build for Linux.
		config.EvictionHard = map[string]string{
			"memory.available":  "100Mi",
			"nodefs.available":  "10%",
			"imagefs.available": "15%",
		}
	}
	return config, nil
}

var runtimeSocket = regexp.MustCompile(`^(unix://)?(/var)?/run/containerd/containerd\.sock$`)

// simulatedFields has the fields of the kubelet's configuration that take effect.
var simulatedFields = []string{
	"apiVersion", "kind", "allowedUnsafeSysctls", "clusterDNS", "clusterDomain", "containerRuntimeEndpoint",
	"evictionHard", "maxPods", "staticPodPath",
}

func (k *kubelet) logFieldsNotSimulated(text string) {
	var fields map[string]json.RawMessage
	_ = yaml.Unmarshal([]byte(text), &fields) // the text has been decoded before
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(simulatedFields, name) {
			k.logf("[kubedry] The field %s of the configuration is not simulated.", name)
		}
	}
}

// decodeYAML decodes a file that a script or a user may have written on the node, and that is therefore not trusted.
func decodeYAML(text string, into any) error {
	if err := manifest.CheckAliases([]byte(text)); err != nil {
		return err
	}
	return yaml.Unmarshal([]byte(text), into)
}

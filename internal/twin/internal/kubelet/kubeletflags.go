package kubelet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	"k8s.io/kubernetes/cmd/kubelet/app/options"
	internalconfig "k8s.io/kubernetes/pkg/kubelet/apis/config"

	"github.com/kubedry/kubedry/internal/twin/internal/component"
)

// The kubelet's service reads these files in this order, and passes it the words of two of their variables.
const (
	kubeadmFlagsFile = "/var/lib/kubelet/kubeadm-flags.env"
	extraFlagsFile   = "/etc/default/kubelet"

	kubeadmFlagsVariable = "KUBELET_KUBEADM_ARGS"
	extraFlagsVariable   = "KUBELET_EXTRA_ARGS"
)

// commandLine is what the kubelet's flags ask for.
type commandLine struct {
	configFile, kubeconfig string
	// overrides has what the flags change in the configuration, over which they take precedence.
	overrides []func(*kubeletconfig.KubeletConfiguration)
}

// readCommandLine reads the kubelet's flags from its node, with upstream's own definitions. It returns an error where a
// real kubelet would exit. It mirrors NewKubeletCommand in k8s.io/kubernetes/cmd/kubelet/app/server.go.
func (k *kubelet) readCommandLine() (commandLine, error) {
	line, args := commandLine{configFile: configFile, kubeconfig: credentialsFile}, k.readArguments()
	if len(args) == 0 {
		return line, nil
	}
	flags, config := options.NewKubeletFlags(), &internalconfig.KubeletConfiguration{}
	flags.KubeletConfigFile, flags.KubeConfig = line.configFile, line.kubeconfig
	global := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddGlobalFlags(global)
	set := component.Inert(global)
	flags.AddFlags(set)
	options.AddKubeletConfigFlags(set, config)
	if err := set.Parse(args); err != nil {
		return line, fmt.Errorf("failed to parse kubelet flag: %w", err)
	}
	if set.NArg() > 0 {
		return line, fmt.Errorf("unknown command %s", set.Arg(0))
	}
	if err := options.ValidateKubeletFlags(flags); err != nil {
		return line, fmt.Errorf("failed to validate kubelet flags: %w", err)
	}
	line.configFile, line.kubeconfig = flags.KubeletConfigFile, flags.KubeConfig

	type target = *kubeletconfig.KubeletConfiguration
	simulated := map[string]func(target){
		"allowed-unsafe-sysctls":     func(c target) { c.AllowedUnsafeSysctls = config.AllowedUnsafeSysctls },
		"cluster-dns":                func(c target) { c.ClusterDNS = config.ClusterDNS },
		"cluster-domain":             func(c target) { c.ClusterDomain = config.ClusterDomain },
		"container-runtime-endpoint": func(c target) { c.ContainerRuntimeEndpoint = config.ContainerRuntimeEndpoint },
		"eviction-hard":              func(c target) { c.EvictionHard = config.EvictionHard },
		"max-pods":                   func(c target) { c.MaxPods = config.MaxPods },
		"pod-manifest-path":          func(c target) { c.StaticPodPath = config.StaticPodPath },
	}
	set.Visit(func(flag *pflag.Flag) {
		if override := simulated[flag.Name]; override != nil {
			line.overrides = append(line.overrides, override)
		} else if flag.Name != "config" && flag.Name != "kubeconfig" {
			k.logf("[kubedry] The flag --%s is accepted, but its effect is not simulated.", flag.Name)
		}
	})
	return line, nil
}

var (
	assignment = regexp.MustCompile(`^(\w+)\s*=\s*(.*)$`)
	// quotedWord matches a word, which may have spaces between quotes.
	quotedWord = regexp.MustCompile(`(?:[^\s"']|"[^"]*"|'[^']*')+`)
	quotedPart = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// readArguments reads the two files as systemd reads an EnvironmentFile. The last assignment to a variable counts.
func (k *kubelet) readArguments() (args []string) {
	variables := map[string]string{}
	for _, file := range []string{kubeadmFlagsFile, extraFlagsFile} {
		text, _ := k.host.System.Files.ReadFile(file) // both files are optional
		for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
			line = strings.TrimSpace(line)
			switch m := assignment.FindStringSubmatch(line); {
			case line == "" || line[0] == '#' || line[0] == ';':
			case m == nil || !slices.Contains([]string{kubeadmFlagsVariable, extraFlagsVariable}, m[1]):
				k.logf("[kubedry] This line of %s sets neither %s nor %s, so it gives the kubelet no flag: %s",
					file, kubeadmFlagsVariable, extraFlagsVariable, line)
			case strings.HasPrefix(m[2], `"`) || strings.HasPrefix(m[2], "'"):
				variables[m[1]] = unquote(m[2])
			default:
				variables[m[1]] = m[2]
			}
		}
	}
	words := variables[kubeadmFlagsVariable] + " " + variables[extraFlagsVariable]
	for _, word := range quotedWord.FindAllString(words, -1) {
		args = append(args, unquote(word))
	}
	return args
}

func unquote(text string) string { return quotedPart.ReplaceAllString(text, "$1$2") }

package component

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

// AutoscalerFlags begins the names of the controller manager's flags for HorizontalPodAutoscalers.
const AutoscalerFlags = "horizontal-pod-autoscaler-"

// Start is one start of a component's container.
type Start struct {
	// Name is the component's, such as kube-scheduler.
	Name string
	// Pod has the container as its first. Original is the pod that the node first had for the component, if any.
	Pod, Original *corev1.PodSpec
	// Known returns the flags that the program has. It is not called for etcd.
	Known func() *pflag.FlagSet
	// Read reads the container's files. If it is nil, they are not checked.
	Read ReadFile
}

// Outcome is how a start goes. The component runs unless MissingProgram or Exit is set.
type Outcome struct {
	// MissingProgram is the container's command, if the image has no such program.
	MissingProgram string
	// Exit is the line that the program logs as it fails.
	Exit string
	// Flags has the program's flags, and OriginalFlags those of the original pod, or else the same.
	Flags, OriginalFlags Flags
	// Server is where the component's kubeconfig leads. It is empty if that is not known.
	Server string
	// NotSimulated has the names of the flags that were changed, to no effect.
	NotSimulated []string
}

// neededFlags has the flags that a component cannot do without, if it was set up with them.
var neededFlags = []string{
	"kubeconfig", "tls-cert-file", "tls-private-key-file", "client-ca-file", "etcd-cafile", "etcd-certfile",
	"etcd-keyfile", "service-account-key-file", "service-account-signing-key-file", "service-account-issuer",
	"cert-file", "key-file", "trusted-ca-file",
}

// Outcome judges the command, the flags and the files, in the order in which the real program meets them.
func (s Start) Outcome() Outcome {
	program, flags := CommandOf(&s.Pod.Containers[0])
	originalProgram, original := s.Name, Flags(nil)
	o := Outcome{Flags: flags, OriginalFlags: flags}
	if s.Original != nil {
		originalProgram, original = CommandOf(&s.Original.Containers[0])
		o.OriginalFlags = original
	}
	if !slices.Contains([]string{"", originalProgram, s.Name, "/usr/local/bin/" + s.Name}, program) {
		return Outcome{MissingProgram: program}
	}
	if program != "" && path.Base(program) != s.Name {
		return o // the flags are those of a wrapper
	}
	if err := s.checkFlags(flags, original); err != nil {
		return Outcome{Exit: err.Error()}
	}
	var err error
	if o.Server, err = s.checkFiles(flags, original); err != nil {
		return Outcome{Exit: s.failureLine(err)}
	}
	for _, flag := range slices.Concat(flags.Without(o.OriginalFlags), o.OriginalFlags.Without(flags)) {
		if flag.Name != "" && !s.isSimulated(flag) && !slices.Contains(o.NotSimulated, flag.Name) {
			o.NotSimulated = append(o.NotSimulated, flag.Name)
		}
	}
	return o
}

func (s Start) checkFlags(flags, original Flags) error {
	if len(flags.Without(original)) == 0 {
		return nil
	}
	if s.Name == kube.Etcd {
		return checkEtcdFlags(flags, original)
	}
	if err := checkFlags(s.Name, flags, original, s.Known()); err != nil {
		return fmt.Errorf("%s: %w", "Error", err)
	}
	return nil
}

// checkFiles reads the files that the flags name, and returns the server of the component's kubeconfig.
func (s Start) checkFiles(flags, original Flags) (server string, err error) {
	for _, name := range neededFlags {
		switch {
		case original.Value(name) == "" || flags.Value(name) != "":
		case name != "kubeconfig":
			return "", fmt.Errorf("--%s is required in this cluster", name)
		case !flags.Has("config"):
			return "", errNoConfiguration
		}
	}
	if s.Read == nil {
		return "", nil
	}
	for _, flag := range kube.Filter(flags, Flag.namesFile) {
		isOriginal, wanted := slices.Contains(original, flag), ""
		if isOriginal {
			wanted = onNode(s.Original, flag.Value)
		} else if original.Has(flag.Name) {
			wanted = onNode(s.Original, original.Value(flag.Name))
		}
		switch {
		case isOriginal && wanted == "": // it comes from the image
		case flag.Name == "kubeconfig":
			server, _, err = LoadKubeconfig(flag.Value, s.Read)
		case keyMaterial.MatchString(wanted) || keyMaterial.MatchString(flag.Value):
			err = CheckKeyMaterial(flag.Value, wanted, s.Read)
		default:
			if _, err = s.Read(flag.Value); err != nil {
				err = fmt.Errorf("open %s: %w", flag.Value, cause(err))
			}
		}
		if err != nil {
			return "", err
		}
	}
	return server, nil
}

// failureLine words an error as Run in k8s.io/component-base/cli/run.go does, or else as etcd does.
func (s Start) failureLine(err error) string {
	if s.Name == kube.Etcd {
		return fmt.Sprintf(`{"level":"fatal","msg":"discovery failed","error":%q}`, err)
	}
	return fmt.Sprintf(`"command failed" err=%q`, err)
}

// isSimulated reports whether a change of a flag has its effect.
func (s Start) isSimulated(flag Flag) bool {
	switch {
	case slices.Contains(neededFlags, flag.Name):
		return flag.namesFile()
	case s.Name == kube.APIServer:
		return flag.Name == "secure-port" || flag.Name == "etcd-servers"
	}
	return s.Name == kube.ControllerManager && strings.HasPrefix(flag.Name, AutoscalerFlags)
}

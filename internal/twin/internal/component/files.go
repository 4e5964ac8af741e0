package component

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// ReadFile returns the content of a file.
type ReadFile func(name string) (string, error)

var (
	// fileFlag matches the names of the flags whose value is a file that is read at the start.
	fileFlag = regexp.MustCompile(`(file|config|-certificate|-certificate-authority|-client-key)$`)
	// keyMaterial matches the names of certificates and keys.
	keyMaterial = regexp.MustCompile(`\.(crt|cert|key|pem|pub)$`)
)

func (f Flag) namesFile() bool {
	return fileFlag.MatchString(f.Name) && !strings.HasSuffix(f.Name, "log-file") && f.Value != ""
}

func (f Flag) namesKubeconfig() bool { return strings.HasSuffix(f.Name, "kubeconfig") }

// StandIn returns the content that stands in for a file, such as a certificate or a key.
func StandIn(name string) string { return "This text stands in for " + name + ".\n" }

// Kubeconfig returns a kubeconfig for a server. If certificate is not empty, it is the file with the user's
// certificate and key.
func Kubeconfig(server, user, certificate string) string {
	credentials := " {}  # a real one has the user's certificate and key here"
	if certificate != "" {
		credentials = fmt.Sprintf("\n    client-certificate: %s\n    client-key: %[1]s", certificate)
	}
	return fmt.Sprintf(`apiVersion: v1
kind: Config
clusters:
- name: kubernetes
  cluster:
    server: %s
contexts:
- name: %s@kubernetes
  context:
    cluster: kubernetes
    user: %[2]s
current-context: %[2]s@kubernetes
users:
- name: %[2]s
  user:%s
`, server, user, credentials)
}

// LoadKubeconfig returns the server and the user of a kubeconfig's current context. Its errors have client-go's words.
func LoadKubeconfig(name string, read ReadFile) (server string, user clientcmdapi.AuthInfo, err error) {
	text, err := read(name)
	if err != nil {
		return "", user, fmt.Errorf("stat %s: %w", name, cause(err))
	}
	if err := manifest.CheckAliases([]byte(text)); err != nil {
		return "", user, err
	}
	config, err := clientcmd.Load([]byte(text))
	if err != nil {
		return "", user, fmt.Errorf("error loading config file %q: %w", name, err)
	}
	current := cmp.Or(config.Contexts[config.CurrentContext], &clientcmdapi.Context{})
	cluster, found := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	if cluster == nil || found == nil {
		return "", user, errNoConfiguration
	}
	return cluster.Server, *found, nil
}

var errNoConfiguration = errors.New("invalid configuration: no configuration has been provided")

// cause returns an error without the path that it may name.
func cause(err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		return withPath.Err
	}
	return err
}

// CheckKeyMaterial returns an error unless a file can take the place of the certificate or the key named wanted.
// Any PEM block can. If wanted is empty, so can whatever stands in for one.
func CheckKeyMaterial(name, wanted string, read ReadFile) error {
	text, err := read(name)
	if err != nil {
		return fmt.Errorf("open %s: %w", name, cause(err))
	}
	block, _ := pem.Decode([]byte(text))
	prefix, _, _ := strings.Cut(StandIn("/"), "/")
	switch {
	case block != nil, text == StandIn(wanted):
		return nil
	case !strings.HasPrefix(text, prefix):
		return fmt.Errorf("%s: tls: failed to find any PEM data", name)
	case wanted == "":
		return nil
	case strings.HasSuffix(wanted, "ca.crt"):
		return fmt.Errorf("%s: x509: certificate signed by unknown authority", name)
	}
	return fmt.Errorf("%s: tls: private key does not match public key", name)
}

// onNode returns where a container's file is on the node, or "" if it is in no hostPath volume.
func onNode(pod *corev1.PodSpec, name string) string {
	found, longest := "", 0
	for _, mount := range pod.Containers[0].VolumeMounts {
		at := path.Clean(mount.MountPath)
		below, isBelow := strings.CutPrefix(name+"/", strings.TrimSuffix(at, "/")+"/")
		i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if !isBelow || len(at) <= longest {
			continue
		}
		found, longest = "", len(at)
		if i >= 0 && pod.Volumes[i].HostPath != nil && mount.SubPathExpr == "" {
			found = path.Join(pod.Volumes[i].HostPath.Path, mount.SubPath, below)
		}
	}
	return found
}

// FilesOf returns the content of the files that a component's flags name, by their paths on the node.
// The kubeconfigs among them lead to server.
func FilesOf(name string, pod *corev1.PodSpec, server string) map[string]string {
	files := map[string]string{}
	_, flags := CommandOf(&pod.Containers[0])
	for _, flag := range flags {
		switch file := onNode(pod, flag.Value); {
		case file == "" || !flag.namesFile():
		case flag.namesKubeconfig():
			files[file] = Kubeconfig(server, "system:"+name, "")
		case files[file] == "":
			files[file] = StandIn(file)
		}
	}
	return files
}

// WorksWith reports whether a component's pod finds all that it needs among the files of its node.
func WorksWith(name string, pod *corev1.PodSpec, readOnNode ReadFile) bool {
	read := func(file string) (string, error) { return readOnNode(onNode(pod, file)) }
	return Start{Name: name, Pod: pod, Original: pod, Read: read}.Outcome().Exit == ""
}

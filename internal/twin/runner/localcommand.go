package runner

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

var (
	// machineVariable matches what a pod may not set for a program of this machine: how a cluster or a proxy is found,
	// and how other code is loaded. The pod may come from a pull request.
	machineVariable = regexp.MustCompile(`(?i)^(KUBERNETES_(SERVICE|PORT|MASTER)|LD_|DYLD_|\w*_PROXY=|(BASH_)?ENV=|` +
		`PYTHON|NODE_(OPTIONS|PATH)|_?JAVA_|JDK_|CLASSPATH=|PERL|RUBY|GCONV_)`)
	// clusterFlag matches the flags by which a program is commonly sent to a cluster.
	clusterFlag = regexp.MustCompile(`^--?(kubeconfig|kube-config|master|apiserver|server|context)(=|$)`)
	// leaderFlag matches the flags that switch leader election on. Outside a pod, controller-runtime would not know its
	// namespace for that. One process needs no election.
	leaderFlag = regexp.MustCompile(`^(--?(enable-)?leader-elect(ion)?)(=true)?$`)
)

// localCommand returns the command of a program of this machine. It has the pod's arguments and variables, and none of
// the user's but PATH. Its volumes are below a directory of its own, which also has its home and its /tmp.
func (p *program) localCommand(api string) (*exec.Cmd, error) {
	root, err := os.MkdirTemp(p.dir, "root-")
	if err != nil {
		return nil, err
	}
	mounted, err := p.linkMounts(root)
	if err != nil {
		return nil, err
	}
	kubeconfig, tmp := filepath.Join(root, "kubeconfig"), filepath.Join(root, "tmp")
	if err := os.MkdirAll(tmp, 0o700); err != nil {
		return nil, err
	}
	if err := clientcmd.WriteToFile(p.kubeconfig(api), kubeconfig); err != nil {
		return nil, err
	}
	moved := func(words []string) []string { return withPathsBelow(root, mounted, words) }
	main := p.spec.Main
	cmd := exec.Command(p.spec.Program, moved(localArguments(main))...)
	cmd.Dir = root
	cmd.Env = joinEnv(
		moved(slices.DeleteFunc(slices.Clone(main.Env), machineVariable.MatchString)),
		[]string{"PATH=" + os.Getenv("PATH"), "HOME=" + root, "TMPDIR=" + tmp, "KUBECONFIG=" + kubeconfig})
	return cmd, nil
}

func (p *program) kubeconfig(api string) clientcmdapi.Config {
	const name = "kubedry"
	cluster := &clientcmdapi.Cluster{Server: "https://" + api, CertificateAuthorityData: p.spec.CA}
	context := &clientcmdapi.Context{Cluster: name, AuthInfo: name, Namespace: p.spec.Workload.Namespace}
	return clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: p.spec.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: context},
	}
}

// linkMounts links each of the main container's mount points below root to its volume, and returns the mount points.
func (p *program) linkMounts(root string) ([]string, error) {
	mounts := slices.Clone(p.spec.Main.Mounts)
	slices.SortFunc(mounts, func(a, b Mount) int { return cmp.Compare(a.Path, b.Path) }) // the outer ones first
	var mounted []string
	for _, mount := range mounts {
		source, err := p.sourceOf(mount)
		if err != nil {
			return nil, err
		}
		mountPoint := filepath.Clean("/" + mount.Path)
		link := filepath.Join(root, mountPoint)
		if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
			return nil, err
		}
		_ = os.Remove(link) // an earlier process of this pod has made it, in a volume that both have
		if err := os.Symlink(source, link); err != nil {
			return nil, err
		}
		mounted = append(mounted, mountPoint)
	}
	return mounted, nil
}

// localArguments returns a container's arguments, less those that choose a cluster, and with leader election off.
func localArguments(c Container) []string {
	words := slices.Concat(c.Command[min(1, len(c.Command)):], c.Args)
	var arguments []string
	for i := 0; i < len(words); i++ {
		if !clusterFlag.MatchString(words[i]) {
			arguments = append(arguments, leaderFlag.ReplaceAllString(words[i], "$1=false"))
		} else if !strings.Contains(words[i], "=") {
			i++ // its value is the next word
		}
	}
	return arguments
}

// withPathsBelow moves below root each path in a volume that is a whole word, or the value in NAME=VALUE.
func withPathsBelow(root string, mountPoints, words []string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		start := 0
		if !strings.HasPrefix(word, "/") {
			start = strings.Index(word, "=") + 1
		}
		path := word[start:]
		isIn := func(mountPoint string) bool { return strings.HasPrefix(path+"/", mountPoint+"/") }
		if slices.ContainsFunc(mountPoints, isIn) {
			words[i] = word[:start] + root + path
		}
	}
	return words
}

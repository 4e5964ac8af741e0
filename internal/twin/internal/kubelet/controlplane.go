package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/component"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// etcdDialTimeout is how long an API server tries to reach etcd before it exits.
const etcdDialTimeout = 20 * time.Second

// ControlPlane is the part of a twin that runs only while its static pods do.
type ControlPlane interface {
	// RunComponent keeps a component, such as kube-scheduler, running with some flags until ctx ends.
	// It does not block.
	RunComponent(ctx context.Context, name string, flags component.Flags)
	// KnownFlags returns the flags of a component other than etcd. The caller does not parse with them.
	KnownFlags(name string) *pflag.FlagSet
}

// originalComponent is the static pod that a node first had for a component of the control plane.
type originalComponent struct {
	pod *corev1.PodSpec
	// hasFiles is false if the files that its flags name could not be made, as when one is the kubelet's own.
	hasFiles bool
}

// installComponent takes a static pod of the control plane as the node's original, and writes the files that it needs.
func (k *kubelet) installComponent(pod *corev1.Pod) {
	name := pod.Labels["component"]
	if k.fleet.ControlPlane == nil || !kube.IsControlPlaneComponent(name) {
		return
	}
	for file, content := range component.FilesOf(name, &pod.Spec, k.fleet.apiServerURL()) {
		if !k.host.System.FileExists(file) {
			k.host.Root.Put(file, vfs.NewFile(content, 0o600).StandingInFor("a file of the control plane"))
		}
	}
	hasFiles := component.WorksWith(name, &pod.Spec, k.host.System.Files.ReadFile)
	k.originalComponents[name] = originalComponent{&pod.Spec, hasFiles}
	if name == kube.APIServer {
		admin := component.Kubeconfig(k.fleet.apiServerURL(), "kubernetes-admin", "")
		k.host.Root.Put("/etc/kubernetes/admin.conf", vfs.NewFile(admin, 0o600).StandingInFor("a kubeconfig"))
	}
}

// runComponent runs the component of the control plane that the pod stands for, if there is one, until ctx ends.
// If the real program would fail with the container's command, flags and files, it has the container fail.
func (w *worker) runComponent(ctx context.Context, c *container) {
	k, r, name := w.kubelet, c.run, kube.ControlPlaneComponent(w.pod)
	plane := k.fleet.ControlPlane
	if plane == nil || !kube.IsControlPlaneComponent(name) {
		return
	}
	original, hasOriginal := k.originalComponents[name]
	start := component.Start{
		Name:     name,
		Pod:      &w.pod.Spec,
		Original: original.pod,
		Known:    func() *pflag.FlagSet { return plane.KnownFlags(name) },
	}
	if original.hasFiles || !hasOriginal {
		start.Read = w.shellOf(c).Files.ReadFile
	}
	outcome := start.Outcome()
	for _, flag := range outcome.NotSimulated {
		fmt.Fprintf(r.log, "[kubedry] The change of --%s is accepted, but its effect is not simulated.\n", flag)
	}
	switch {
	case outcome.MissingProgram != "":
		r.end()
		w.failToRun(c, cannotStartProcess+"error during container init: "+lookPathError(outcome.MissingProgram))
	case outcome.Exit != "":
		fmt.Fprintln(r.log, outcome.Exit)
		r.endBy(time.Now(), 1)
	case outcome.Server != "" && !k.leadsToAPIServer(outcome.Server):
		fmt.Fprintf(r.log, "\"Error retrieving lease lock\" err=%q\n", connectionRefused(outcome.Server))
	case name != kube.APIServer || w.startAPIServer(ctx, r, outcome):
		plane.RunComponent(ctx, name, outcome.Flags)
	}
}

// startAPIServer has a run of kube-apiserver listen or exit, as its flags decide. It reports whether clients can reach
// it. They use the port of the node's original API server, and etcd is at that server's addresses.
func (w *worker) startAPIServer(ctx context.Context, r *run, outcome component.Outcome) bool {
	k := w.kubelet
	etcd, asked := k.etcdServersOf(outcome.OriginalFlags), k.etcdServersOf(outcome.Flags)
	if len(etcd) > 0 && !slices.ContainsFunc(asked, func(server string) bool { return slices.Contains(etcd, server) }) {
		fmt.Fprintf(r.log, "grpc: addrConn.createTransport failed to connect to %q: connect: connection refused\n",
			asked)
		r.endBy(time.Now().Add(etcdDialTimeout), 1)
		return false
	}
	port := securePortOf(outcome.Flags)
	isUsualPort := port == securePortOf(outcome.OriginalFlags)
	fmt.Fprintf(r.log, "Serving securely on [::]:%d\n", port.Number)
	api := k.fleet.Fabric.API
	api.Accepts = func(at network.Port) bool { return at == port && (!isUsualPort || k.fleet.Fabric.API.Accepts(at)) }
	r.stack.Listen(ctx, api)
	return isUsualPort
}

func securePortOf(flags component.Flags) network.Port {
	number, _ := strconv.ParseInt(cmp.Or(flags.Value("secure-port"), "6443"), 0, 32) // the flags have been checked
	return network.TCP(int32(number))
}

func (k *kubelet) etcdServersOf(flags component.Flags) []string {
	servers := strings.FieldsFunc(flags.Value("etcd-servers"), func(r rune) bool { return r == ',' })
	for i := range servers {
		servers[i] = k.asLoopback(servers[i])
	}
	return servers
}

// asLoopback writes each of the node's own addresses in a URL as 127.0.0.1, so that they compare equal.
func (k *kubelet) asLoopback(server string) string {
	for _, own := range append([]string{"localhost", k.name}, k.host.IPs...) {
		server = strings.Replace(server, "//"+own+":", "//127.0.0.1:", 1)
	}
	return strings.TrimSuffix(server, "/")
}

// apiServerURL returns where the kubeconfigs on the nodes lead.
func (f *Fleet) apiServerURL() string { return cmp.Or(f.APIServerURL, "https://control-plane:6443") }

func (k *kubelet) leadsToAPIServer(server string) bool {
	return k.asLoopback(server) == k.asLoopback(k.fleet.apiServerURL())
}

// connectionRefused returns the error of a client that finds nothing at a URL.
func connectionRefused(server string) string {
	parsed, _ := url.Parse(server)
	return fmt.Sprintf("Get %q: dial tcp %s: connect: connection refused", server, cmp.Or(parsed, &url.URL{}).Host)
}

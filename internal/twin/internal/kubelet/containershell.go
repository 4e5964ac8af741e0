package kubelet

import (
	"cmp"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/securitycontext"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// box is a running container's files and processes.
type containerShell struct {
	*shell.System
	root *vfs.Node
	// job returns what each command in it starts from.
	job func() shell.Job
	// simulated is set while all that runs in it is simulated.
	simulated atomic.Bool
}

// box returns that of c's run, which is made when it is first needed.
func (w *worker) shellOf(c *container) *containerShell {
	r, k := c.run, w.kubelet
	if r.shell != nil {
		return r.shell
	}
	security := securitycontext.DetermineEffectiveSecurityContext(w.pod, c.spec)
	privileged, hostname := ptr.Deref(security.Privileged, false), w.hostname()
	programs := &busybox.Toolbox{Stack: w.sandbox.stack, Resources: k.host.Usage, Host: k.host.System, HostPID: privileged && w.pod.Spec.HostPID}
	b := &containerShell{root: vfs.NewDir(0o755), System: &shell.System{
		Hostname: hostname, UID: int(ptr.Deref(security.RunAsUser, 0)), Lookup: programs.Lookup, Pool: k.fleet.shells,
		OnMemoryChange: func() { w.enqueue(func() { w.enforceMemoryLimit(r) }) },
	}}
	w.writeRuntimeFiles(b, c)

	readOnly := ptr.Deref(security.ReadOnlyRootFilesystem, false)
	mounts := append(w.kernelMounts(privileged),
		vfs.Mount{Path: "/dev", Node: b.root.Ensure("/dev"), Partial: func() string { return "a device" }},
		vfs.Mount{Path: "/tmp", Node: b.root.Ensure("/tmp"), ReadOnly: readOnly, Partial: func() string {
			if b.simulated.Load() {
				return ""
			}
			return applicationFiles
		}})
	for _, m := range c.spec.VolumeMounts {
		if i := slices.IndexFunc(w.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name }); i >= 0 {
			v := w.volume(w.pod.Spec.Volumes[i])
			below, _ := r.env.expand(m.SubPathExpr)
			mounts = append(mounts, vfs.Mount{Path: m.MountPath, Node: v.Ensure(cmp.Or(m.SubPath, below)), ReadOnly: m.ReadOnly || v.projected, Partial: v.lacks})
			if v.Node == k.host.Root {
				programs.HostRoot = path.Clean(m.MountPath)
			}
		}
	}
	b.Files = vfs.New(vfs.Mount{Node: b.root, ReadOnly: readOnly, Partial: func() string { return host.ImageFile }}, mounts...)
	b.Files.Unprivileged, b.Files.Free = b.UID != 0, k.host.FreeDisk

	dir := c.spec.WorkingDir
	b.root.Ensure(dir)
	b.job = sync.OnceValue(func() shell.Job { return shell.Job{Env: r.env.list(hostname), StandIns: r.env.standIns, Dir: dir} })
	r.shell = b
	return b
}

// furnish gives a container the files that do not come from its image or its volumes.
func (w *worker) writeRuntimeFiles(b *containerShell, c *container) {
	host.PopulateRoot(b.root, b.Hostname)
	resolvConf := vfs.NewFile(w.resolvConf().String(), 0o644)
	if w.kubelet.fleet.ClusterDNS == "" {
		resolvConf.StandingInFor("the cluster's DNS")
	}
	b.root.Put("/etc/resolv.conf", resolvConf)
	b.root.Put("/etc/hosts", vfs.NewFile(w.hostsFile(), 0o644))
	b.root.Put("/dev/shm", vfs.NewDir(0o777))
	b.root.Put(cmp.Or(c.spec.TerminationMessagePath, corev1.TerminationMessagePathDefault), vfs.NewFile("", 0o666))
	output := c.run.console
	for _, name := range []string{"/proc/1/fd/1", "/proc/1/fd/2"} {
		b.root.Put(name, vfs.NewDevice(vfs.Device{Open: func() io.Reader { return strings.NewReader("") }, Write: func(data []byte) error {
			_, err := output.Write(data)
			return err
		}}))
	}
}

// kernelMounts returns /proc/sys: the node's, but for the network's part and what the pod's spec sets.
func (w *worker) kernelMounts(privileged bool) []vfs.Mount {
	own := ptr.Deref(w.pod.Spec.SecurityContext, corev1.PodSecurityContext{}).Sysctls
	if w.sandbox.kernel == nil {
		w.sandbox.kernel = host.NewSysctlTree()
		for _, s := range own {
			w.sandbox.kernel.Put(busybox.SysctlPath(s.Name), host.NewSysctlFile(s.Value))
		}
	}
	mounts := []vfs.Mount{{Path: busybox.SysctlRoot, Node: w.kubelet.host.Sysctls}}
	mount := func(below string) {
		mounts = append(mounts, vfs.Mount{Path: path.Join(busybox.SysctlRoot, below), Node: w.sandbox.kernel.Ensure(below)})
	}
	if !w.pod.Spec.HostNetwork {
		mount("net")
	}
	for _, s := range own {
		mount(busybox.SysctlPath(s.Name))
	}
	for i := range mounts {
		mounts[i].ReadOnly, mounts[i].Partial = !privileged, func() string { return "a setting of the node's kernel" }
	}
	return mounts
}

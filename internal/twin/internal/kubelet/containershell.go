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

	"github.com/kubedry/kubedry/internal/kube/imageprofile"
	"github.com/kubedry/kubedry/internal/twin/internal/podkubectl"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/busybox"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/imageprogram"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// containerShell holds the simulated files and processes of one run of a container.
type containerShell struct {
	*shell.System
	root *vfs.Node
	// job returns the environment and the working directory that each command in the container starts with.
	job func() shell.Job
	// simulated is set while the container's own command is simulated, so that all that it writes is known.
	simulated atomic.Bool
	// kubectl is nil if the fleet has none.
	kubectl *podkubectl.Container
	// image is nil unless the container's image has a profile.
	image *imageprogram.Image
}

// shellOf returns the shell of a container's latest run. The shell is made when it is first needed.
func (w *worker) shellOf(c *container) *containerShell {
	if c.run.shell == nil {
		c.run.shell = w.newShell(c)
	}
	return c.run.shell
}

func (w *worker) newShell(c *container) *containerShell {
	r, k, hostname := c.run, w.kubelet, w.hostname()
	security := securitycontext.DetermineEffectiveSecurityContext(w.pod, c.spec)
	privileged := ptr.Deref(security.Privileged, false)
	readOnly := ptr.Deref(security.ReadOnlyRootFilesystem, false)
	programs := &busybox.Toolbox{
		Stack:     w.sandbox.stack,
		Resources: k.host.Usage,
		Host:      k.host.System,
		HostPID:   privileged && w.pod.Spec.HostPID,
	}
	sh := &containerShell{root: vfs.NewDir(0o755), System: &shell.System{
		Hostname:       hostname,
		UID:            int(ptr.Deref(security.RunAsUser, r.imageUID())),
		Lookup:         programs.Lookup,
		Pool:           k.fleet.shells,
		OnMemoryChange: func() { w.enqueue(func() { w.enforceMemoryLimit(r) }) },
	}}
	w.writeRuntimeFiles(sh, c)
	w.installKubectl(c, sh, programs)
	w.installImage(c, sh)

	mounts := append(w.kernelMounts(privileged),
		vfs.Mount{Path: "/dev", Node: sh.root.Ensure("/dev"), Partial: func() string { return "a device" }},
		vfs.Mount{Path: "/tmp", Node: sh.root.Ensure("/tmp"), ReadOnly: readOnly, Partial: sh.tmpLacks})
	volumeMounts, hostRoot := w.volumeMounts(c)
	mounts = append(mounts, volumeMounts...)
	programs.HostRoot = hostRoot
	root := vfs.Mount{Node: sh.root, ReadOnly: readOnly, Partial: func() string { return host.ImageFile }}
	sh.Files = vfs.New(root, mounts...)
	sh.Files.Unprivileged = sh.UID != 0
	sh.Files.Free = k.host.FreeDisk

	image := ptr.Deref(r.ImageProfile, imageprofile.Profile{})
	dir := cmp.Or(c.spec.WorkingDir, image.WorkingDir)
	sh.root.Ensure(dir)
	sh.job = sync.OnceValue(func() shell.Job {
		return shell.Job{Env: r.env.list(hostname, image.Env), StandIns: r.env.standIns, Dir: dir}
	})
	return sh
}

// tmpLacks says what the real container's /tmp might hold that this one does not.
func (sh *containerShell) tmpLacks() string {
	if sh.simulated.Load() {
		return ""
	}
	return applicationFiles
}

// volumeMounts returns the mounts of a container's volumes. If one of them is the node's root directory, hostRoot is
// the path at which it is mounted.
func (w *worker) volumeMounts(c *container) (mounts []vfs.Mount, hostRoot string) {
	for _, m := range c.spec.VolumeMounts {
		i := slices.IndexFunc(w.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name })
		if i < 0 {
			continue
		}
		v := w.volume(w.pod.Spec.Volumes[i])
		expandedSubPath, _ := c.run.env.expand(m.SubPathExpr)
		mounts = append(mounts, vfs.Mount{
			Path:     m.MountPath,
			Node:     v.Ensure(cmp.Or(m.SubPath, expandedSubPath)),
			ReadOnly: m.ReadOnly || v.projected,
			Partial:  v.lacks,
		})
		if v.Node == w.kubelet.host.Root {
			hostRoot = path.Clean(m.MountPath)
		}
	}
	return mounts, hostRoot
}

// writeRuntimeFiles gives a container the files that come from the kubelet and the runtime, such as /etc/hosts.
func (w *worker) writeRuntimeFiles(sh *containerShell, c *container) {
	host.PopulateRoot(sh.root, sh.Hostname)
	resolvConf := vfs.NewFile(w.resolvConf().String(), 0o644)
	if w.kubelet.fleet.ClusterDNS == "" {
		resolvConf.StandingInFor("the cluster's DNS")
	}
	sh.root.Put("/etc/resolv.conf", resolvConf)
	sh.root.Put("/etc/hosts", vfs.NewFile(w.hostsFile(), 0o644))
	sh.root.Put("/dev/shm", vfs.NewDir(0o777))
	sh.root.Put(cmp.Or(c.spec.TerminationMessagePath, corev1.TerminationMessagePathDefault), vfs.NewFile("", 0o666))

	console := c.run.console
	output := vfs.Device{
		Open: func() io.Reader { return strings.NewReader("") },
		Write: func(data []byte) error {
			_, err := console.Write(data)
			return err
		},
	}
	sh.root.Put("/proc/1/fd/1", vfs.NewDevice(output))
	sh.root.Put("/proc/1/fd/2", vfs.NewDevice(output))
}

// kernelMounts returns the mounts of /proc/sys. A container sees the node's sysctls, except for those of its own
// network namespace and those that the pod's spec sets.
func (w *worker) kernelMounts(privileged bool) []vfs.Mount {
	podSysctls := ptr.Deref(w.pod.Spec.SecurityContext, corev1.PodSecurityContext{}).Sysctls
	if w.sandbox.sysctls == nil {
		w.sandbox.sysctls = host.NewSysctlTree()
		for _, s := range podSysctls {
			w.sandbox.sysctls.Put(busybox.SysctlPath(s.Name), host.NewSysctlFile(s.Value))
		}
	}
	mounts := []vfs.Mount{{Path: busybox.SysctlRoot, Node: w.kubelet.host.Sysctls}}
	mountOwn := func(name string) {
		own := vfs.Mount{Path: path.Join(busybox.SysctlRoot, name), Node: w.sandbox.sysctls.Ensure(name)}
		mounts = append(mounts, own)
	}
	if !w.pod.Spec.HostNetwork {
		mountOwn("net")
	}
	for _, s := range podSysctls {
		mountOwn(busybox.SysctlPath(s.Name))
	}
	for i := range mounts {
		mounts[i].ReadOnly = !privileged
		mounts[i].Partial = func() string { return "a setting of the node's kernel" }
	}
	return mounts
}

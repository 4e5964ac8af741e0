package kubelet

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// hostPathOf returns the path of the node that a volume mounts, or nil if it mounts none. In a lab that may also be the
// hostPath or the local path of a claim's PersistentVolume.
func (w *worker) hostPathOf(v corev1.Volume) *corev1.HostPathVolumeSource {
	f := w.kubelet.fleet
	if w.claimName(v) == "" || !f.Lab {
		return v.HostPath
	}
	claim, err := f.claims.PersistentVolumeClaims(w.pod.Namespace).Get(w.claimName(v))
	if err != nil {
		return nil
	}
	volume, err := f.volumes.Get(claim.Spec.VolumeName)
	if err != nil {
		return nil
	}
	if local := volume.Spec.Local; local != nil {
		return &corev1.HostPathVolumeSource{Path: local.Path}
	}
	return volume.Spec.HostPath
}

// filesAt returns the file or the directory that a hostPath volume mounts. One that is missing is made.
func (k *kubelet) filesAt(source *corev1.HostPathVolumeSource) *vfs.Node {
	isFile := ptr.Deref(source.Type, "") == corev1.HostPathFileOrCreate
	if isFile && !k.host.System.FileExists(source.Path) {
		k.host.Root.Put(source.Path, vfs.NewFile("", 0o644))
	}
	return k.host.Root.Ensure(source.Path)
}

// systemPath matches the paths at which a real node has much that a simulated one lacks.
var systemPath = regexp.MustCompile(
	`^/(bin|boot|dev|etc|lib|lib64|opt/cni|proc|run|sbin|sys|usr|var/(lib|log|run))(/|$)`)

// checkHostPath refuses a path that is not of the volume's type. Only the nodes of the built-in cluster are known well
// enough for that. It has the message of checkTypeInternal in k8s.io/kubernetes/pkg/volume/hostpath/host_path.go.
func (k *kubelet) checkHostPath(source *corev1.HostPathVolumeSource) error {
	if !k.fleet.Lab || k.fleet.Copied || systemPath.MatchString(path.Clean(source.Path)) {
		return nil
	}
	info, err := k.host.System.Files.Stat(source.Path)
	is := func(mode fs.FileMode) bool { return err == nil && info.Mode().Type() == mode }
	var wanted string
	switch pathType := ptr.Deref(source.Type, ""); {
	case pathType == corev1.HostPathDirectory, pathType == corev1.HostPathDirectoryOrCreate && err == nil:
		if !is(fs.ModeDir) {
			wanted = "directory"
		}
	case pathType == corev1.HostPathFile, pathType == corev1.HostPathFileOrCreate && err == nil:
		if !is(0) {
			wanted = "file"
		}
	}
	if wanted != "" {
		return fmt.Errorf("hostPath type check failed: %s is not a %s", source.Path, wanted)
	}
	return nil
}

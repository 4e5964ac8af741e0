package observe

import (
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
)

// Reclaim is a PersistentVolume at the moment that it was handed over to have its data erased.
type Reclaim struct {
	At     time.Time
	Volume *corev1.PersistentVolume
	// WasBound is set if the volume was bound to a claim at some time since the mark.
	WasBound bool
}

// deletablePath matches the only directories that upstream's hostPath plugin deletes.
var deletablePath = regexp.MustCompile("/tmp/.+")

// ErasedOnRelease reports whether a volume's data is erased once its claim is gone.
// That takes a reclaim policy other than Retain, and a driver or plugin that carries it out.
func ErasedOnRelease(pv *corev1.PersistentVolume) bool {
	switch pv.Spec.PersistentVolumeReclaimPolicy {
	case corev1.PersistentVolumeReclaimDelete:
		return hasExternalProvisioner(pv) || pv.Annotations[volume.AnnDynamicallyProvisioned] != "" ||
			pv.Spec.HostPath != nil && deletablePath.MatchString(pv.Spec.HostPath.Path)
	case corev1.PersistentVolumeReclaimRecycle:
		return pv.Spec.HostPath != nil || pv.Spec.NFS != nil // no other plugin has a recycler
	}
	return false
}

// BeingErased reports whether a volume is in the state in which its data is deleted or recycled.
func BeingErased(pv *corev1.PersistentVolume) bool {
	switch pv.Status.Phase {
	case corev1.VolumeReleased:
		return ErasedOnRelease(pv)
	case corev1.VolumeFailed:
		// The controller manager tries a Failed volume again. An external provisioner does not.
		recycled := pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle
		return ErasedOnRelease(pv) && (recycled || !hasExternalProvisioner(pv))
	}
	return false
}

// hasExternalProvisioner reports whether the controller manager leaves a volume's deletion to a driver.
// A CSI driver deletes statically provisioned volumes too: see isProvisionerForVolume in
// sigs.k8s.io/sig-storage-lib-external-provisioner.
func hasExternalProvisioner(pv *corev1.PersistentVolume) bool {
	provisioner := pv.Annotations[volume.AnnDynamicallyProvisioned]
	return pv.Spec.CSI != nil || pv.Annotations[volume.AnnMigratedTo] != "" ||
		provisioner != "" && !strings.HasPrefix(provisioner, "kubernetes.io/")
}

// volume takes in a volume's change. old is nil for a new volume. A driver acts at once,
// so a reclaim stays on record even if the policy is set back to Retain a moment later.
func (j *journal) volume(old, pv *corev1.PersistentVolume) {
	if old != nil && old.Status.Phase == corev1.VolumeBound {
		j.boundVolumes.Insert(pv.UID)
	}
	if BeingErased(pv) && (old == nil || !BeingErased(old)) {
		j.reclaims = append(j.reclaims, Reclaim{At: j.clock(), Volume: pv, WasBound: j.boundVolumes.Has(pv.UID)})
	}
}

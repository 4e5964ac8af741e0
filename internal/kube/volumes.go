package kube

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
)

// ClaimRef returns the spec.claimRef of a PersistentVolume that is for a claim.
func ClaimRef(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1",
		Kind:       KindPersistentVolumeClaim.Kind,
		Namespace:  claim.Namespace,
		Name:       claim.Name,
		UID:        claim.UID,
	}
}

// deletablePath matches the only directories that k8s.io/kubernetes/pkg/volume/hostpath/host_path.go deletes.
var deletablePath = regexp.MustCompile("/tmp/.+")

// VolumeIsErasedOnRelease reports whether a volume's data is erased once its claim is gone.
// That takes a reclaim policy other than Retain, and a driver or plugin that carries it out.
func VolumeIsErasedOnRelease(pv *corev1.PersistentVolume) bool {
	switch pv.Spec.PersistentVolumeReclaimPolicy {
	case corev1.PersistentVolumeReclaimDelete:
		return hasExternalProvisioner(pv) || pv.Annotations[volume.AnnDynamicallyProvisioned] != "" ||
			pv.Spec.HostPath != nil && deletablePath.MatchString(pv.Spec.HostPath.Path)
	case corev1.PersistentVolumeReclaimRecycle:
		return pv.Spec.HostPath != nil || pv.Spec.NFS != nil // no other plugin has a recycler
	}
	return false
}

// VolumeIsBeingErased reports whether a volume is in the state in which its data is deleted or recycled.
func VolumeIsBeingErased(pv *corev1.PersistentVolume) bool {
	switch pv.Status.Phase {
	case corev1.VolumeReleased:
		return VolumeIsErasedOnRelease(pv)
	case corev1.VolumeFailed:
		// The controller manager tries a Failed volume again. An external provisioner does not.
		recycled := pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle
		return VolumeIsErasedOnRelease(pv) && (recycled || !hasExternalProvisioner(pv))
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

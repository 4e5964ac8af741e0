package standin

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// needsProvisioning reports whether the volume binder has left claim to an external provisioner.
func (d csiDrivers) needsProvisioning(claim *corev1.PersistentVolumeClaim) bool {
	if claim.DeletionTimestamp != nil || d.env.Source.wasNeglected(claim) {
		return false
	}
	return claim.Spec.VolumeName == "" && claim.Annotations[volume.AnnStorageProvisioner] != ""
}

// canProvision reports whether the StorageClass of claim exists, and has its first consumer if it waits for one.
func (d csiDrivers) canProvision(claim *corev1.PersistentVolumeClaim) bool {
	class, err := d.classes.Get(volume.GetPersistentVolumeClaimClass(claim))
	if err != nil {
		return false
	}
	waitsForConsumer := ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	return !waitsForConsumer || claim.Annotations[volume.AnnSelectedNode] != ""
}

// provision creates a volume that is reserved for claim. The volume binder then binds the two.
func (d csiDrivers) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	class, err := d.classes.Get(volume.GetPersistentVolumeClaimClass(claim))
	if err != nil {
		return err
	}
	d.env.Assumed.Note("These StorageClasses provision whatever is claimed", class.Name)
	pv := volumeFor(claim, class)
	pv.Spec.NodeAffinity = d.nodeAffinity(claim, class)
	_, err = d.env.Clients.Kube.CoreV1().PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	provisioner := claim.Annotations[volume.AnnStorageProvisioner]
	// A provisioner's name may have a slash, and a driver's name may not.
	driver := strings.ReplaceAll(provisioner, "/", ".")
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Annotations: map[string]string{volume.AnnDynamicallyProvisioned: provisioner},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      requestedCapacity(claim),
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			VolumeAttributesClassName:     claim.Spec.VolumeAttributesClassName,
			StorageClassName:              class.Name,
			MountOptions:                  class.MountOptions,
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			ClaimRef:                      kube.ClaimRef(claim),
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name},
			},
		},
	}
}

// nodeAffinity says on which nodes the new volume of claim can be used. It returns nil for all nodes.
func (d csiDrivers) nodeAffinity(
	claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass,
) *corev1.VolumeNodeAffinity {
	if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		return nil
	}
	// A class waits for its first consumer because its volumes stay where they are made.
	required := d.topologyOf(claim.Annotations[volume.AnnSelectedNode], class.Provisioner)
	switch {
	case len(required) > 0:
		d.env.Assumed.Note("Volumes of these StorageClasses stay in the zone of their first pod", class.Name)
	case len(class.AllowedTopologies) > 0:
		for _, allowed := range class.AllowedTopologies[0].MatchLabelExpressions {
			required = append(required, labelIs(allowed.Key, allowed.Values[0]))
		}
	default:
		return nil
	}
	terms := []corev1.NodeSelectorTerm{{MatchExpressions: required}}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
}

// topologyOf selects the nodes in the topology that a driver reports for a node, or else in the node's zone.
// It returns nil if there is no such node, or if the node has no label for either.
func (d csiDrivers) topologyOf(nodeName, driverName string) []corev1.NodeSelectorRequirement {
	node, err := d.nodes.Get(nodeName)
	if err != nil {
		return nil
	}
	keys := []string{corev1.LabelTopologyZone}
	if csiNode, err := d.csiNodes.Get(nodeName); err == nil {
		for _, driver := range csiNode.Spec.Drivers {
			if driver.Name == driverName && len(driver.TopologyKeys) > 0 {
				keys = driver.TopologyKeys
			}
		}
	}
	var required []corev1.NodeSelectorRequirement
	for _, key := range keys {
		if value := node.Labels[key]; value != "" {
			required = append(required, labelIs(key, value))
		}
	}
	return required
}

func labelIs(key, value string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
}

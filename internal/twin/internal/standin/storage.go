package standin

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
)

// storageDelay is how long a driver takes to provision, attach, grow or delete.
const storageDelay = 2 * time.Second

// storage does the work of a CSI driver's sidecars, for every driver. Upstream's
// controllers decide what to provision and attach.
type storage struct{ Cluster }

func startStorage(ctx context.Context, c Cluster) error {
	core, storageAPI := c.Informers.Core().V1(), c.Informers.Storage().V1()
	s := storage{c}
	return errors.Join(
		react(ctx, storageDelay, s.serveClaims, core.PersistentVolumeClaims().Informer(), storageAPI.StorageClasses().Informer()),
		react(ctx, storageDelay, s.reclaimVolumes, core.PersistentVolumes().Informer()),
		react(ctx, storageDelay, s.attachVolumes, storageAPI.VolumeAttachments().Informer()),
	)
}

func (s storage) serveClaims(ctx context.Context) error {
	claims, err := s.Informers.Core().V1().PersistentVolumeClaims().Lister().List(labels.Everything())
	for _, claim := range claims {
		switch {
		case claim.DeletionTimestamp != nil, s.neglected(claim):
		case claim.Spec.VolumeName == "" && claim.Annotations[volume.AnnStorageProvisioner] != "":
			err = errors.Join(err, s.provision(ctx, claim))
		case claim.Status.Phase == corev1.ClaimBound && claim.Spec.Resources.Requests.Storage().Cmp(*claim.Status.Capacity.Storage()) > 0:
			err = errors.Join(err, s.grow(ctx, claim))
		}
	}
	return err
}

func (s storage) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	class, err := s.Informers.Storage().V1().StorageClasses().Lister().Get(volume.GetPersistentVolumeClaimClass(claim))
	if err != nil {
		return err
	}
	if ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer && claim.Annotations[volume.AnnSelectedNode] == "" {
		return nil
	}
	name, driver := "pvc-"+string(claim.UID), claim.Annotations[volume.AnnStorageProvisioner]
	s.Assumed.Note("These StorageClasses provision whatever is claimed", class.Name)
	_, err = s.Client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{volume.AnnDynamicallyProvisioned: driver}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:    corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName: class.Name, MountOptions: class.MountOptions,
			VolumeAttributesClassName:     claim.Spec.VolumeAttributesClassName,
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			NodeAffinity:                  s.topology(class, claim),
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				// A provisioner's name may have a slash, and a driver's may not.
				CSI: &corev1.CSIPersistentVolumeSource{Driver: strings.ReplaceAll(driver, "/", "."), VolumeHandle: name},
			},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// topology says where a new volume can be used. A class waits for its first
// consumer because its volumes stay where they are made: within the topology
// that its driver reports for the node, or else the node's zone.
func (s storage) topology(class *storagev1.StorageClass, claim *corev1.PersistentVolumeClaim) *corev1.VolumeNodeAffinity {
	var within []corev1.NodeSelectorRequirement
	in := func(key, value string) {
		within = append(within, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	node, err := s.Informers.Core().V1().Nodes().Lister().Get(claim.Annotations[volume.AnnSelectedNode])
	switch {
	case slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany):
		return nil
	case err == nil && len(s.topologyKeys(class, node)) > 0:
		s.Assumed.Note("Volumes of these StorageClasses stay in the zone of their first pod", class.Name)
		for _, key := range s.topologyKeys(class, node) {
			in(key, node.Labels[key])
		}
	case len(class.AllowedTopologies) > 0:
		for _, allowed := range class.AllowedTopologies[0].MatchLabelExpressions {
			in(allowed.Key, allowed.Values[0])
		}
	default:
		return nil
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: within}}}}
}

func (s storage) topologyKeys(class *storagev1.StorageClass, node *corev1.Node) []string {
	keys := []string{corev1.LabelTopologyZone}
	if csi, err := s.Informers.Storage().V1().CSINodes().Lister().Get(node.Name); err == nil {
		for _, driver := range csi.Spec.Drivers {
			if driver.Name == class.Provisioner && len(driver.TopologyKeys) > 0 {
				keys = slices.Clone(driver.TopologyKeys)
			}
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return node.Labels[key] == "" })
}

func (s storage) grow(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	size := corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()}
	volumes := s.Client.CoreV1().PersistentVolumes()
	pv, err := volumes.Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pv.Spec.Capacity = size
	if _, err := volumes.Update(ctx, pv, metav1.UpdateOptions{}); err != nil {
		return err
	}
	claim = claim.DeepCopy()
	claim.Status.Capacity = size
	_, err = s.Client.CoreV1().PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

// driverFinalizer matches the finalizers of the CSI sidecars.
func driverFinalizer(name string) bool {
	return strings.HasPrefix(name, "external-attacher/") || name == volume.PVDeletionProtectionFinalizer
}

func (s storage) reclaimVolumes(ctx context.Context) error {
	client := s.Client.CoreV1().PersistentVolumes()
	volumes, err := s.Informers.Core().V1().PersistentVolumes().Lister().List(labels.Everything())
	for _, pv := range volumes {
		switch {
		case s.neglected(pv):
		case pv.DeletionTimestamp == nil && observe.BeingErased(pv):
			err = errors.Join(err, s.erase(ctx, pv))
		case pv.DeletionTimestamp != nil && pv.Status.Phase != corev1.VolumeBound && slices.ContainsFunc(pv.Finalizers, driverFinalizer):
			pv = pv.DeepCopy()
			pv.Finalizers = slices.DeleteFunc(pv.Finalizers, driverFinalizer)
			_, failed := client.Update(ctx, pv, metav1.UpdateOptions{})
			err = errors.Join(err, failed)
		}
	}
	return err
}

// erase deletes a released volume, or recycles it, which leaves it empty and free for another claim.
func (s storage) erase(ctx context.Context, pv *corev1.PersistentVolume) error {
	client := s.Client.CoreV1().PersistentVolumes()
	if pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		return client.Delete(ctx, pv.Name, metav1.DeleteOptions{})
	}
	pv = pv.DeepCopy()
	if metav1.HasAnnotation(pv.ObjectMeta, volume.AnnBoundByController) {
		pv.Spec.ClaimRef = nil
		delete(pv.Annotations, volume.AnnBoundByController)
	} else if pv.Spec.ClaimRef != nil {
		pv.Spec.ClaimRef.UID = "" // it stays reserved for the claim that its author named
	}
	_, err := client.Update(ctx, pv, metav1.UpdateOptions{})
	return err
}

func (s storage) attachVolumes(ctx context.Context) error {
	client := s.Client.StorageV1().VolumeAttachments()
	attachments, err := s.Informers.Storage().V1().VolumeAttachments().Lister().List(labels.Everything())
	for _, a := range attachments {
		var failed error
		switch a = a.DeepCopy(); {
		case s.neglected(a):
		case a.DeletionTimestamp != nil:
			a.Finalizers = slices.DeleteFunc(a.Finalizers, driverFinalizer)
			_, failed = client.Update(ctx, a, metav1.UpdateOptions{})
		case !a.Status.Attached:
			a.Status.Attached = true
			_, failed = client.UpdateStatus(ctx, a, metav1.UpdateOptions{})
		}
		err = errors.Join(err, failed)
	}
	return err
}

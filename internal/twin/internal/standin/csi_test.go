package standin

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

const testDriver = "disk.example.com"

func storageOf(size string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
}

// claimOf returns a claim for 2Gi that the volume binder has left to a provisioner.
func claimOf(name, class string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(name)}
	claim.Annotations = map[string]string{volume.AnnStorageProvisioner: testDriver}
	claim.Spec.StorageClassName = &class
	claim.Spec.Resources.Requests = storageOf("2Gi")
	return claim
}

func classOf(name string, mode storagev1.VolumeBindingMode) *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: testDriver, VolumeBindingMode: &mode,
	}
}

// volume returns the PersistentVolume of that name, or nil.
func (f *fakeTwin) volume(name string) *corev1.PersistentVolume {
	f.Helper()
	pv, err := f.kube.CoreV1().PersistentVolumes().Get(f.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	f.check(err)
	return pv
}

func TestAClaimIsProvisionedOnceItsClassExists(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.add(claimOf("data", "fast"))
		f.start()
		f.wait(time.Minute)
		if f.volume("pvc-data") != nil {
			f.Fatal("a claim was provisioned with no class")
		}
		f.add(classOf("fast", storagev1.VolumeBindingImmediate))
		f.wait(csiDelay)
		pv := f.volume("pvc-data")
		if pv == nil || pv.Spec.ClaimRef.UID != "data" || pv.Spec.Capacity.Storage().String() != "2Gi" {
			f.Fatalf("the volume is %+v", pv)
		}
		f.wantAssumed("fast")
	})
}

func TestAVolumeStaysInTheTopologyOfItsFirstPod(t *testing.T) {
	labels := map[string]string{corev1.LabelTopologyZone: "a", "example.com/rack": "7"}
	tests := []struct {
		name         string
		topologyKeys []string
		accessMode   corev1.PersistentVolumeAccessMode
		// wantKey is the label that the volume is tied to, if there is one.
		wantKey string
	}{
		{"the zone by default", nil, corev1.ReadWriteOnce, corev1.LabelTopologyZone},
		{"what the driver reports", []string{"example.com/rack"}, corev1.ReadWriteOnce, "example.com/rack"},
		{"anywhere if it is shared", nil, corev1.ReadWriteMany, ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			run(t, func(f *fakeTwin) {
				node := metav1.ObjectMeta{Name: "node", Labels: labels}
				drivers := []storagev1.CSINodeDriver{{Name: testDriver, TopologyKeys: test.topologyKeys}}
				placed := claimOf("placed", "zonal")
				placed.Annotations[volume.AnnSelectedNode] = "node"
				placed.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{test.accessMode}
				f.add(&corev1.Node{ObjectMeta: node}, classOf("zonal", storagev1.VolumeBindingWaitForFirstConsumer),
					&storagev1.CSINode{ObjectMeta: node, Spec: storagev1.CSINodeSpec{Drivers: drivers}},
					placed, claimOf("unused", "zonal"))
				f.start()
				f.wait(csiDelay)

				if f.volume("pvc-unused") != nil {
					f.Error("a claim was provisioned before its first pod")
				}
				var required corev1.NodeSelectorRequirement
				if affinity := f.volume("pvc-placed").Spec.NodeAffinity; affinity != nil {
					required = affinity.Required.NodeSelectorTerms[0].MatchExpressions[0]
				}
				if required.Key != test.wantKey || test.wantKey != "" && required.Values[0] != labels[test.wantKey] {
					f.Errorf("the volume requires %+v", required)
				}
			})
		})
	}
}

func TestAClaimIsExpanded(t *testing.T) {
	run(t, func(f *fakeTwin) {
		claim := claimOf("data", "fast")
		claim.Spec.VolumeName = "disk"
		claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: storageOf("1Gi")}
		f.add(claim, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}})
		f.start()
		f.wait(csiDelay)
		claim, err := f.kube.CoreV1().PersistentVolumeClaims("shop").Get(f.Context(), "data", metav1.GetOptions{})
		f.check(err)
		claimSize, volumeSize := claim.Status.Capacity.Storage(), f.volume("disk").Spec.Capacity.Storage()
		if claimSize.String() != "2Gi" || volumeSize.String() != "2Gi" {
			f.Errorf("the claim has %s, and the volume %s", claimSize, volumeSize)
		}
	})
}

func releasedVolume(name string, policy corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pv.Annotations = map[string]string{volume.AnnDynamicallyProvisioned: testDriver, volume.AnnBoundByController: "yes"}
	pv.Spec.PersistentVolumeReclaimPolicy = policy
	pv.Spec.NFS = &corev1.NFSVolumeSource{}
	pv.Spec.ClaimRef = &corev1.ObjectReference{Name: "data"}
	pv.Status.Phase = corev1.VolumeReleased
	return pv
}

func TestReleasedVolumesFollowTheirReclaimPolicy(t *testing.T) {
	run(t, func(f *fakeTwin) {
		terminating := releasedVolume("terminating", corev1.PersistentVolumeReclaimDelete)
		terminating.DeletionTimestamp = new(metav1.Now())
		terminating.Finalizers = []string{volume.PVDeletionProtectionFinalizer}
		f.add(terminating,
			releasedVolume("deleted", corev1.PersistentVolumeReclaimDelete),
			releasedVolume("recycled", corev1.PersistentVolumeReclaimRecycle),
			releasedVolume("retained", corev1.PersistentVolumeReclaimRetain))
		f.start()
		f.wait(csiDelay)
		if f.volume("deleted") != nil {
			f.Error("a volume with the policy Delete remains")
		}
		if f.volume("recycled").Spec.ClaimRef != nil || f.volume("retained").Spec.ClaimRef == nil {
			f.Error("the recycled volume, and only that one, must be free for another claim")
		}
		if finalizers := f.volume("terminating").Finalizers; len(finalizers) > 0 {
			f.Errorf("a volume that is being deleted is held by %v", finalizers)
		}
	})
}

func TestVolumesAreAttachedAndDetached(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.add(
			&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "new"}},
			&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{
				Name: "old", DeletionTimestamp: new(metav1.Now()), Finalizers: []string{"external-attacher/disk"},
			}})
		f.start()
		f.wait(csiDelay)
		list, err := f.kube.StorageV1().VolumeAttachments().List(f.Context(), metav1.ListOptions{})
		f.check(err)
		for _, attachment := range list.Items {
			if attachment.Status.Attached != (attachment.Name == "new") || len(attachment.Finalizers) > 0 {
				f.Errorf("got %+v", attachment)
			}
		}
	})
}

func TestCSIDriversSwitchedOff(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.add(claimOf("data", "fast"), classOf("fast", storagev1.VolumeBindingImmediate),
			releasedVolume("released", corev1.PersistentVolumeReclaimDelete))
		f.start(standins.CSIDrivers.Name)
		f.wait(time.Minute)
		if f.volume("pvc-data") != nil || f.volume("released") == nil {
			f.Error("a volume was provisioned or deleted")
		}
		f.wantUndone("PersistentVolume released", "PersistentVolumeClaim shop/data")
	})
}

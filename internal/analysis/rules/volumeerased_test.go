package rules

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
)

// csiVolume returns a volume of the claim shop/db-0-data. All such volumes stand for the same disk.
func csiVolume(
	name string, phase corev1.PersistentVolumePhase, policy corev1.PersistentVolumeReclaimPolicy,
) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
	pv.Spec.PersistentVolumeReclaimPolicy = policy
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "disk", VolumeHandle: "disk-1"}
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: "db-0-data", UID: "claim"}
	pv.Status.Phase = phase
	return pv
}

func TestErasedVolumeIsALossOnlyIfItsDataWouldHaveStayed(t *testing.T) {
	bound := csiVolume("pv", corev1.VolumeBound, corev1.PersistentVolumeReclaimDelete)
	erased := csiVolume("pv", corev1.VolumeReleased, corev1.PersistentVolumeReclaimDelete)
	retained := csiVolume("pv", corev1.VolumeReleased, corev1.PersistentVolumeReclaimRetain)
	renamed := csiVolume("other", corev1.VolumeReleased, corev1.PersistentVolumeReclaimRetain)

	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0-data", UID: "claim"},
	}
	terminating, owned := claim.DeepCopy(), claim.DeepCopy()
	terminating.DeletionTimestamp = &metav1.Time{Time: start}
	owned.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Pod", Name: "db-0", UID: "pod", Controller: new(true)},
	}

	user := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0", UID: "pod"}}
	user.Spec.Volumes = []corev1.Volume{{Name: "data"}}
	ephemeralUser := user.DeepCopy()
	ephemeralUser.Spec.Volumes[0].Ephemeral = &corev1.EphemeralVolumeSource{}
	user.Spec.Volumes[0].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
	leavingUser := user.DeepCopy()
	leavingUser.DeletionTimestamp = &metav1.Time{Time: start}

	for name, test := range map[string]struct {
		before []metav1.Object
		lost   bool
	}{
		"it was bound":                           {[]metav1.Object{bound, claim}, true},
		"it was retained":                        {[]metav1.Object{retained}, true},
		"its storage had another name":           {[]metav1.Object{renamed}, true},
		"a running pod held its claim":           {[]metav1.Object{bound, terminating, user}, true},
		"its claim only looks ephemeral":         {[]metav1.Object{bound, owned, user}, true},
		"the change provisioned it":              {nil, false},
		"it was being erased already":            {[]metav1.Object{erased}, false},
		"its claim and its pod were both going":  {[]metav1.Object{bound, terminating, leavingUser}, false},
		"it was the ephemeral volume of its pod": {[]metav1.Object{bound, owned, ephemeralUser}, false},
	} {
		t.Run(name, func(t *testing.T) {
			e := rehearsalOf()
			e.Before = stateOf(start, test.before...)
			e.History.Reclaims = []observe.Reclaim{{Volume: erased, WasBound: true}}
			e.History.DeletedClaims = map[types.UID]*corev1.PersistentVolumeClaim{claim.UID: claim}
			found := volumeLosses(evidence.NewCase(e))
			if lost := len(found) > 0; lost != test.lost {
				t.Errorf("lost is %t, want %t: %+v", lost, test.lost, found)
			}
		})
	}
}

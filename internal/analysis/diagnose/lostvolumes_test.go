package diagnose

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/analysis/observe"
)

func csiVolume(uid types.UID, phase corev1.PersistentVolumePhase, policy corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: string(uid), UID: uid},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeReclaimPolicy: policy,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk", VolumeHandle: "disk-1"}},
			ClaimRef:                      &corev1.ObjectReference{Namespace: "shop", Name: "db-0-data", UID: "claim"},
		},
		Status: corev1.PersistentVolumeStatus{Phase: phase},
	}
}

func TestErasedVolumeIsALossOnlyIfItsDataWouldHaveStayed(t *testing.T) {
	const retain, erase = corev1.PersistentVolumeReclaimRetain, corev1.PersistentVolumeReclaimDelete
	now := metav1.Now()
	bound := csiVolume("pv", corev1.VolumeBound, erase)
	erased := csiVolume("pv", corev1.VolumeReleased, erase)

	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0-data", UID: "claim"}}
	terminating, owned := claim.DeepCopy(), claim.DeepCopy()
	terminating.DeletionTimestamp = &now
	owned.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Name: "db-0", UID: "pod", Controller: new(true)}}

	user := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0", UID: "pod"}}
	user.Spec.Volumes = []corev1.Volume{{Name: "data"}}
	ephemeralUser := user.DeepCopy()
	ephemeralUser.Spec.Volumes[0].Ephemeral = &corev1.EphemeralVolumeSource{}
	user.Spec.Volumes[0].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
	leavingUser := user.DeepCopy()
	leavingUser.DeletionTimestamp = &now

	for name, test := range map[string]struct {
		before []metav1.Object
		lost   bool
	}{
		"it was bound":                           {[]metav1.Object{bound, claim}, true},
		"it was retained":                        {[]metav1.Object{csiVolume("pv", corev1.VolumeReleased, retain)}, true},
		"its storage had another name":           {[]metav1.Object{csiVolume("other", corev1.VolumeReleased, retain)}, true},
		"a running pod held its claim":           {[]metav1.Object{bound, terminating, user}, true},
		"its claim only looks ephemeral":         {[]metav1.Object{bound, owned, user}, true},
		"the change provisioned it":              {nil, false},
		"it was being erased already":            {[]metav1.Object{erased}, false},
		"its claim and its pod were both going":  {[]metav1.Object{bound, terminating, leavingUser}, false},
		"it was the ephemeral volume of its pod": {[]metav1.Object{bound, owned, ephemeralUser}, false},
	} {
		t.Run(name, func(t *testing.T) {
			j := judge{Case: &Case{
				Before: observe.NewState(now.Time, slices.Values(test.before)),
				After:  observe.NewState(now.Add(time.Minute), slices.Values([]metav1.Object{})),
				History: &observe.History{
					Reclaims:      []observe.Reclaim{{Volume: erased, WasBound: true}},
					DeletedClaims: map[types.UID]*corev1.PersistentVolumeClaim{claim.UID: claim},
				},
			}}
			j.lostVolumes()
			if lost := len(j.Findings) > 0; lost != test.lost {
				t.Errorf("lost is %t, want %t: %+v", lost, test.lost, j.Findings)
			}
		})
	}
}

package observe

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestRetainingAVolumeAgainComesTooLate(t *testing.T) {
	retained := &corev1.PersistentVolume{Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeReleased}}
	retained.Spec.CSI = &corev1.CSIPersistentVolumeSource{}
	retained.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	deleted := retained.DeepCopy()
	deleted.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete

	j := newJournal(time.Now)
	j.volume(retained, deleted)
	j.volume(deleted, deleted)
	j.volume(deleted, retained)
	if got := j.history(owners{}).Reclaims; len(got) != 1 || got[0].Volume != deleted {
		t.Errorf("got %+v, want one reclaim under the policy Delete", got)
	}
}

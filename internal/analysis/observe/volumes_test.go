package observe

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
)

func TestBeingErased(t *testing.T) {
	type source = corev1.PersistentVolumeSource
	csi, nfs := source{CSI: &corev1.CSIPersistentVolumeSource{}}, source{NFS: &corev1.NFSVolumeSource{}}
	hostPath := func(path string) source { return source{HostPath: &corev1.HostPathVolumeSource{Path: path}} }
	for name, test := range map[string]struct {
		source      source
		provisioner string
		policy      corev1.PersistentVolumeReclaimPolicy
		phase       corev1.PersistentVolumePhase
		want        bool
	}{
		"static CSI":               {csi, "", "Delete", "Released", true},
		"retained":                 {csi, "disk", "Retain", "Released", false},
		"bound":                    {csi, "disk", "Delete", "Bound", false},
		"failed CSI":               {csi, "disk", "Delete", "Failed", false},
		"CSI has no recycler":      {csi, "disk", "Recycle", "Released", false},
		"static NFS":               {nfs, "", "Delete", "Released", false},
		"provisioned NFS":          {nfs, "acme.test/nfs", "Delete", "Released", true},
		"recycled NFS":             {nfs, "", "Recycle", "Failed", true},
		"hostPath below /tmp":      {hostPath("/tmp/data"), "", "Delete", "Failed", true},
		"hostPath in other places": {hostPath("/srv/data"), "", "Delete", "Released", false},
	} {
		pv := &corev1.PersistentVolume{}
		pv.Annotations = map[string]string{volume.AnnDynamicallyProvisioned: test.provisioner}
		pv.Spec.PersistentVolumeSource, pv.Spec.PersistentVolumeReclaimPolicy, pv.Status.Phase = test.source, test.policy, test.phase
		if got := BeingErased(pv); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}

func TestRetainingAVolumeAgainComesTooLate(t *testing.T) {
	retained := &corev1.PersistentVolume{Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeReleased}}
	retained.Spec.CSI, retained.Spec.PersistentVolumeReclaimPolicy = &corev1.CSIPersistentVolumeSource{}, corev1.PersistentVolumeReclaimRetain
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

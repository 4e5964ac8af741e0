package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
)

func TestVolumeIsBeingErased(t *testing.T) {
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
		pv.Spec.PersistentVolumeSource = test.source
		pv.Spec.PersistentVolumeReclaimPolicy = test.policy
		pv.Status.Phase = test.phase
		if got := VolumeIsBeingErased(pv); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}

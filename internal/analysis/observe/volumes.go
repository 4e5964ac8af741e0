package observe

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

// Reclaim is a PersistentVolume at the moment that it was handed over to have its data erased.
type Reclaim struct {
	At     time.Time
	Volume *corev1.PersistentVolume
	// WasBound is set if the volume was bound to a claim at some time since the mark.
	WasBound bool
}

// volume takes in a volume's change. old is nil for a new volume. A driver acts at once,
// so a reclaim stays on record even if the policy is set back to Retain a moment later.
func (j *journal) volume(old, pv *corev1.PersistentVolume) {
	if old != nil && old.Status.Phase == corev1.VolumeBound {
		j.boundVolumes.Insert(pv.UID)
	}
	if kube.VolumeIsBeingErased(pv) && (old == nil || !kube.VolumeIsBeingErased(old)) {
		j.reclaims = append(j.reclaims, Reclaim{At: j.clock(), Volume: pv, WasBound: j.boundVolumes.Has(pv.UID)})
	}
}

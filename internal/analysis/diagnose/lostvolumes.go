package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// volumeLoss is a volume whose data the change erases.
type volumeLoss struct {
	volume *corev1.PersistentVolume
	// claim is nil if the volume had lost its claim before the change.
	claim *corev1.PersistentVolumeClaim
	// origin is the object whose deletion or update led to the loss.
	origin kube.Ref
	at     time.Time
	// pending is set if the claim is still Terminating, so that the data has yet to go.
	pending bool
}

// object is what the loss is reported of: the claim, or else the volume.
func (l volumeLoss) object() kube.Ref {
	if l.claim != nil {
		return kube.KindPersistentVolumeClaim.Of(l.claim)
	}
	return kube.KindPersistentVolume.Of(l.volume)
}

// lostVolumes files one finding for all the volumes that are lost in one way.
func (j *judge) lostVolumes() {
	type way struct {
		origin  kube.Ref
		pending bool
	}
	losses := slices.Concat(j.erasedVolumes(), j.doomedVolumes())
	slices.SortStableFunc(losses, func(a, b volumeLoss) int { return a.object().Compare(b.object()) })
	var ways []way
	groups := map[way][]volumeLoss{}
	for _, loss := range losses {
		key := way{loss.origin, loss.pending}
		if groups[key] == nil {
			ways = append(ways, key)
		}
		groups[key] = append(groups[key], loss)
	}
	for _, key := range ways {
		j.addLostVolumes(groups[key])
	}
	j.lostClaims()
}

func (j *judge) addLostVolumes(losses []volumeLoss) {
	first, volumes := losses[0], textfmt.Count(len(losses), "volume")
	policy := first.volume.Spec.PersistentVolumeReclaimPolicy
	f := report.Finding{
		Code: report.DataLoss, At: j.since(first.at), Object: first.object(),
		Summary: fmt.Sprintf("The data of %s is gone for good.", volumes),
	}
	why := cause{
		chain:    chainOf(first.origin, first.object(), kube.KindPersistentVolume.Of(first.volume)),
		message:  fmt.Sprintf("its claim was deleted, and its reclaim policy is %s", policy),
		evidence: paths(losses, volumeLoss.object),
		fix: "Back the data up, or first set persistentVolumeReclaimPolicy: Retain on each claim's volume, " +
			"which then stays, and costs, until someone deletes it.",
	}
	for _, loss := range losses {
		why.related = append(why.related, loss.object())
	}
	switch {
	case first.pending:
		f.Summary = fmt.Sprintf("The data of %s goes as soon as nothing holds the claim any more.", volumes)
		why.message = fmt.Sprintf("its claim is Terminating, which cannot be taken back, and its reclaim policy is %s", policy)
	case first.claim == nil:
		why.message = fmt.Sprintf("it is Released, since its claimRef names no claim that exists, and its reclaim policy is %s", policy)
		why.fix = "Back the data up first, or keep persistentVolumeReclaimPolicy: Retain until the volume is Bound again."
	}
	j.addCaused(f, why)
}

// erasedVolumes returns the volumes that were handed over to be deleted or recycled, with data from before the change.
func (j *judge) erasedVolumes() []volumeLoss {
	var losses []volumeLoss
	for _, reclaim := range j.History.Reclaims {
		pv := reclaim.Volume
		if slices.ContainsFunc(losses, func(l volumeLoss) bool { return l.volume.UID == pv.UID }) || !j.heldData(reclaim) {
			continue
		}
		loss := volumeLoss{volume: pv, at: reclaim.At, origin: kube.KindPersistentVolume.Of(pv)}
		if claim := j.deletedClaimOf(pv); claim != nil {
			if j.isEphemeral(claim) {
				continue
			}
			loss.claim, loss.origin = claim, j.whatDeleted(claim)
		}
		losses = append(losses, loss)
	}
	return losses
}

// heldData reports whether a reclaimed volume had data that would have stayed without the change.
func (j *judge) heldData(reclaim observe.Reclaim) bool {
	old := j.volumeBefore(reclaim.Volume)
	if old == nil {
		// A volume that was provisioned during the change is empty. One that arrives with the claimRef of
		// a claim that is gone, as a saved manifest does, stands for storage that was in use elsewhere.
		return !reclaim.WasBound && j.Change.Did(report.Created, kube.KindPersistentVolume.Of(reclaim.Volume))
	}
	if kube.VolumeIsBeingErased(old) {
		return false
	}
	return !isDoomed(j.Before, old) || isHeld(j.Before, claimOf(j.Before, old))
}

// volumeBefore returns the volume that stood for pv's storage before the change, under any name, or nil.
func (j *judge) volumeBefore(pv *corev1.PersistentVolume) *corev1.PersistentVolume {
	if old := observe.Find(j.Before.PVs, "", pv.Name); old != nil && old.UID == pv.UID {
		return old
	}
	for _, old := range j.Before.PVs {
		if sameStorage(old.Spec, pv.Spec) {
			return old
		}
	}
	return nil
}

func sameStorage(a, b corev1.PersistentVolumeSpec) bool {
	if a.CSI != nil && b.CSI != nil {
		return a.CSI.Driver == b.CSI.Driver && a.CSI.VolumeHandle == b.CSI.VolumeHandle
	}
	return equality.Semantic.DeepEqual(a.PersistentVolumeSource, b.PersistentVolumeSource) &&
		equality.Semantic.DeepEqual(a.NodeAffinity, b.NodeAffinity)
}

// doomedVolumes returns the volumes whose data stays only for as long as something holds their Terminating claim.
func (j *judge) doomedVolumes() []volumeLoss {
	var losses []volumeLoss
	for _, pv := range j.After.PVs {
		if !isDoomed(j.After, pv) {
			continue
		}
		old, claim := j.volumeBefore(pv), claimOf(j.After, pv)
		if old != nil && !isDoomed(j.Before, old) && !j.isEphemeral(claim) {
			losses = append(losses, volumeLoss{
				volume: pv, claim: claim, origin: j.whatDeleted(claim), at: claim.DeletionTimestamp.Time, pending: true,
			})
		}
	}
	return losses
}

// isDoomed reports whether pv's claim is Terminating, and will take the data along.
func isDoomed(s *observe.State, pv *corev1.PersistentVolume) bool {
	claim := claimOf(s, pv)
	return claim != nil && claim.DeletionTimestamp != nil && kube.VolumeIsErasedOnRelease(pv)
}

// isHeld reports whether a Terminating claim would stay if nobody did anything.
func isHeld(s *observe.State, claim *corev1.PersistentVolumeClaim) bool {
	if slices.ContainsFunc(claim.Finalizers, func(name string) bool { return name != volumeutil.PVCProtectionFinalizer }) {
		return true
	}
	return slices.ContainsFunc(claimUsers(s, kube.KindPersistentVolumeClaim.Of(claim)), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil || overdue(s, pod)
	})
}

// claimOf returns the claim that pv is bound to in s, or nil.
func claimOf(s *observe.State, pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	ref := pv.Spec.ClaimRef
	if ref == nil {
		return nil
	}
	if claim := observe.Find(s.PVCs, ref.Namespace, ref.Name); claim != nil && claim.UID == ref.UID {
		return claim
	}
	return nil
}

// deletedClaimOf returns the last known state of the claim whose deletion released pv.
// It is nil if that claim did not go during the change.
func (j *judge) deletedClaimOf(pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	if pv.Spec.ClaimRef == nil {
		return nil
	}
	// In a real cluster the volume's watch may be ahead of the claim's.
	return cmp.Or(j.History.DeletedClaims[pv.Spec.ClaimRef.UID], claimOf(j.After, pv))
}

// whatDeleted names the object whose deletion or update made a claim go, which may be the claim itself.
func (j *judge) whatDeleted(claim *corev1.PersistentVolumeClaim) kube.Ref {
	ref := kube.KindPersistentVolumeClaim.Of(claim)
	if j.Change.AskedToDelete(namespaceOf(ref)) {
		return namespaceOf(ref)
	}
	if j.Change.Wrote(ref) {
		return ref
	}
	item := observe.Item{Ref: ref, Resource: corev1.Resource("persistentvolumeclaims"), Object: claim}
	if deleted, ok := j.takenBy(item, map[types.UID]bool{}); ok && deleted.Name != "" {
		return deleted
	}
	// A claim that was Terminating already goes with its last user.
	old := observe.Find(j.Before.PVCs, claim.Namespace, claim.Name)
	if users := claimUsers(j.Before, ref); len(users) > 0 && old != nil && old.DeletionTimestamp != nil {
		return j.Before.WorkloadOf(users[0])
	}
	if len(claim.OwnerReferences) == 0 {
		return ref
	}
	// A StatefulSet that scales down makes each pod the owner of its claims.
	owner := claim.OwnerReferences[0]
	if pod := observe.Find(j.Before.Pods, claim.Namespace, owner.Name); pod != nil && pod.UID == owner.UID {
		return j.Before.WorkloadOf(pod)
	}
	return kube.OwnerRef(claim.Namespace, owner)
}

// isEphemeral reports whether a claim was made for a pod's generic ephemeral volume, and so is meant to go with the pod.
func (j *judge) isEphemeral(claim *corev1.PersistentVolumeClaim) bool {
	if old := observe.Find(j.Before.PVCs, claim.Namespace, claim.Name); old != nil && old.UID == claim.UID {
		claim = old // an owner that the change gave it does not count
	}
	owner := metav1.GetControllerOfNoCopy(claim)
	if !kube.ControllerOf(claim).Is(kube.KindPod) {
		return false
	}
	pod := observe.Find(j.Before.Pods, claim.Namespace, owner.Name)
	if pod == nil {
		return strings.HasPrefix(claim.Name, owner.Name+"-")
	}
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Ephemeral != nil && ephemeral.VolumeClaimName(pod, &v) == claim.Name
	})
}

// lostClaims judges the claims that stay, and whose volume was taken from under them.
func (j *judge) lostClaims() {
	for _, claim := range j.After.PVCs {
		old := observe.Find(j.Before.PVCs, claim.Namespace, claim.Name)
		if claim.Status.Phase != corev1.ClaimLost || old == nil || old.UID != claim.UID || old.Status.Phase != corev1.ClaimBound {
			continue
		}
		if slices.ContainsFunc(j.History.Reclaims, func(r observe.Reclaim) bool { return r.Volume.Name == claim.Spec.VolumeName }) {
			continue // the volume has a finding of its own
		}
		ref := kube.KindPersistentVolumeClaim.Of(claim)
		why := cause{
			chain:  []link{linkTo(ref), volumeLink(claim.Spec.VolumeName)},
			reason: string(corev1.ClaimLost), message: "the volume is gone, or is bound to another claim",
			fix: "Leave a Bound volume its finalizers and its claimRef. " +
				"If its storage is still there, a PersistentVolume of the same name and source brings the data back.",
		}
		j.addCaused(report.Finding{Code: report.DataLoss, Object: ref, Summary: "It loses its volume, so no new pod can reach its data."}, why)
	}
}

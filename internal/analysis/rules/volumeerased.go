package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "volumeerased",
		Serves:   anyChange,
		Codes:    []report.Code{report.DataLoss},
		Findings: volumeLosses,
	})
}

// volumeLoss is a volume whose data the change erases.
type volumeLoss struct {
	volume *corev1.PersistentVolume
	// claim is nil if the volume had lost its claim before the change.
	claim *corev1.PersistentVolumeClaim
	at    time.Time
	way   wayOfLoss
}

// wayOfLoss is shared by the losses that make one finding.
type wayOfLoss struct {
	// origin is the object whose deletion or update led to the loss.
	origin kube.Ref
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

// volumeLosses has one finding for all the volumes whose data is erased, or is bound to be, in one way.
func volumeLosses(e *evidence.Case) []Finding {
	losses := slices.Concat(erasedVolumes(e), volumesToBeErased(e))
	slices.SortStableFunc(losses, func(a, b volumeLoss) int { return a.object().Compare(b.object()) })
	var ways []wayOfLoss
	byWay := map[wayOfLoss][]volumeLoss{}
	for _, loss := range losses {
		if byWay[loss.way] == nil {
			ways = append(ways, loss.way)
		}
		byWay[loss.way] = append(byWay[loss.way], loss)
	}
	var findings []Finding
	for _, way := range ways {
		findings = append(findings, lossOfVolumes(byWay[way]))
	}
	return findings
}

func lossOfVolumes(losses []volumeLoss) Finding {
	first, volumes := losses[0], textfmt.Count(len(losses), "volume")
	summary := fmt.Sprintf("The data of %s is gone for good.", volumes)
	state := "its claim was deleted"
	advice := "Back the data up, or first set persistentVolumeReclaimPolicy: Retain on each claim's volume, " +
		"which then stays, and costs, until someone deletes it."
	if first.way.pending {
		summary = fmt.Sprintf("The data of %s goes as soon as nothing holds the claim any more.", volumes)
		state = "its claim is Terminating, which cannot be taken back"
	} else if first.claim == nil {
		state = "it is Released, since its claimRef names no claim that exists"
		advice = "Back the data up first, " +
			"or keep persistentVolumeReclaimPolicy: Retain until the volume is Bound again."
	}
	policy := first.volume.Spec.PersistentVolumeReclaimPolicy
	c := cause.Cause{
		Chain:    cause.Chain(first.way.origin, first.object(), kube.KindPersistentVolume.Of(first.volume)),
		Message:  fmt.Sprintf("%s, and its reclaim policy is %s", state, policy),
		Evidence: sortedNames(losses, func(loss volumeLoss) string { return loss.object().String() }),
		Remedy:   cause.Advise(advice),
	}
	for _, loss := range losses {
		c.Related = append(c.Related, loss.object())
	}
	return Finding{Code: report.DataLoss, At: first.at, Object: first.object(), Summary: summary, Cause: c}
}

// erasedVolumes returns the volumes that were handed over to be deleted or recycled, with data from before the change.
func erasedVolumes(e *evidence.Case) []volumeLoss {
	var losses []volumeLoss
	counted := sets.New[types.UID]()
	for _, reclaim := range e.History.Reclaims {
		pv := reclaim.Volume
		if counted.Has(pv.UID) || !heldData(e, reclaim) {
			continue
		}
		loss := volumeLoss{volume: pv, claim: deletedClaimOf(e, pv), at: reclaim.At}
		switch {
		case loss.claim == nil:
			loss.way.origin = kube.KindPersistentVolume.Of(pv)
		case isEphemeralClaim(e, loss.claim):
			continue
		default:
			loss.way.origin = whatDeletedClaim(e, loss.claim)
		}
		counted.Insert(pv.UID)
		losses = append(losses, loss)
	}
	return losses
}

// heldData reports whether a reclaimed volume had data that would have stayed without the change.
func heldData(e *evidence.Case, reclaim observe.Reclaim) bool {
	old := volumeBefore(e, reclaim.Volume)
	if old == nil {
		// A volume that was provisioned during the change is empty. One that arrives with the claimRef of
		// a claim that is gone, as a saved manifest does, stands for storage that was in use elsewhere.
		return !reclaim.WasBound && e.Change.Did(report.Created, kube.KindPersistentVolume.Of(reclaim.Volume))
	}
	if kube.VolumeIsBeingErased(old) {
		return false
	}
	return !isBoundToBeErased(e.Before, old) || isClaimHeld(e.Before, graph.ClaimOf(e.Before, old))
}

// volumeBefore returns the volume that stood for pv's storage before the change, under any name, or nil.
func volumeBefore(e *evidence.Case, pv *corev1.PersistentVolume) *corev1.PersistentVolume {
	if old := observe.Find(e.Before.PVs, "", pv.Name); old != nil && old.UID == pv.UID {
		return old
	}
	for _, old := range e.Before.PVs {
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

// volumesToBeErased returns the volumes whose data stays only for as long as something holds their Terminating claim.
func volumesToBeErased(e *evidence.Case) []volumeLoss {
	var losses []volumeLoss
	for _, pv := range e.After.PVs {
		if !isBoundToBeErased(e.After, pv) {
			continue
		}
		old, claim := volumeBefore(e, pv), graph.ClaimOf(e.After, pv)
		if old != nil && !isBoundToBeErased(e.Before, old) && !isEphemeralClaim(e, claim) {
			way := wayOfLoss{origin: whatDeletedClaim(e, claim), pending: true}
			losses = append(losses, volumeLoss{volume: pv, claim: claim, at: claim.DeletionTimestamp.Time, way: way})
		}
	}
	return losses
}

// isBoundToBeErased reports whether pv's claim is Terminating, and will take the data along.
func isBoundToBeErased(s *observe.State, pv *corev1.PersistentVolume) bool {
	claim := graph.ClaimOf(s, pv)
	return claim != nil && claim.DeletionTimestamp != nil && kube.VolumeIsErasedOnRelease(pv)
}

// isClaimHeld reports whether a Terminating claim would stay if nobody did anything.
func isClaimHeld(s *observe.State, claim *corev1.PersistentVolumeClaim) bool {
	for _, finalizer := range claim.Finalizers {
		if finalizer != volumeutil.PVCProtectionFinalizer {
			return true
		}
	}
	users := graph.ClaimUsers(s, kube.KindPersistentVolumeClaim.Of(claim))
	return slices.ContainsFunc(users, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil || s.Overdue(pod)
	})
}

// deletedClaimOf returns the last known state of the claim whose deletion released pv.
// It is nil if that claim did not go during the change.
func deletedClaimOf(e *evidence.Case, pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	if pv.Spec.ClaimRef == nil {
		return nil
	}
	if claim := e.History.DeletedClaims[pv.Spec.ClaimRef.UID]; claim != nil {
		return claim
	}
	return graph.ClaimOf(e.After, pv) // in a real cluster the volume's watch may be ahead of the claim's
}

// whatDeletedClaim names the object whose deletion or update made a claim go, which may be the claim itself.
func whatDeletedClaim(e *evidence.Case, claim *corev1.PersistentVolumeClaim) kube.Ref {
	ref := kube.KindPersistentVolumeClaim.Of(claim)
	if namespace := graph.NamespaceOf(ref); e.Change.AskedToDelete(namespace) {
		return namespace
	}
	if e.Change.Wrote(ref) {
		return ref
	}
	item := observe.Item{Ref: ref, Resource: corev1.Resource("persistentvolumeclaims"), Object: claim}
	if deleted, took := e.Cascade().Took(item); took {
		return deleted
	}
	// A claim that was Terminating already goes with its last user.
	old, users := observe.Find(e.Before.PVCs, claim.Namespace, claim.Name), graph.ClaimUsers(e.Before, ref)
	if len(users) > 0 && old != nil && old.DeletionTimestamp != nil {
		return e.Before.WorkloadOf(users[0])
	}
	if len(claim.OwnerReferences) == 0 {
		return ref
	}
	// A StatefulSet that scales down makes each pod the owner of its claims.
	owner := claim.OwnerReferences[0]
	if pod := observe.Find(e.Before.Pods, claim.Namespace, owner.Name); pod != nil && pod.UID == owner.UID {
		return e.Before.WorkloadOf(pod)
	}
	return kube.OwnerRef(claim.Namespace, owner)
}

// isEphemeralClaim reports whether a claim is that of a pod's generic ephemeral volume, and so is meant to go with it.
func isEphemeralClaim(e *evidence.Case, claim *corev1.PersistentVolumeClaim) bool {
	if old := observe.Find(e.Before.PVCs, claim.Namespace, claim.Name); old != nil && old.UID == claim.UID {
		claim = old // an owner that the change gave it does not count
	}
	owner := kube.ControllerOf(claim)
	if !owner.Is(kube.KindPod) {
		return false
	}
	pod := observe.Find(e.Before.Pods, claim.Namespace, owner.Name)
	if pod == nil {
		return strings.HasPrefix(claim.Name, owner.Name+"-")
	}
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Ephemeral != nil && ephemeral.VolumeClaimName(pod, &v) == claim.Name
	})
}

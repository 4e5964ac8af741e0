package rules

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "claimlost",
		Serves:   []evidence.Purpose{evidence.Rehearsal, evidence.Ship, evidence.Why},
		Codes:    []report.Code{report.DataLoss},
		Findings: lostClaims,
	})
}

// lostClaims finds the PersistentVolumeClaims whose volume was taken from under them.
func lostClaims(e *evidence.Case) []Finding {
	var findings []Finding
	for _, claim := range e.After.PVCs {
		if claim.Status.Phase != corev1.ClaimLost || e.Before != nil && !lostByChange(e, claim) {
			continue
		}
		summary := "It has lost its volume."
		advice := "If the disk still exists, create a PersistentVolume of that name for it. " +
			"Otherwise delete the claim and restore from a backup."
		if e.Before != nil {
			summary = "It loses its volume, so no new pod can reach its data."
			advice = "Leave a Bound volume its finalizers and its claimRef. " +
				"If its storage is still there, a PersistentVolume of the same name and source brings the data back."
		}
		ref := kube.KindPersistentVolumeClaim.Of(claim)
		c := cause.Cause{
			Chain:   cause.Chain(ref, kube.KindPersistentVolume.Named("", claim.Spec.VolumeName)),
			Reason:  string(corev1.ClaimLost),
			Message: "the volume is gone, or is bound to another claim",
			Remedy:  cause.Advise(advice),
		}
		findings = append(findings, Finding{Code: report.DataLoss, Object: ref, Summary: summary, Cause: c})
	}
	return findings
}

// lostByChange reports whether a Lost claim was Bound before the change. One whose volume was erased does not count,
// since that is a finding of its own.
func lostByChange(e *evidence.Case, claim *corev1.PersistentVolumeClaim) bool {
	old := observe.Find(e.Before.PVCs, claim.Namespace, claim.Name)
	if old == nil || old.UID != claim.UID || old.Status.Phase != corev1.ClaimBound {
		return false
	}
	return !slices.ContainsFunc(e.History.Reclaims, func(reclaim observe.Reclaim) bool {
		return reclaim.Volume.Name == claim.Spec.VolumeName
	})
}

package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:       "datastranded",
		Serves:     anyChange,
		Codes:      []report.Code{report.DataLoss},
		Findings:   strandedData,
		BlindSpots: switchedStorage,
	})
}

// strandedData finds the data that stays on its volume, while the workload or its successor starts without it.
func strandedData(e *evidence.Case) []Finding {
	var findings []Finding
	for _, lost := range lostMounts(e) {
		copier, mayBeCopied := lost.copier(e)
		// In a real cluster the copier does run, and what it has done cannot be seen.
		if !lost.startsEmpty(e) || mayBeCopied && e.Purpose == evidence.Ship {
			continue
		}
		f := lost.finding(e)
		if mayBeCopied {
			f.Preventable = &Preventable{UnknownBecause: fmt.Sprintf("Its data at %s is left behind, unless %s "+
				"copies it. That mounts the old claim and the new volume, but its program does not run in the twin.",
				lost.old.Path, copier)}
		}
		findings = append(findings, f)
	}
	return findings
}

// switchedStorage notes the data that gives way to storage whose contents cannot be known.
func switchedStorage(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	for _, lost := range lostMounts(e) {
		if !lost.startsEmpty(e) {
			const summary = "At %s it has other storage in place of %s. " +
				"The twin cannot tell whether that holds the data."
			spots = append(spots, BlindSpot{
				Object:  lost.successor.Object,
				Summary: fmt.Sprintf(summary, lost.old.Path, claimNames(lost.old)),
			})
		}
	}
	return spots
}

// startsEmpty reports whether what is now at the old path is known to hold none of the data.
func (l lostMount) startsEmpty(e *evidence.Case) bool {
	if len(l.now.Claims) == 0 {
		return l.now.Path == "" || l.now.Source.EmptyDir != nil || l.now.Source.Ephemeral != nil
	}
	mayHoldData := func(claim *corev1.PersistentVolumeClaim) bool { return !hasNewVolume(e, claim) }
	return sharesStorage(e, l.old, l.now) || !slices.ContainsFunc(l.now.Claims, mayHoldData)
}

// copier names an init container or a Job of the change that mounts both the old claim and the new volume.
func (l lostMount) copier(e *evidence.Case) (string, bool) {
	mountsBoth := func(w *observe.Workload, container *corev1.Container) bool {
		mounts := graph.MountsOf(e.After, w, container)
		isOld := func(m graph.Mount) bool { return sharesStorage(e, l.old, m) }
		isNew := func(m graph.Mount) bool {
			return slices.ContainsFunc(m.Claims, func(claim *corev1.PersistentVolumeClaim) bool {
				return slices.Contains(l.now.Claims, claim)
			})
		}
		isMove := sharesStorage(e, l.old, l.now) // within one volume, mounting it is no evidence of a copy
		return !isMove && slices.ContainsFunc(mounts, isOld) && slices.ContainsFunc(mounts, isNew)
	}
	for _, container := range l.successor.Spec().InitContainers {
		if mountsBoth(l.successor, &container) {
			return "its init container " + container.Name, true
		}
	}
	for _, job := range e.Progress.EverSeen(e.After) {
		if !job.Task || job.Failure != "" || !e.Change.Wrote(job.Object) {
			continue
		}
		for _, container := range job.Spec().Containers {
			if mountsBoth(job, &container) {
				return job.Object.String(), true
			}
		}
	}
	return "", false
}

func (l lostMount) finding(e *evidence.Case) Finding {
	claim := kube.KindPersistentVolumeClaim.Of(l.old.Claims[0])
	f := Finding{
		Code:   report.DataLoss,
		Object: l.successor.Object,
		Summary: fmt.Sprintf("It starts with nothing at %s, while the data stays behind in %s.",
			l.old.Path, claimNames(l.old)),
		Group: Group{Root: cause.Root{Object: claim}},
	}
	f.Cause.Chain = []cause.Link{{Object: l.successor.Object}, {Container: l.container.Name}}
	f.Cause.Message, f.Cause.Remedy = l.explain(e)
	if l.predecessor != l.successor.Object {
		f.Evidence = []string{fmt.Sprintf("It takes the place of %s, which had that data", l.predecessor)}
	}
	for _, claim := range l.old.Claims {
		ref := kube.KindPersistentVolumeClaim.Of(claim)
		f.Cause.Related = append(f.Cause.Related, ref)
		f.RedundantWith = append(f.RedundantWith, Key{Code: report.DataLoss, Object: ref}) // the data is erased
	}
	return f
}

func (l lostMount) explain(e *evidence.Case) (string, cause.Remedy) {
	at := l.old.Path
	const ifUnwanted = "If the data is no longer wanted, give --allow DataLoss."
	mountAgain := cause.Advise(fmt.Sprintf("Mount %s at %s.", claimNames(l.old), at)).Or(ifUnwanted)
	moved := slices.IndexFunc(l.mounts, func(m graph.Mount) bool { return sharesStorage(e, l.old, m) })
	switch {
	case sharesStorage(e, l.old, l.now):
		const message = "%s is now the directory %s of the volume, and the data is in %s"
		return fmt.Sprintf(message, at, l.now.SubPath, l.old.SubPath),
			cause.Advise("Keep mountPath and subPath as they were, or first move the data within the volume.")
	case len(l.now.Claims) > 0:
		return fmt.Sprintf("%s is now on %s, whose storage is new and empty", at, claimNames(l.now)), cause.Remedy{
			Advice: "Keep the old claims. A StatefulSet finds its own by its name and that of its claim template.",
			Alternative: "Or first create the new claims with the old as their dataSource, " +
				"or bound to the old volumes. " + ifUnwanted,
		}
	case l.now.Source.EmptyDir != nil:
		return at + " is now an emptyDir", mountAgain
	case l.now.Source.Ephemeral != nil:
		return at + " is now an ephemeral volume", mountAgain
	case moved >= 0:
		return fmt.Sprintf("the volume is now mounted at %s, and nothing is at %s", l.mounts[moved].Path, at),
			cause.Advise("Keep the mountPath.").
				Or("If the program does look for its data at the new path, give --allow DataLoss.")
	default:
		container := measure.Container{Workload: l.successor.Object, Name: l.container.Name}
		return "it has no volume at " + at, mountAgain.By(measure.MountAgain{Container: container, MountPath: at})
	}
}

func claimNames(m graph.Mount) string {
	names := textfmt.Each(m.Claims, (*corev1.PersistentVolumeClaim).GetName)
	if len(names) == 1 {
		return "the claim " + names[0]
	}
	return "the claims " + textfmt.Some(names, 3)
}

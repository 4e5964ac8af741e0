package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// stuckAtCutOff is how long a workload with a known fault must have stood
// still to count as stuck when the horizon leaves no time to be surer.
const stuckAtCutOff = time.Minute

// fateOf returns where w has ended up.
func (j *judge) fateOf(w *observe.Workload) fate {
	t := j.Progress.tracks[w.Object]
	switch {
	case t.fate != moving, j.Progress.patience.live:
		return t.fate
	case !w.Task && mostRestarts(w, j.History) >= loopRestarts-1:
		return looping
	case j.After.At.Sub(t.hoped) >= stuckAtCutOff && !explainWorkload(j.After, w).transient:
		return stalled
	}
	return moving
}

// rollouts judges whether each workload got where it was going.
func (j *judge) rollouts() {
	for _, w := range j.After.Workloads {
		if w.Source.GetDeletionTimestamp() != nil {
			continue
		}
		old := j.Before.Workload(w.Object)
		// What was stuck already has not been harmed by asking less of it.
		asked := newTemplate(old, w) || w.Desired > old.Desired || old.RolledOut && w.Desired != old.Desired
		wasWell := old != nil && old.RolledOut && !crashing(j.Before.At, old)
		switch fate := j.fateOf(w); {
		case fate == storming && (asked || wasWell):
			j.storm(w)
		case fate == looping && !w.Task && (asked || !crashing(j.Before.At, old)):
			j.crashLoop(w)
		case fate == looping && w.Task && asked, fate == stalled && asked && !j.Progress.isBackground(j.After, w):
			j.stuck(w)
		case fate == settled && w.Object.Is(kube.KindPod) && w.Failure != "" && (old == nil || old.Failure == ""):
			j.podFailed(w)
		case fate == settled:
			j.warnAbout(old, w)
		}
	}
}

// whyOf explains a workload in the end state.
func (j *judge) whyOf(w *observe.Workload) cause {
	if storm := j.Progress.tracks[w.Object].storm; storm != nil {
		return through(w, explainPod(j.After, storm[len(storm)-1].Pod))
	}
	why := explainWorkload(j.After, w)
	// A pod that is deleted as soon as it fails leaves its story only in the history.
	for _, past := range [][]observe.PodEvent{j.History.Rejected[w.Object], j.History.Failed[w.Object], j.History.Restarts[w.Object]} {
		if why.transient && len(past) > 0 {
			why = through(w, explainPast(j.After, past[len(past)-1]))
		}
	}
	return why
}

// explainPast explains a pod as it was when it failed or was restarted.
func explainPast(s *observe.State, e observe.PodEvent) cause {
	pod := e.Pod
	why, ok := endedByKubelet(s, pod)
	for _, c := range kube.ContainerStatuses(pod) {
		if e.Container != "" && c.Name != e.Container {
			continue // its restarts may be old ones
		}
		if end := kube.LastEnd(c); !ok && end != nil && (end.ExitCode != 0 || c.RestartCount > 0) {
			why, ok = explainExit(s, pod, c, end).fromLinks(containerLink(c.Name)), true
		}
	}
	if !ok {
		return explainPod(s, pod)
	}
	why.pod = pod
	return why.fromLinks(podLink(pod))
}

func rejectingNodes(rejected []observe.PodEvent) []string {
	var nodes []string
	for _, e := range rejected {
		nodes = append(nodes, e.Pod.Spec.NodeName)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (j *judge) storm(w *observe.Workload) {
	rejected := j.Progress.tracks[w.Object].storm
	span := max(time.Second, rejected[len(rejected)-1].At.Sub(rejected[0].At))
	j.addBecause(report.Finding{
		Code: report.PodStorm, At: j.since(rejected[0].At), Object: w.Object,
		Summary: fmt.Sprintf("Its pods are rejected and replaced without end: %d in %s, or %.0f a minute.",
			len(rejected), report.Duration(span), float64(len(rejected))/span.Minutes()),
		Evidence: []string{"Rejected by " + textfmt.Some(rejectingNodes(rejected), 5)},
	}, j.whyOf(w))
}

func (j *judge) crashLoop(w *observe.Workload) {
	restarts := j.History.Restarts[w.Object]
	if len(restarts) == 0 {
		return
	}
	j.addBecause(report.Finding{
		Code: report.CrashLoop, At: j.since(restarts[0].At), Object: w.Object, Evidence: deadlineExceeded(w),
		Summary: fmt.Sprintf("Its containers keep being restarted: %s in %s.", textfmt.Count(len(restarts), "restart"), j.since(j.After.At)),
	}, j.whyOf(w))
}

func (j *judge) stuck(w *observe.Workload) {
	f := report.Finding{
		Code: report.RolloutStuck, At: j.since(j.Progress.tracks[w.Object].advanced), Object: subject(w), Evidence: deadlineExceeded(w),
		Summary: fmt.Sprintf("It stops making progress, with %d of %d pods updated and %d ready.", min(w.Updated, w.Desired), w.Desired, w.Ready),
	}
	switch failures := j.History.Failures(w.Object); {
	case w.Object.Is(kube.KindPod):
		f.Summary = "It never becomes ready."
	case w.Task && failures > 0:
		f.Code, f.Summary = report.JobFailed, fmt.Sprintf("Its pods keep failing: %s and no success.", textfmt.Count(failures, "failure"))
	case w.Task && slices.ContainsFunc(w.Pods, kube.IsServing):
		f.Code, f.Summary = report.JobFailed, "It never completes, because its pods run on."
		f.Cause, f.Fix = w.Object.String()+": its pods are running, and nothing will end them", "Make its command end, or set activeDeadlineSeconds."
		j.add(f)
		return
	case w.Task:
		f.Code, f.Summary = report.JobFailed, "It never completes, because its pods cannot start."
	}
	j.addBecause(f, j.whyOf(w))
}

func (j *judge) podFailed(w *observe.Workload) {
	f := report.Finding{Code: report.JobFailed, Object: w.Object, Summary: "It fails, and nothing replaces it."}
	if observe.RejectedByKubelet(w.Pods[0]) {
		f.Code, f.Summary = report.RolloutStuck, "Its node turns it away, and nothing replaces it."
	}
	for _, e := range slices.Concat(j.History.Rejected[w.Object], j.History.Failed[w.Object]) {
		f.At = j.since(e.At)
	}
	j.addBecause(f, j.whyOf(w))
}

func (j *judge) failedJobs() {
	for _, e := range j.History.Finished {
		w := e.Job
		if w.Failure == "" {
			continue
		}
		reason, message, _ := strings.Cut(w.Failure, ": ")
		why := cause{chain: chainOf(subject(w), w.Object), reason: reason, message: message,
			fix: "Raise the Job's activeDeadlineSeconds or backoffLimit, or mend what keeps its pods from finishing."}
		past := slices.Concat(j.History.Restarts[w.Object], j.History.Failed[w.Object], j.History.Rejected[w.Object])
		if ended := j.History.Ended[w.Object]; len(past) > 0 {
			why = through(w, explainPast(j.After, past[len(past)-1]))
		} else if len(ended) > 0 && reason == batchv1.JobReasonBackoffLimitExceeded {
			why = j.whyEnded(w, ended[0])
			why.fix = "Let the Job finish first, or have its podFailurePolicy ignore the DisruptionTarget condition."
		} else if len(ended) > 0 {
			if trouble := j.After.Warning(ended[0].Pod.UID, because("Failed", "FailedMount", "FailedScheduling")); trouble != nil {
				why.evidence, why.missing = []string{quote(trouble)}, missingIn(w.Object.Namespace, trouble.Message)
			}
		}
		j.addBecause(report.Finding{Code: report.JobFailed, At: j.since(e.At), Object: subject(w), Summary: "The Job fails: " + w.Failure + "."}, why)
	}
}

// warnAbout notes what is worth knowing of a workload that ended well.
func (j *judge) warnAbout(old, w *observe.Workload) {
	if rejected := j.History.Rejected[w.Object]; len(rejected) > 0 && w.Failure == "" {
		why := through(w, explainPod(j.After, rejected[0].Pod))
		j.addCaused(report.Finding{
			Code: report.PodStorm, Severity: report.Warning, At: j.since(rejected[0].At), Object: subject(w),
			Summary: fmt.Sprintf("%s rejected by %s before the rest found a node that took them.",
				textfmt.Count(len(rejected), "pod"), textfmt.Some(rejectingNodes(rejected), 3)),
		}, why)
	}
	if w.Held == "" || !newTemplate(old, w) {
		return
	}
	fix := "Delete its pods one at a time, or lower the partition, when they are to be updated."
	if w.Object.Is(kube.KindDeployment) {
		fix = command("rollout resume", w.Object, "")
	}
	j.add(report.Finding{
		Code: report.RolloutStuck, Severity: report.Warning, Object: w.Object, Fix: fix, Cause: fmt.Sprintf("%s: %s", w.Object, w.Held),
		Summary: fmt.Sprintf("The rollout waits by design, with %d of %d pods updated.", w.Updated, w.Desired),
	})
}

// Package diagnose turns what was observed into findings. A finding is always
// something that happened, never an opinion of a manifest. Like package observe
// it knows only the Kubernetes API.
package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/report"
)

// Case is a change and everything that was seen of its effects.
type Case struct {
	Change                  change.Record
	Before, After           *observe.State
	ItemsBefore, ItemsAfter []observe.Item
	History                 *observe.History
	Progress                *Progress
	Permissions             rbac.Permissions
	// Copied is set if the twin is a copy, with placeholders in its Secrets. Gaps is what
	// that lacks, and HelmReleases is set if it has Helm's Secrets whole.
	Copied, HelmReleases bool
	Gaps                 snapshot.Gaps
	// CutOff is set if the timeline was closed before the cluster came to rest.
	CutOff bool
	Limits Limits
	// StandIns says which stand-ins of the twin were switched off.
	StandIns standins.Status
}

// Result is the diagnosis of a case.
type Result struct {
	Findings    []report.Finding
	Preexisting []report.Finding
	BlindSpots  []report.BlindSpot
}

// Judge finds what the change did, and what was wrong before it.
func (c *Case) Judge() Result {
	j := &judge{Case: c}
	if c.Change.Intent().Program {
		j.programOutcome()
	} else {
		j.rejections()
	}
	j.effects()
	j.stuckDeletions()
	j.keepers()
	j.unread()
	j.blindSpots()

	j.Preexisting = Standing(c.Before, c.ItemsBefore)
	remaining := Standing(c.After, c.ItemsAfter)
	for i := range j.Preexisting {
		f := &j.Preexisting[i]
		f.Mended = !slices.ContainsFunc(remaining, func(r report.Finding) bool { return r.Object == f.Object }) &&
			!c.Progress.unsettled(f.Object)
	}
	Sort(j.Findings)
	return j.Result
}

// effects judges what the change did to the cluster's workloads and data.
func (j *judge) effects() {
	j.rollouts()
	j.failedJobs()
	j.availability()
	j.autoscalers()
	j.dataLoss()
	j.collateral()
}

// Sort puts errors first, and causes before their effects.
func Sort(findings []report.Finding) {
	slices.SortStableFunc(findings, func(a, b report.Finding) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity),
			a.Code.Compare(b.Code), a.Object.Compare(b.Object))
	})
}

type judge struct {
	*Case
	Result
	// causes has the cause of each finding that was filed with one.
	causes map[findingKey]cause
}

type findingKey struct {
	code     report.Code
	severity report.Severity
	object   kube.Ref
}

func keyOf(f report.Finding) findingKey {
	return findingKey{f.Code, cmp.Or(f.Severity, report.Error), f.Object}
}

func (j *judge) since(t time.Time) report.Duration {
	return report.Duration(max(0, t.Sub(j.History.Start)))
}

// add files a finding, unless its object has one of that code already.
func (j *judge) add(f report.Finding) {
	f.Severity = cmp.Or(f.Severity, report.Error)
	if !slices.ContainsFunc(j.Findings, func(other report.Finding) bool {
		return other.IsSame(f) && other.Severity == f.Severity
	}) {
		j.Findings = append(j.Findings, f)
	}
}

// addCaused files a finding with a cause that nothing excuses.
func (j *judge) addCaused(f report.Finding, why cause) {
	if j.causes == nil {
		j.causes = map[findingKey]cause{}
	}
	if _, filed := j.causes[keyOf(f)]; !filed {
		j.causes[keyOf(f)] = why
	}
	j.add(why.explain(f))
}

// addBecause files a finding with its cause. It becomes a blind spot if
// something that the twin cannot run is evidently there to prevent it.
func (j *judge) addBecause(f report.Finding, why cause) { j.addExcused(f, why, j.excuse(why)) }

func (j *judge) addExcused(f report.Finding, why cause, excuse string) {
	if excuse == "" {
		j.addCaused(f, why)
	} else if !slices.ContainsFunc(j.BlindSpots, func(b report.BlindSpot) bool { return b.Object == f.Object && b.Decisive }) {
		j.BlindSpots = append(j.BlindSpots, report.BlindSpot{Object: f.Object, Summary: excuse, Cause: why.String(), Decisive: true})
	}
}

// blind notes a blind spot, unless its object has that one already.
func (j *judge) blind(spot report.BlindSpot) {
	if !slices.Contains(j.BlindSpots, spot) {
		j.BlindSpots = append(j.BlindSpots, spot)
	}
}

// With returns r and more together.
func (r Result) With(more Result) Result {
	r.Findings, r.BlindSpots = slices.Concat(r.Findings, more.Findings), slices.Concat(r.BlindSpots, more.BlindSpots)
	return r
}

// Faults reports whether the result has an error or a decisive blind spot about object.
func (r Result) Faults(object kube.Ref) bool {
	return slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Object == object && f.Severity == report.Error }) ||
		slices.ContainsFunc(r.BlindSpots, func(b report.BlindSpot) bool { return b.Object == object && b.Decisive })
}

// subject is what findings about w are filed under. A CronJob's Jobs come and
// go under new names, and a thousand with one cause are one finding.
func subject(w *observe.Workload) kube.Ref {
	if w.Controller.Is(kube.KindCronJob) {
		return w.Controller
	}
	return w.Object
}

func paths[T any](list []T, name func(T) kube.Ref) []string {
	var out []string
	for _, item := range list {
		out = append(out, name(item).String())
	}
	slices.Sort(out)
	return slices.Compact(out)
}

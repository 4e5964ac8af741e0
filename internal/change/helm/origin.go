package helm

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// fieldManager is Helm's. The writes that kubedry makes to Helm's records have it too.
const fieldManager = "helm"

// Origin is what it takes to go back from a change to a release. Its JSON form is part of the undo file.
type Origin struct {
	// Program is the Helm that made the change.
	Program string  `json:"program"`
	Release Release `json:"release"`
	// Flags has those of the change's flags that also hold for going back, with their values.
	Flags map[string]string `json:"flags,omitempty"`
	// Installed is the revision that was installed before the change, if one was.
	Installed *Mark `json:"installed,omitempty"`
	// Latest is the newest revision before the change, if there was any.
	Latest *Mark `json:"latest,omitempty"`
	// Records has all of Helm's records, if the change is an uninstall, which may delete them.
	Records []*unstructured.Unstructured `json:"records,omitempty"`
	// Made is the revision that the change made. It is nil until Helm has begun to write that.
	Made *Mark `json:"made,omitempty"`
}

// OriginOf returns the origin of a command that has yet to be run on a release with that history.
func OriginOf(c Command, before History) Origin {
	o := Origin{Program: c.Program, Release: c.Release, Flags: map[string]string{}}
	if timeout := c.value("timeout"); timeout != "" {
		o.Flags["timeout"] = timeout
	}
	for _, name := range []string{"no-hooks", "force-conflicts"} {
		if c.isOn(name) {
			o.Flags[name] = "true"
		}
	}
	if installed := before.installed(); installed != nil {
		o.Installed = new(installed.mark())
	}
	if latest := before.Latest(); latest != nil {
		o.Latest = new(latest.mark())
	}
	if c.Uninstalls() {
		for _, revision := range before {
			o.Records = append(o.Records, revision.record)
		}
	}
	return o
}

// ErrLaterRelease says that someone has changed a release since the change that is to be taken back.
var ErrLaterRelease = errors.New("has been changed since")

// WayBack is how a release returns to its origin.
type WayBack struct {
	// RecordSteps prepare Helm's records: they mark a pending revision as failed, and restore what an uninstall has
	// deleted. They come before the command.
	RecordSteps []plan.Step
	// Command is a rollback or an uninstall. It is nil if Helm's history says that the release is back already.
	Command *Command
	// History is that of the release once RecordSteps have been made.
	History History
	// To is the revision that Command rolls back to, or nil.
	To *Revision
	// isRetry is set if an earlier attempt has failed. Its manifest is To's, so Helm sees nothing left to revert.
	isRetry bool
}

// WayBack returns how the release gets back from a history that the change, or an attempt to go back, has left.
// For any other history it returns ErrLaterRelease.
func (o Origin) WayBack(now History) (WayBack, error) {
	latest := now.Latest()
	isOwnUninstall := len(o.Records) > 0 && (latest == nil || o.isPartOfRecords(latest))
	isGone := latest == nil || latest.Info.Status == common.StatusUninstalled
	isReturn := o.Installed.matches(latest) && latest.Version > o.Latest.Number && !o.Made.Is(latest)
	switch {
	case isOwnUninstall:
		return o.backFromUninstall(now)
	case o.Latest == nil && latest == nil, o.Latest.Is(latest):
		return WayBack{History: now}, nil // Helm has made no revision
	case o.Installed == nil && isGone && (latest == nil || o.Made.matches(latest)):
		return WayBack{History: now}, nil
	case isReturn && latest.Info.Status == common.StatusDeployed:
		return WayBack{History: now}, nil
	case !isReturn && (!o.Made.matches(latest) || isGone):
		return WayBack{}, fmt.Errorf("%s %w, and is now %s", o.Release, ErrLaterRelease, now)
	}
	steps, err := o.Release.MarkFailed(latest, "Stopped before it had finished")
	if err != nil {
		return WayBack{}, err
	}
	return o.complete(WayBack{RecordSteps: steps, History: now, isRetry: isReturn})
}

// isPartOfRecords reports whether a revision is one of those that the release had before an uninstall.
func (o Origin) isPartOfRecords(r *Revision) bool {
	return slices.ContainsFunc(o.Records, func(record *unstructured.Unstructured) bool {
		old, err := decodeRevision(record)
		return err == nil && old.mark() == r.mark()
	})
}

// backFromUninstall restores the records as `helm uninstall --keep-history` would have left them, and rolls back.
func (o Origin) backFromUninstall(now History) (WayBack, error) {
	var way WayBack
	for i, record := range o.Records {
		revision, err := decodeRevision(record)
		if err != nil {
			return WayBack{}, err
		}
		if kept := now.numbered(revision.Version); kept != nil {
			way.History = append(way.History, kept)
			continue
		}
		if i == len(o.Records)-1 {
			record, err = revision.recordWithStatus(common.StatusUninstalled, "Uninstallation complete")
			if err != nil {
				return WayBack{}, err
			}
		}
		t := o.Release.Record(revision.Version)
		step, err := plan.Create(t, t.Content(record), fieldManager)
		if err != nil {
			return WayBack{}, err
		}
		way.RecordSteps = append(way.RecordSteps, step)
		way.History = append(way.History, revision)
	}
	neverBegan := len(way.RecordSteps) == 0 && now.installed() != nil &&
		now.Latest().Info.Status != common.StatusUninstalling
	if neverBegan || o.Installed == nil {
		return way, nil
	}
	return o.complete(way)
}

// complete adds the command that goes back. That does not wait, since the caller watches the cluster.
func (o Origin) complete(way WayBack) (WayBack, error) {
	c := Command{Program: o.Program, Release: o.Release, verb: uninstall}
	if _, err := exec.LookPath(c.Program); err != nil {
		c.Program = "helm"
	}
	if o.Installed != nil {
		for _, revision := range way.History { // Helm may have pruned the revision itself, and kept a rollback to it
			if way.To == nil && o.Installed.matches(revision) {
				way.To = revision
			}
		}
		if exact := way.History.numbered(o.Installed.Number); o.Installed.matches(exact) {
			way.To = exact
		}
		if way.To == nil {
			return WayBack{}, fmt.Errorf("revision %d of %s is no longer in its history, so Helm cannot go back to it",
				o.Installed.Number, o.Release)
		}
		c.verb = rollback
		c.words = []string{strconv.Itoa(way.To.Version)}
		c = c.with("history-max", "0") // the default would prune a history that the user keeps longer
	} else if o.Latest != nil {
		c = c.with("keep-history", noValue)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Flags)) {
		if name != "force-conflicts" || c.verb == rollback {
			c = c.with(name, o.Flags[name])
		}
	}
	c.typed = slices.Concat([]string{filepath.Base(c.Program), c.verb, c.Release.Name}, c.words)
	way.Command = &c
	return way, nil
}

// Writes reports whether the command can do that action to an object, since the manifests differ in that way.
func (w WayBack) Writes(action report.Action, object kube.Ref) bool {
	if w.Command == nil || w.isRetry {
		return false
	}
	if action == report.Deleted {
		return w.History.Latest().Has(object) && !w.To.Has(object)
	}
	return w.To.Has(object) && (action == report.Created || w.History.Latest().Has(object))
}

// MarkFailed returns the step that marks a pending revision as failed, and no step for any other revision.
// Helm does not do that when it is killed, and refuses to upgrade a release whose latest revision is pending.
func (r Release) MarkFailed(revision *Revision, description string) ([]plan.Step, error) {
	if !revision.Info.Status.IsPending() {
		return nil, nil
	}
	if revision.isRollback() {
		description = "Rollback failed: " + description
	}
	failed, err := revision.recordWithStatus(common.StatusFailed, description)
	if err != nil {
		return nil, err
	}
	t := r.Record(revision.Version)
	step, err := plan.Patch(t, revision.record, t.Content(failed), fieldManager)
	return []plan.Step{step}, err
}

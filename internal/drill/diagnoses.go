package drill

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/lab"
)

// A diagnosis is a copy of the drill's cluster that kubedry makes for the learner. kubedry why names the cause, and
// so does a rehearsal on the copy. Each therefore costs what a hint does.

// ChargeDiagnosis is called when kubedry is about to copy the cluster of an API server. If a drill is running there,
// it returns what that costs, in points. It writes to no cluster, and does not wait for other drill commands.
func (r Runner) ChargeDiagnosis(server string) (points int, err error) {
	running := r.storedHere()
	if running.Started.IsZero() || running.Server != server {
		return 0, nil
	}
	return r.charge(running, ofCluster)
}

// ChargeDiagnosisOfFile is ChargeDiagnosis for a snapshot or a dump. It counts as a copy of the drill's cluster if it
// has a part of the application.
func (r Runner) ChargeDiagnosisOfFile(src source.Source) (points int, err error) {
	running := r.storedHere()
	if running.Started.IsZero() || running.Baseline == nil || src.Copy == nil {
		return 0, nil
	}
	objects, _ := src.ReadOnlyObjects() // the diagnosis itself reports a file that cannot be read
	wasAtStart := func(o snapshot.Object) bool { return slices.Contains(running.Baseline.UIDs, o.Value.GetUID()) }
	if !slices.ContainsFunc(objects, wasAtStart) {
		return 0, nil
	}
	return r.charge(running, ofFile)
}

// subject is what a diagnosis was made of.
type subject string

const (
	ofCluster subject = "cluster"
	ofFile    subject = "file"
)

// diagnosisLine returns the line of the diagnoses file for one diagnosis.
func (d *storedDrill) diagnosisLine(of subject) string { return d.ID + " " + string(of) + "\n" }

func (r Runner) charge(running storedDrill, of subject) (points int, err error) {
	file, err := os.OpenFile(r.file(diagnosesFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	_, err = file.WriteString(running.diagnosisLine(of))
	return hintCost, errors.Join(err, file.Close())
}

// IsRunningIn reports whether a drill is running in a lab.
func (r Runner) IsRunningIn(ctx context.Context, l lab.Lab) bool {
	running := r.storedHere()
	return running.Lab == l.Name && running.PID == l.Status(ctx).PID
}

// storedHere returns this machine's drill, or zero. A damaged file is left for the drill's own commands to report.
func (r Runner) storedHere() storedDrill {
	stored, _ := readFile[storedDrill](r.file(drillFile))
	return stored
}

// diagnoses counts the learner's diagnoses. A lab's audit log also has those that were made from another home.
// The log of a real cluster does not tell them from the drill's own copies.
func (s *session) diagnoses(requests lab.Requests) int {
	lines, _ := os.ReadFile(s.runner.file(diagnosesFile)) // without the file there was none
	count := func(of subject) int { return strings.Count(string(lines), s.diagnosisLine(of)) }
	audited := kube.Filter(requests, func(r lab.Request) bool {
		isCopy := r.Agent == live.UserAgent && r.Verb == "list" && r.Ref != nil && r.Ref.Resource == "apiservices"
		return isCopy && r.At.After(s.Since) && !s.onRealCluster()
	})
	return count(ofFile) + max(count(ofCluster), len(audited))
}

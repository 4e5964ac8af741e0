package drill

import (
	"errors"
	"os"
	"strings"

	"github.com/kubedry/kubedry/internal/cluster/live"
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
	file, err := os.OpenFile(r.file(diagnosesFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	_, err = file.WriteString(running.ID + "\n")
	return hintCost, errors.Join(err, file.Close())
}

// IsRunningIn reports whether a drill is running in a lab.
func (r Runner) IsRunningIn(status lab.Status) bool {
	running := r.storedHere()
	return running.Lab == status.Name && running.PID == status.PID
}

// storedHere returns this machine's drill, or zero. A damaged file is left for the drill's own commands to report.
func (r Runner) storedHere() storedDrill {
	stored, _ := readFile[storedDrill](r.file(drillFile))
	return stored
}

// diagnoses counts the learner's diagnoses. A lab's audit log also has those that were made from another home.
// That of a real cluster does not tell them from the drill's own copies.
func (s *session) diagnoses(requests lab.Requests) int {
	lines, _ := os.ReadFile(s.runner.file(diagnosesFile)) // without the file there was none
	charged := kube.Filter(strings.Fields(string(lines)), func(id string) bool { return id == s.ID })
	if s.onRealCluster() {
		return len(charged)
	}
	audited := kube.Filter(requests, func(r lab.Request) bool {
		isCopy := r.Agent == live.UserAgent && r.Verb == "list" && r.Ref != nil && r.Ref.Resource == "apiservices"
		return isCopy && r.At.After(s.Since)
	})
	return max(len(charged), len(audited))
}

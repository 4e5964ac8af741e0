package diagnose

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// rejections judges a command that failed. Refusals that kubectl got over, such
// as a conflict that it retried, are no finding.
func (j *judge) rejections() {
	failure := j.Change.Failure
	// kubectl gave up waiting, or refused to drain: other findings say why.
	waited := strings.Contains(failure, "timed out waiting") && j.Change.Intent().WaitsForDeletions
	if failure == "" || waited {
		return
	}
	refused := j.finalRefusals()
	if j.Change.Intent().Drains() {
		refused = slices.DeleteFunc(refused, func(q change.Request) bool { return !q.Object.Is(kube.KindNode) })
		if len(refused) == 0 {
			return
		}
	}
	byMessage := map[string]int{}
	for _, q := range refused {
		if excuse := j.unreadRefusal(q); excuse != "" {
			j.blind(report.BlindSpot{Object: q.Object, Summary: excuse, Cause: q.Refusal.Message, Decisive: true})
			continue
		}
		if i, ok := byMessage[q.Refusal.Message]; ok {
			j.Findings[i].Evidence = append(j.Findings[i].Evidence, fmt.Sprintf("%s is refused for the same reason", q.Object))
			continue
		}
		byMessage[q.Refusal.Message] = len(j.Findings)
		j.Findings = append(j.Findings, j.refusal(q))
	}

	// What kubectl refused by itself never reached the server.
	own := strings.Split(failure, "\n")
	if len(refused) > 0 {
		own = slices.DeleteFunc(own, func(line string) bool { return !strings.Contains(line, "no matches for kind") })
	}
	if len(own) > 0 {
		message := strings.TrimPrefix(strings.Join(own, "\n"), "error: ")
		f := report.Finding{Code: report.Rejected, Severity: report.Error, Object: kube.Ref{Kind: "Command", Name: j.Change.Intent().Command},
			Summary: "kubectl refuses the command." + j.partly(), Cause: message, Fix: refusalFix(message)}
		if requests := j.Change.LastRequests(); len(requests) == 1 && requests[0].Object.Name != "" && !strings.Contains(message, "no matches for kind") {
			f.Object = requests[0].Object
		}
		if excuse := j.unreadType(message); excuse != "" {
			j.blind(report.BlindSpot{Object: f.Object, Summary: excuse, Cause: message, Decisive: true})
		} else {
			j.Findings = append(j.Findings, f)
		}
	}
}

// finalRefusals returns the refusals that were the last word on their objects, and that kubectl reported.
func (j *judge) finalRefusals() []change.Request {
	var refused []change.Request
	for i, q := range j.Change.LastRequests() {
		if q.Refusal == nil || slices.ContainsFunc(j.Change.LastRequests()[i+1:], func(later change.Request) bool {
			return later.Object == q.Object && later.Verb != "get"
		}) {
			continue
		}
		// A read that finds nothing is how apply learns to create, and delete that it is done.
		harmless := q.Verb == "get" && q.Refusal.Code == http.StatusNotFound && !strings.Contains(j.Change.Failure, q.Refusal.Message)
		if !harmless {
			refused = append(refused, q)
		}
	}
	return refused
}

func (j *judge) partly() string {
	if n := len(j.Change.Changes()); n > 0 {
		return fmt.Sprintf(" The rest goes through, and changes %s.", textfmt.Count(n, "object"))
	}
	return ""
}

func (j *judge) refusal(q change.Request) report.Finding {
	why := cause{chain: chainOf(q.Object), reason: string(q.Refusal.Reason), message: q.Refusal.Message, fix: refusalFix(q.Refusal.Message)}
	if q.Subresource == "scale" && q.Refusal.Code == http.StatusNotFound && strings.Contains(why.message, "could not find the requested resource") {
		why.evidence = []string{fmt.Sprintf("A %s has no scale subresource: the 404 is about that, not about the object or a permission", q.Object.Kind)}
		why.fix = pick(q.Object.Kind, []hint{
			{"DaemonSet", "A DaemonSet runs one pod on each node that it selects. To have none, give it a nodeSelector that no node matches; if it is a network or storage agent, that takes the nodes down with it."},
			{"CronJob", "Set spec.suspend to true."},
			{"Job", "Set spec.parallelism, or spec.suspend."},
		}, "Change the object's own fields.")
	}
	return why.explain(report.Finding{Code: report.Rejected, Severity: report.Error, Object: q.Object, Summary: "The API server refuses it." + j.partly()})
}

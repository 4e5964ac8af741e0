package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// lostNodes judges nodes that were ready and are not.
func (j *judge) lostNodes() {
	for _, f := range nodesDown(j.After) {
		old := j.Before.Node(f.Object.Name)
		if old == nil || j.Change.TookDown(old.Name) {
			continue
		}
		if _, wasReady := nodeReady(old); wasReady {
			c, _ := nodeReady(j.After.Node(old.Name))
			f.At = j.since(c.LastTransitionTime.Time)
			j.add(f)
		}
	}
}

// brokenTraffic judges nodes that outlived their network agent or proxy, and
// returns the DaemonSets that it blamed. Such nodes stay Ready, and their pods Running.
func (j *judge) brokenTraffic() []kube.Ref {
	broken := map[kube.Ref][]kube.AgentGap{}
	for _, gap := range j.History.AgentGaps {
		if node := j.After.Node(gap.Node); node != nil && gap.Broke(j.After.At) {
			if _, ready := nodeReady(node); ready {
				agent := j.Before.WorkloadOf(gap.Pod)
				broken[agent] = append(broken[agent], gap)
			}
		}
	}
	agents := slices.SortedFunc(maps.Keys(broken), kube.Ref.Compare)
	for _, agent := range agents {
		gaps := broken[agent]
		var nodes []string
		for _, gap := range gaps {
			nodes = append(nodes, gap.Node)
		}
		slices.Sort(nodes)
		effect := "Pod traffic between nodes stops"
		if gaps[0].Role == kube.ServiceProxy {
			effect = "Service traffic is no longer kept routed"
		}
		j.addBecause(report.Finding{
			Code: report.Outage, At: j.since(gaps[0].From.Add(kube.AgentGrace)), Object: agent,
			Summary:  fmt.Sprintf("%s on %s, though nodes stay Ready and pods stay Running.", effect, textfmt.Some(slices.Compact(nodes), 4)),
			Evidence: []string{fmt.Sprintf("They have had no %s since %s; routes and rules are taken to outlast it by %s", gaps[0].Role, j.since(gaps[0].From), report.Duration(kube.AgentGrace))},
		}, j.whyGone(agent))
	}
	return agents
}

// whyGone says why a workload that the cluster depends on is not doing its job.
func (j *judge) whyGone(workload kube.Ref) cause {
	old, w, why := j.Before.Workload(workload), j.After.Workload(workload), cause{chain: chainOf(workload)}
	switch {
	case w == nil:
		why.message, why.fix = "it was deleted", "Keep it, or bring up its replacement first."
	case w.Desired == 0 && workload.Is(kube.KindDaemonSet):
		return selectsNoNode(w)
	case w.Desired == 0:
		why.message, why.fix = "it was scaled to zero", "Keep at least one replica, and better two."
	case !w.RolledOut || old == nil:
		return j.whyOf(w)
	case workload.Is(kube.KindDaemonSet) && w.Desired < old.Desired:
		why.message = "those nodes no longer match its nodeSelector, affinity and tolerations, so its pods there were deleted"
		why.fix = "Make it match every node again."
	default:
		dip, _ := j.History.Ready[workload].Below(1, j.After.At)
		return j.whyDipped(old, w, dip)
	}
	return why
}

// brokenDNS judges the cluster's DNS, which is an outage for every pod even
// when it was asked for, and returns the workloads behind it if it went down.
func (j *judge) brokenDNS() []kube.Ref {
	var blamed []kube.Ref
	for _, service := range j.Before.Services {
		if !kube.IsClusterDNS(service) {
			continue
		}
		s, down := j.wentDown(service)
		if !down {
			continue
		}
		why := cause{message: "it was deleted", fix: "Keep the Service: every pod has its address in resolv.conf."}
		if s.now != nil && (s.rewired || len(s.backends) == 0 || j.Before.Workload(s.backends[0]) == nil) {
			why = j.whyUnserved(s)
		} else if s.now != nil {
			why, blamed = j.whyGone(s.backends[0]), append(blamed, s.backends...)
		}
		j.addBecause(report.Finding{
			Code: report.Outage, At: j.since(s.dip.From), Object: s.ref,
			Summary: fmt.Sprintf("Cluster DNS is down %s, so no pod can look up a Service.", s.duration()),
		}, why.from(s.ref))
	}
	return blamed
}

func nodesDown(s *observe.State) []report.Finding {
	var findings []report.Finding
	for _, node := range s.Nodes {
		if c, ready := nodeReady(node); !ready {
			ref := kube.KindNode.Of(node)
			findings = append(findings, cause{chain: chainOf(ref), reason: c.Reason, message: c.Message}.explain(report.Finding{
				Code: report.Outage, Severity: report.Error, Object: ref, Summary: "It is not ready.",
				Fix: pick(c.Message, nodeHints, "Check the machine, then its kubelet: journalctl -u kubelet."),
			}))
		}
	}
	return findings
}

package rules

import (
	"fmt"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "dnsdown",
		Serves:   anyChange,
		Codes:    []report.Code{report.Outage},
		Findings: dnsOutages,
	})
}

// dnsOutages finds a cluster DNS that went down. That is an outage for every pod, even when it was asked for.
func dnsOutages(e *evidence.Case) []Finding {
	var findings []Finding
	for _, down := range downDNSServices(e) {
		c := cause.Cause{
			Message: "it was deleted",
			Remedy:  cause.Advise("Keep the Service: every pod has its address in resolv.conf."),
		}
		if down.lostItsWorkload(e) {
			c = causeOfAbsence(e, down.backends[0])
		} else if down.now != nil {
			c = down.cause(e)
		}
		findings = append(findings, Finding{
			Code:    report.Outage,
			At:      down.dip.From,
			Object:  down.ref,
			Summary: fmt.Sprintf("Cluster DNS is down %s, so no pod can look up a Service.", howLong(down.dip)),
			Cause:   c.From(down.ref),
		}.preventable())
	}
	return findings
}

func downDNSServices(e *evidence.Case) []downService {
	return downServices(e, kube.Filter(e.Before.Services, kube.IsClusterDNS))
}

// lostItsWorkload reports whether the Service is as it was, so that a known workload behind it is to blame.
func (d downService) lostItsWorkload(e *evidence.Case) bool {
	return d.now != nil && !d.rewired && len(d.backends) > 0 && e.Before.Workload(d.backends[0]) != nil
}

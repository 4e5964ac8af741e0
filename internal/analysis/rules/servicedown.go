package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:       "servicedown",
		Serves:     anyChange,
		Codes:      []report.Code{report.Outage},
		Findings:   serviceOutages,
		BlindSpots: servicesOfCustomControllers,
	})
}

// serviceOutages finds the Services that were serving and went down, where no workload's outage says so already.
func serviceOutages(e *evidence.Case) []Finding {
	var findings []Finding
	var ofMembers []downService
	for _, down := range unexplainedDownServices(e) {
		if _, found := down.customController(e); found {
			continue
		}
		if (down.isForOneMember() || down.isForOneRole(e)) && !down.dip.Ongoing {
			ofMembers = append(ofMembers, down)
			continue
		}
		if down.isForOneMember() && down.memberIsReturning(e) {
			continue
		}
		c := down.cause(e).From(down.ref)
		findings = append(findings, Finding{
			Code:        report.Outage,
			At:          down.dip.From,
			Object:      down.ref,
			Summary:     down.summary(),
			Cause:       c,
			Preventable: &Preventable{Cause: c, UnknownBecause: down.foreignLabel(e)},
		}.weighed(e, down.backends...))
	}
	return append(findings, memberGaps(e, ofMembers)...)
}

// servicesOfCustomControllers notes the Services that lost pods which only a real cluster would replace.
func servicesOfCustomControllers(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	for _, down := range unexplainedDownServices(e) {
		if controller, found := down.customController(e); found {
			detail := fmt.Sprintf("Its pods belong to %s, "+
				"whose controller does not run in the twin and so did not replace them.%s",
				controller, NewRealOperators(e).AdviceFor(controller))
			spots = append(spots, BlindSpot{Object: down.ref, Summary: down.summary(), Detail: detail, Decisive: true})
		}
	}
	return spots
}

// downService is a Service that was serving, and then had a port with no ready endpoint.
type downService struct {
	ref kube.Ref
	// now is nil if the Service is gone.
	old, now *corev1.Service
	port     corev1.ServicePort
	dip      observe.Dip
	// backends has the workloads that were behind the Service.
	backends []kube.Ref
	// rewired is set if the Service's own selector or ports changed.
	rewired bool
}

// downServices returns those that went down among some Services from before the change.
func downServices(e *evidence.Case, services []*corev1.Service) []downService {
	var found []downService
	for _, old := range services {
		down, wentDown := longestDownPort(e, old)
		if !wentDown {
			continue
		}
		for _, pod := range e.Before.Selected(old) {
			backend := e.Before.WorkloadOf(pod)
			if kube.IsServing(pod) && !slices.Contains(down.backends, backend) {
				down.backends = append(down.backends, backend)
			}
		}
		if down.now != nil {
			samePorts := equality.Semantic.DeepEqual(old.Spec.Ports, down.now.Spec.Ports)
			down.rewired = !samePorts || !maps.Equal(old.Spec.Selector, down.now.Spec.Selector)
		}
		found = append(found, down)
	}
	return found
}

// longestDownPort returns a Service with the port that was longest without a ready endpoint, if any was.
func longestDownPort(e *evidence.Case, old *corev1.Service) (downService, bool) {
	down := downService{ref: kube.KindService.Of(old), old: old}
	down.now = observe.Find(e.After.Services, old.Namespace, old.Name)
	endpoints := func(port corev1.ServicePort) observe.Series {
		return e.History.Serving[observe.ServicePort{Service: down.ref, Port: port.Port}]
	}
	served := kube.Filter(old.Spec.Ports, func(port corev1.ServicePort) bool {
		series := endpoints(port)
		return len(series) > 0 && series[0].Value > 0
	})
	if len(served) == 0 {
		return down, false
	}
	if down.now == nil {
		down.dip = observe.Dip{From: e.History.Start, Ongoing: true}
		return down, true
	}
	if down.now.Spec.Type == corev1.ServiceTypeExternalName || down.now.DeletionTimestamp != nil {
		return down, false
	}
	ports := down.now.Spec.Ports
	nothingLeft := !slices.ContainsFunc(ports, func(port corev1.ServicePort) bool { return endpoints(port).Last() > 0 })
	wentDown := false
	for _, port := range ports {
		wasServed := slices.ContainsFunc(served, func(other corev1.ServicePort) bool { return other.Port == port.Port })
		dip, dipped := endpoints(port).Below(1, e.After.At)
		isDown := dipped && (nothingLeft || wasServed) && !isBridged(e, down.now, port)
		if isDown && (!wentDown || dip.Total > down.dip.Total) {
			down.port, down.dip, wentDown = port, dip, true
		}
	}
	return down, wentDown
}

// downOrdinaryServices returns the Services that went down and still exist, the cluster's DNS aside.
func downOrdinaryServices(e *evidence.Case) []downService {
	ordinary := kube.Filter(e.Before.Services, func(s *corev1.Service) bool { return !kube.IsClusterDNS(s) })
	return kube.Filter(downServices(e, ordinary), func(down downService) bool { return down.now != nil })
}

// unexplainedDownServices leaves out the Services that went down with a workload, or whose pods were all meant to go.
func unexplainedDownServices(e *evidence.Case) []downService {
	services := downOrdinaryServices(e)
	if len(services) == 0 {
		return nil
	}
	workloads := downWorkloads(e)
	meantToStay := func(backend kube.Ref) bool {
		old := e.Before.Workload(backend)
		isJob := old != nil && old.Task && !backend.Is(kube.KindPod)
		return !isJob && !askedAway(e, backend)
	}
	return kube.Filter(services, func(down downService) bool {
		if slices.ContainsFunc(workloads, down.wentDownWith) {
			return false
		}
		return down.rewired || len(down.backends) == 0 || slices.ContainsFunc(down.backends, meantToStay)
	})
}

// wentDownWith reports whether the outage of a workload explains that of the Service.
// A change to the Service itself is to blame only if the Service was down for longer.
func (d downService) wentDownWith(w dippedWorkload) bool {
	return slices.Contains(d.backends, w.Object) && (!d.rewired || d.dip.Total <= w.outage.Total+endpointLag)
}

func (d downService) summary() string {
	return fmt.Sprintf("It was serving, and has no ready endpoint on port %d %s.", d.port.Port, howLong(d.dip))
}

// customController returns a backend that is no workload, and whose operator has not run, unless the Service
// itself was changed or has its endpoints back.
func (d downService) customController(e *evidence.Case) (kube.Ref, bool) {
	for _, backend := range d.backends {
		isUnplayed := e.Before.Workload(backend) == nil && !NewRealOperators(e).HasPlayed(backend)
		if !d.rewired && d.dip.Ongoing && isUnplayed {
			return backend, true
		}
	}
	return kube.Ref{}, false
}

// foreignLabel says so if the Service selects by a label that is in no template, such as that of a database's primary.
func (d downService) foreignLabel(e *evidence.Case) string {
	if !e.Twin.Copied || d.rewired {
		return ""
	}
	for _, backend := range d.backends {
		w := e.Before.Workload(backend)
		if w == nil || backend.Is(kube.KindPod) {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(d.old.Spec.Selector)) {
			_, inTemplate := w.Template.Labels[key]
			byKubernetes := strings.Contains(key, "kubernetes.io/") || strings.HasSuffix(key, "-hash")
			if !inTemplate && !byKubernetes {
				return fmt.Sprintf("It selects by the label %s, "+
					"which something that does not run in the twin puts on the pods of %s.", key, backend)
			}
		}
	}
	return ""
}

// cause says why a Service that still exists had no ready endpoint.
func (d downService) cause(e *evidence.Case) cause.Cause {
	if !d.dip.Ongoing {
		return d.causeOfGap(e)
	}
	pods := e.After.Selected(d.now)
	if len(pods) == 0 {
		c := cause.SelectsNoPod(d.now)
		c.Related = d.backends
		for _, backend := range d.backends {
			c.Evidence = append(c.Evidence, formerBackend(e, backend))
		}
		return c
	}
	if ready := slices.IndexFunc(pods, kube.IsServing); ready >= 0 {
		c := cause.WrongPort(pods[ready], d.port)
		c.Remedy = c.Remedy.By(measure.CorrectTargetPorts{Service: d.ref})
		return c
	}
	if w := e.After.Workload(e.After.WorkloadOf(pods[0])); w != nil {
		return causeAtEnd(&e.Observation, w)
	}
	return cause.OfPod(e.After, pods[0])
}

func formerBackend(e *evidence.Case, backend kube.Ref) string {
	if w := e.After.Workload(backend); w != nil && len(w.Pods) > 0 {
		return fmt.Sprintf("%s was behind it, and its pods have the labels %s", backend, labels.Set(w.Pods[0].Labels))
	}
	return fmt.Sprintf("%s was behind it, and has no pod left", backend)
}

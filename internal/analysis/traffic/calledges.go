package traffic

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
	"github.com/kubedry/kubedry/internal/report"
)

// This file decides which addresses are calls, and what a report may show of them.

// edgeOf returns the edge for a call, unless there is too little evidence that it is one.
func (c *cluster) edgeOf(caller kube.Ref, call graph.Call, to dialled) (trial, bool) {
	t := trial{Edge: Edge{
		Kind:      report.Call,
		From:      caller,
		To:        to.Service,
		Address:   call.String(),
		Source:    call.Source,
		Uncertain: call.Confidence < address.Certain,
		Backends:  c.backendsOf(c.service(to.Service)),
	}}
	t.id = edgeID{kind: report.Call, to: to.Service, port: strconv.Itoa(int(call.Port)), detail: to.Member}
	isCall := to.Service != APIServerService &&
		(call.Confidence > address.Possible || c.directory().Has(to.Service) && c.mayHaveMember(to.Target))
	if to.Service.IsZero() {
		_, isIP := call.IP()
		isCall = !t.Uncertain && (call.Port != 0 || !isIP)
		t.id.detail = call.Host
		if call.Web || call.Port == 0 && call.Source.Place != assumedSource {
			t.Tolerable = "An address outside the cluster may be only a link, or the workload's own public name"
			isCall = isCall && (call.Source.Place == assumedSource || !c.isPublicNameOf(caller, call.Host))
		}
	}
	return t, isCall && !c.isDenied(caller, to)
}

// asCallToItself tolerates a policy that keeps a Deployment from its own Service, which it often names only in links.
func (c *cluster) asCallToItself(t trial) trial {
	isToItself := t.From.Is(kube.KindDeployment) && slices.Contains(t.Backends, t.From)
	if isToItself && t.Source.Place != assumedSource && t.failure != nil && t.failure.Hop == Denied {
		if service := c.service(t.To); !isHeadless(service) {
			t.failure.Tolerable = "It is the workload's own Service, which it may only name in links"
		}
	}
	return t
}

// mayHaveMember tells the name of a pod, such as db-0.db, from other dotted words, such as the table orders.db.
func (c *cluster) mayHaveMember(target address.Target) bool {
	isMember := func(pod *corev1.Pod) bool { return pod.Spec.Hostname == target.Member }
	return target.Member == "" || slices.ContainsFunc([]*cluster{c.before, c}, func(state *cluster) bool {
		service := state.service(target.Service)
		return service != nil && (isHeadless(service) || slices.ContainsFunc(state.endpointPods(service), isMember))
	})
}

// isPublicNameOf reports whether an Ingress leads from a host to a workload.
func (c *cluster) isPublicNameOf(workload kube.Ref, host string) bool {
	leadsThere := func(path networkingv1.HTTPIngressPath) bool {
		named := path.Backend.Service
		return named != nil &&
			slices.Contains(c.backendsOf(c.service(kube.KindService.Named(workload.Namespace, named.Name))), workload)
	}
	for _, ingress := range observe.InNamespace(c.Ingresses, workload.Namespace) {
		for _, rule := range ingress.Spec.Rules {
			if rule.Host == host && rule.HTTP != nil && slices.ContainsFunc(rule.HTTP.Paths, leadsThere) {
				return true
			}
		}
	}
	return false
}

// isEvidentlyNoCall reports whether what only looked like an address has never led to a port of a Service.
// It may be any text, even a password, so no report shows it.
func isEvidentlyNoCall(edge Edge) bool {
	namesNothing := func(f *Failure) bool { return f != nil && (f.Hop == NoService || f.Hop == NoPort) }
	return edge.Uncertain && !edge.Replaces && namesNothing(edge.After) && (edge.New || namesNothing(edge.Before))
}

// withoutSecrets leaves in an edge nothing of a Secret's value but the name of a Service that exists, or did,
// and a port that is the Service's or is well known.
func (c *cluster) withoutSecrets(t trial, to dialled) trial {
	if !t.Source.Object.Is(kube.KindSecret) {
		return t
	}
	t.Address = ""
	if t.To.IsZero() {
		t.id.detail = "" // a copy has a placeholder for the host
	}
	isUnknown := !t.To.IsZero() && !c.directory().Has(t.To)
	if isUnknown {
		t.To = kube.Ref{}
	}
	if t.failure == nil {
		return t
	}
	hidden, subject := *t.failure, "the address in "+t.Source.String()
	switch {
	case isUnknown:
		hidden = Failure{Hop: NoService, Message: subject + " names no Service"}
		hidden.Advice = "Correct the address, or create the Service."
	case !c.quotes(hidden, to):
	case hidden.Hop == Denied:
		hidden.Message = "it isolates the pods, and no policy lets them connect to " + subject
		hidden.Advice = "Give the pods a rule for that host and port."
		hidden.MissingRule = nil
	default:
		hidden.Message = "nothing there answers at " + subject
		hidden.Advice = "Correct the host name or the port in the address."
		hidden.MissingPort = intstr.IntOrString{}
	}
	t.failure = &hidden
	return t
}

// quotes reports whether a failure's text has a part of an address that the cluster's other objects do not show.
func (c *cluster) quotes(failure Failure, to dialled) bool {
	isPublicPort := address.IsWellKnownPort(to.Port)
	for _, service := range []*corev1.Service{c.before.service(to.Service), c.service(to.Service)} {
		if service != nil && !isPublicPort {
			_, isPublicPort = kube.FindServicePort(service, intstr.FromInt32(to.Port))
		}
	}
	text := failure.Message + " " + failure.Advice
	_, isIP := to.IP()
	return to.Port != 0 && !isPublicPort && strings.Contains(text, "port "+strconv.Itoa(int(to.Port))) ||
		to.Member != "" && strings.Contains(text, " "+to.Member) ||
		isIP && to.Service.IsZero() && strings.Contains(text, to.Host)
}

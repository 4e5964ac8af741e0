package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// serviceOutage is a Service that was serving and had a port with no ready endpoint.
type serviceOutage struct {
	ref      kube.Ref
	old, now *corev1.Service
	port     corev1.ServicePort
	dip      observe.Dip
	// backends has the workloads that were behind it.
	backends []kube.Ref
	// rewired is set if its own selector or ports changed.
	rewired bool
}

func (s serviceOutage) duration() string { return howLong(s.dip) }

func (j *judge) serviceOutages() []serviceOutage {
	var outages []serviceOutage
	for _, old := range j.Before.Services {
		if s, down := j.wentDown(old); down && s.now != nil && !kube.IsClusterDNS(old) {
			outages = append(outages, s)
		}
	}
	return outages
}

// wentDown counts a Service that was serving and is gone as down, with no now.
func (j *judge) wentDown(old *corev1.Service) (serviceOutage, bool) {
	s := serviceOutage{ref: kube.KindService.Of(old), old: old, now: observe.Find(j.After.Services, old.Namespace, old.Name)}
	series := func(p corev1.ServicePort) observe.Series {
		return j.History.Serving[observe.ServicePort{Service: s.ref, Port: p.Port}]
	}
	served := slices.DeleteFunc(slices.Clone(old.Spec.Ports), func(p corev1.ServicePort) bool { return len(series(p)) == 0 || series(p)[0].Value == 0 })
	if len(served) == 0 {
		return s, false
	}
	for _, pod := range j.Before.Selected(old) {
		if w := j.Before.WorkloadOf(pod); kube.IsServing(pod) && !slices.Contains(s.backends, w) {
			s.backends = append(s.backends, w)
		}
	}
	if s.now == nil {
		s.dip = observe.Dip{From: j.History.Start, Ongoing: true}
		return s, true
	}
	if s.now.Spec.Type == corev1.ServiceTypeExternalName || s.now.DeletionTimestamp != nil {
		return s, false
	}
	s.rewired = !maps.Equal(old.Spec.Selector, s.now.Spec.Selector) || !equality.Semantic.DeepEqual(old.Spec.Ports, s.now.Spec.Ports)
	nothingLeft := !slices.ContainsFunc(s.now.Spec.Ports, func(p corev1.ServicePort) bool { return series(p).Last() > 0 })
	for _, s.port = range s.now.Spec.Ports {
		var down bool
		s.dip, down = series(s.port).Below(1, j.After.At)
		if down && (nothingLeft || slices.ContainsFunc(served, func(p corev1.ServicePort) bool { return p.Port == s.port.Port })) {
			return s, true
		}
	}
	return s, false
}

func (j *judge) serviceOutage(s serviceOutage) {
	stays := func(w kube.Ref) bool {
		old := j.Before.Workload(w)
		return !j.askedAway(w) && (old == nil || old.Object.Is(kube.KindPod) || !old.Task)
	}
	if len(s.backends) > 0 && !slices.ContainsFunc(s.backends, stays) && !s.rewired {
		return
	}
	f := report.Finding{
		Code: report.Outage, At: j.since(s.dip.From), Object: s.ref,
		Summary: fmt.Sprintf("It was serving, and has no ready endpoint on port %d %s.", s.port.Port, s.duration()),
	}
	if i := slices.IndexFunc(s.backends, func(w kube.Ref) bool { return j.Before.Workload(w) == nil }); i >= 0 && !s.rewired {
		j.BlindSpots = append(j.BlindSpots, report.BlindSpot{
			Object: s.ref, Decisive: true, Summary: f.Summary,
			Cause: fmt.Sprintf("Its pods belong to %s, whose controller does not run in the twin and so did not replace them.", s.backends[i]),
		})
		return
	}
	why := j.whyUnserved(s).from(s.ref)
	j.addExcused(f, why, cmp.Or(j.labeller(s), j.excuse(why)))
}

// labeller excuses a Service that selects by a label that is in no template, such as a database's primary.
func (j *judge) labeller(s serviceOutage) string {
	for _, backend := range s.backends {
		w := j.Before.Workload(backend)
		if w == nil {
			continue
		}
		for key := range s.old.Spec.Selector {
			// Controllers add their own labels to pods too, and those are in Kubernetes' domains.
			if _, given := w.Template.Labels[key]; j.Copied && !s.rewired && !given && !backend.Is(kube.KindPod) && !strings.Contains(key, "kubernetes.io/") && !strings.HasSuffix(key, "-hash") {
				return fmt.Sprintf("It selects by the label %s, which something that does not run in the twin puts on the pods of %s.", key, backend)
			}
		}
	}
	return ""
}

func (j *judge) whyUnserved(s serviceOutage) cause {
	pods := j.After.Selected(s.now)
	ready := slices.IndexFunc(pods, kube.IsServing)
	switch {
	case !s.dip.Ongoing:
		return cause{
			message: "its old endpoints went before any new one was ready",
			fix:     "Make the change in two steps: bring up the new pods, and only when they are ready move the Service or take the old ones down.",
		}
	case len(pods) == 0:
		why := selectsNoPod(s.now)
		why.related = s.backends
		for _, backend := range s.backends {
			if w := j.After.Workload(backend); w != nil && len(w.Pods) > 0 {
				why.evidence = append(why.evidence, fmt.Sprintf("%s was behind it, and its pods have the labels %s", backend, labels.Set(w.Pods[0].Labels)))
			} else {
				why.evidence = append(why.evidence, fmt.Sprintf("%s was behind it, and has no pod left", backend))
			}
		}
		return why
	case ready < 0:
		if w := j.After.Workload(j.After.WorkloadOf(pods[0])); w != nil {
			return j.whyOf(w)
		}
		return explainPod(j.After, pods[0])
	}
	return wrongPort(pods[ready], s.port)
}

func selectsNoPod(service *corev1.Service) cause {
	return cause{
		message: fmt.Sprintf("its selector %q matches no pod", labels.Set(service.Spec.Selector)),
		fix:     "Make spec.selector match the labels of the pod template, or keep the pods that it selects.",
	}
}

func wrongPort(pod *corev1.Pod, port corev1.ServicePort) cause {
	why := cause{chain: []link{podLink(pod)}, fix: "Set the Service's targetPort to a port of the container, or declare that port there."}
	if target := port.TargetPort; target.Type == intstr.String {
		why.message = fmt.Sprintf("no container port has the name of targetPort %q", target.StrVal)
	} else {
		why.message = fmt.Sprintf("targetPort %d is not among its ports %v, and a container is taken to listen only on those that it declares",
			target.IntVal, kube.DeclaredPorts(pod))
	}
	return why
}

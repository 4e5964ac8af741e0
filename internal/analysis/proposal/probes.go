package proposal

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the options that change the probes of a container.

// startupTries is the failureThreshold of a new startupProbe. At the default period that is five minutes.
const startupTries = 30

func (p proposer) waitForStart(m measure.WaitForStart) []Option {
	c, found := containerOf(p.After, m.Container)
	switch {
	case !found:
		return nil
	case c.StartupProbe != nil:
		tries := max(startupTries, 2*c.StartupProbe.FailureThreshold)
		return only(c.owner, fmt.Sprintf("Raise the failureThreshold of the startupProbe of %s to %d.", c, tries),
			SetTo(c.path.To("startupProbe", "failureThreshold"), tries))
	case c.LivenessProbe == nil:
		return nil
	}
	probe := corev1.Probe{ProbeHandler: *c.LivenessProbe.ProbeHandler.DeepCopy(), FailureThreshold: startupTries}
	if c.LivenessProbe.TimeoutSeconds > 1 {
		probe.TimeoutSeconds = c.LivenessProbe.TimeoutSeconds
	}
	if get := probe.HTTPGet; get != nil && get.Scheme == corev1.URISchemeHTTP { // the API server has filled that in
		get.Scheme = ""
	}
	return only(c.owner, fmt.Sprintf("Give %s a startupProbe, which allows it five minutes to start.", c),
		SetTo(c.path.To("startupProbe"), probe))
}

func (p proposer) moveProbes(m measure.MoveProbes) []Option {
	c, found := containerOf(p.After, m.Container)
	if !found {
		return nil
	}
	old, existed := containerOf(p.Before, m.Container)
	hasOldName := func(port corev1.ContainerPort) bool {
		return existed && slices.ContainsFunc(old.Ports, func(was corev1.ContainerPort) bool {
			return was.ContainerPort == m.Port && was.Name == port.Name
		})
	}
	port, found := theOne(c.Ports, anyOne, hasOldName, isForClients)
	if !found {
		return nil
	}
	var edits []Edit
	move := func(field string, probe *corev1.Probe) {
		if probed, _ := kube.ProbedPort(probe, c.Container); probed == m.Port {
			edits = append(edits, SetTo(c.path.To(field, handlerOf(probe), "port"), port.ContainerPort))
		}
	}
	move("startupProbe", c.StartupProbe)
	move("readinessProbe", c.ReadinessProbe)
	move("livenessProbe", c.LivenessProbe)
	return only(c.owner, fmt.Sprintf("Probe %s on port %d, in place of %d.", c, port.ContainerPort, m.Port), edits...)
}

func isForClients(port corev1.ContainerPort) bool { return !traffic.IsForOwnUse(port.Name) }

// handlerOf returns the field that has the port of a probe.
func handlerOf(probe *corev1.Probe) string {
	switch {
	case probe.HTTPGet != nil:
		return "httpGet"
	case probe.GRPC != nil:
		return "grpc"
	}
	return "tcpSocket"
}

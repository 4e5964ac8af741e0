package node

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/kubernetes/pkg/probe"
	httpprobe "k8s.io/kubernetes/pkg/probe/http"
)

// prober is one probe of one run. A process that has come up stays up until it
// ends, so a prober stops ticking once it has passed: a healthy pod costs nothing.
type prober struct {
	kind                string
	spec                *corev1.Probe
	next                time.Time // zero once there is nothing left to learn
	successes, failures int32
}

// newProber puts the first tick on the pod's grid of periods, which does not
// restart with the container.
func (w *worker) newProber(r *run, kind string, spec *corev1.Probe) *prober {
	if spec == nil {
		return nil
	}
	p := &prober{kind: kind, spec: spec}
	p.next = p.tickAfter(w.probeEpoch, p.notBefore(r))
	return p
}

func (p *prober) notBefore(r *run) time.Time {
	return r.started.Add(time.Duration(p.spec.InitialDelaySeconds) * time.Second)
}

func (p *prober) tickAfter(epoch, t time.Time) time.Time {
	period := time.Duration(p.spec.PeriodSeconds) * time.Second
	return epoch.Add((t.Sub(epoch)/period + 1) * period)
}

func (p *prober) passed() bool { return p == nil || p.successes >= p.spec.SuccessThreshold }

// active returns the probers that tick now. A startup probe holds back the others.
func (r *run) active() []*prober {
	switch {
	case r.stopped:
		return nil
	case !r.startup.passed():
		return []*prober{r.startup}
	}
	return []*prober{r.readiness, r.liveness}
}

func (r *run) nextProbe() time.Time {
	var next time.Time
	for _, p := range r.active() {
		if p != nil {
			next = earliest(next, p.next)
		}
	}
	return next
}

// probe runs the probes of c that are due.
func (w *worker) probe(c *container) {
	for _, p := range c.run.active() {
		if p != nil && due(p.next) {
			p.next = p.tickAfter(w.probeEpoch, time.Now())
			w.tick(c, p)
		}
	}
}

func (w *worker) tick(c *container, p *prober) {
	r := c.run
	if p == nil || r.stopped || due(r.ends) || !due(p.notBefore(r)) {
		return
	}
	refusal, err := w.refusal(c, p.spec)
	if p == r.readiness {
		refusal = cmp.Or(r.Unready, refusal)
	}
	switch {
	case err != nil: // the kubelet discards the result, now and every time
		w.event(c, corev1.EventTypeWarning, events.ContainerUnhealthy, "%s probe errored and resulted in unknown state: %v", p.kind, err)
		p.next = time.Time{}
	case r.up() && (p != r.readiness || r.Unready == "" && due(r.started.Add(r.WarmUp))):
		if p.successes++; p.passed() {
			p.next = time.Time{}
			if p != r.liveness {
				w.syncBy(time.Now())
			}
		}
	default:
		w.event(c, corev1.EventTypeWarning, events.ContainerUnhealthy, "%s probe failed: %s", p.kind, refusal)
		if p == r.readiness && r.Unready != "" {
			p.next = time.Time{} // each sync probes again, and nothing will come of it
		}
		if p.failures++; p != r.readiness && p.failures >= p.spec.FailureThreshold {
			grace := w.gracePeriod()
			if seconds := p.spec.TerminationGracePeriodSeconds; seconds != nil {
				grace = time.Duration(*seconds) * time.Second
			}
			w.event(c, corev1.EventTypeNormal, events.KillingContainer, "Container %s failed %s probe, will be restarted", c.spec.Name, strings.ToLower(p.kind))
			c.stop(time.Now().Add(grace))
		}
	}
}

// refusal returns a probe's output while nothing listens, or an error if the
// probe cannot be made at all.
func (w *worker) refusal(c *container, spec *corev1.Probe) (string, error) {
	refused := func(address string) string { return "dial tcp " + address + ": connect: connection refused" }
	switch {
	case spec.HTTPGet != nil:
		request, err := httpprobe.NewRequestForHTTPGetAction(spec.HTTPGet, c.spec, w.ips[0], "probe")
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("Get %q: %s", request.URL, refused(request.URL.Host)), nil
	case spec.TCPSocket != nil:
		port, err := probe.ResolveContainerPort(spec.TCPSocket.Port, c.spec)
		return refused(net.JoinHostPort(w.ips[0], strconv.Itoa(port))), err
	case spec.GRPC != nil:
		address := net.JoinHostPort(w.ips[0], strconv.Itoa(int(spec.GRPC.Port)))
		return fmt.Sprintf("timeout: failed to connect service %q within %ds: context deadline exceeded", address, spec.TimeoutSeconds), nil
	}
	return "", nil // a command's output is not known
}

package kubelet

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubecontainer "k8s.io/kubernetes/pkg/kubelet/container"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/kubernetes/pkg/probe"
	httpprobe "k8s.io/kubernetes/pkg/probe/http"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/network"
)

// prober is one probe of one run. Unless that has a script, a process that has come up stays
// up until it ends, so its prober stops ticking once it has passed: a healthy pod costs nothing.
type prober struct {
	kind                string
	spec                *corev1.Probe
	next                time.Time // zero once there is nothing left to learn
	successes, failures int32
	// awaited is set if it last failed only because the process needs more time.
	stillStarting bool
}

// newProber puts the first tick on the pod's grid of periods, which does not
// restart with the container.
func (w *worker) newProber(r *run, kind string, spec *corev1.Probe) *prober {
	if spec == nil {
		return nil
	}
	p := &prober{kind: kind, spec: spec}
	p.next = p.nextTickAfter(w.probeEpoch, p.notBefore(r))
	return p
}

func (p *prober) notBefore(r *run) time.Time {
	return r.started.Add(time.Duration(p.spec.InitialDelaySeconds) * time.Second)
}

func (p *prober) nextTickAfter(epoch, t time.Time) time.Time {
	period := time.Duration(p.spec.PeriodSeconds) * time.Second
	return epoch.Add((t.Sub(epoch)/period + 1) * period)
}

func (p *prober) passed() bool { return p == nil || p.successes >= p.spec.SuccessThreshold }

// mayTurn reports whether further ticks with the same result would change anything.
func (p *prober) mayChange() bool {
	if p.failures == 0 {
		return !p.passed()
	}
	return p.failures < p.spec.FailureThreshold || p.stillStarting
}

// active returns the probers that tick now. A startup probe holds back the others.
func (r *run) active() []*prober {
	switch {
	case r.stopRequested:
		return nil
	case !r.startup.passed():
		return []*prober{r.startup}
	}
	return []*prober{r.readiness, r.liveness}
}

// nextProbe returns the next tick of the probers that matter, or of all if that is nil.
func (r *run) nextProbe(matters func(*prober) bool) time.Time {
	var next time.Time
	for _, p := range r.active() {
		if p != nil && (matters == nil || matters(p)) {
			next = earliest(next, p.next)
		}
	}
	return next
}

// probe runs the probes of c that are due.
func (w *worker) runDueProbes(c *container) {
	for _, p := range c.run.active() {
		if p != nil && due(p.next) {
			p.next = p.nextTickAfter(w.probeEpoch, time.Now())
			w.runProbe(c, p)
		}
	}
}

func (w *worker) runProbe(c *container, p *prober) {
	r := c.run
	if p == nil || r.stopRequested || due(r.ends) || !due(p.notBefore(r)) {
		return
	}
	refusal, err := w.refusedOutput(c, p.spec)
	if p == r.readiness {
		refusal = cmp.Or(r.Unready, refusal)
	}
	if err != nil { // the kubelet discards the result, now and every time
		w.event(c, corev1.EventTypeWarning, events.ContainerUnhealthy, "%s probe errored and resulted in unknown state: %v", p.kind, err)
		p.next = time.Time{}
		return
	}
	passed, was := r.up() && (p != r.readiness || r.Unready == "" && due(r.started.Add(r.WarmUp))), p.passed()
	if p.stillStarting = !passed; passed && r.ScriptDecides {
		passed, refusal = w.tryProbe(c, p.spec, refusal)
	}
	if passed {
		p.failures, p.successes = 0, min(p.successes+1, p.spec.SuccessThreshold)
		if p.passed() && (r.script == nil || p == r.startup) {
			p.next = time.Time{}
		}
	} else {
		w.failProbe(c, p, refusal)
	}
	if p.passed() != was && p != r.liveness {
		w.syncBy(time.Now())
	}
}

func (w *worker) failProbe(c *container, p *prober, output string) {
	r := c.run
	w.event(c, corev1.EventTypeWarning, events.ContainerUnhealthy, "%s probe failed: %s", p.kind, output)
	if p == r.readiness && r.Unready != "" {
		p.next = time.Time{} // each sync probes again, and nothing will come of it
	}
	if p.failures++; p.failures >= p.spec.FailureThreshold || !p.passed() {
		p.successes = 0
	}
	if p != r.readiness && p.failures >= p.spec.FailureThreshold {
		grace := w.gracePeriod()
		if seconds := p.spec.TerminationGracePeriodSeconds; seconds != nil {
			grace = time.Duration(*seconds) * time.Second
		}
		w.event(c, corev1.EventTypeNormal, events.KillingContainer, "Container %s failed %s probe, will be restarted", c.spec.Name, strings.ToLower(p.kind))
		w.stop(c, time.Now().Add(grace))
	}
}

// tryProbe makes a probe as far as it is simulated. What is not passes. refused is the output if nothing listens.
func (w *worker) tryProbe(c *container, spec *corev1.Probe, refused string) (passed bool, output string) {
	limit := time.Duration(spec.TimeoutSeconds) * time.Second
	if spec.Exec != nil {
		command := kubecontainer.ExpandContainerCommandOnlyStatic(spec.Exec.Command, c.spec.Env)
		o := w.command(c, command)(limit)
		if o.timedOut {
			o.output = fmt.Sprintf("command timed out: %q timed out after %s", strings.Join(spec.Exec.Command, " "), limit)
		}
		return !o.failed(), o.output
	}
	port, _ := kube.ProbedPort(spec, c.spec)
	if c.run.script == nil || spec.HTTPGet != nil && spec.HTTPGet.Host != "" || spec.TCPSocket != nil && spec.TCPSocket.Host != "" {
		return true, ""
	}
	server, listening := c.run.stack.Listener(network.TCP(port))
	if !listening || server.StandIn || spec.HTTPGet == nil {
		return listening, refused
	}
	request, _ := httpprobe.NewRequestForHTTPGetAction(spec.HTTPGet, c.spec, w.ips[0], "probe") // refusal has made one already
	result, output, _ := httpprobe.DoHTTPProbe(request, &http.Client{Transport: kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		return network.RoundTrip(server.Connect(w.kubelet.host.Stack.IPs[0]), r, limit)
	})})
	return result != probe.Failure, output
}

// refusal returns a probe's output while nothing listens, or an error if the
// probe cannot be made at all.
func (w *worker) refusedOutput(c *container, spec *corev1.Probe) (string, error) {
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

package kubelet

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubecontainer "k8s.io/kubernetes/pkg/kubelet/container"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/kubernetes/pkg/probe"
	httpprobe "k8s.io/kubernetes/pkg/probe/http"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/network"
)

// prober is one probe of one run. It mirrors the worker in k8s.io/kubernetes/pkg/kubelet/prober/worker.go.
//
// A process with no script that has come up stays up until it ends. So its prober stops once the probe has passed, and
// a healthy pod costs nothing.
type prober struct {
	// kind is "Startup", "Readiness" or "Liveness".
	kind string
	spec *corev1.Probe
	// next is when the probe is next due. It is zero once there is nothing left to learn.
	next                time.Time
	successes, failures int32
	// stillStarting is set if the probe last failed only because the process needs more time.
	stillStarting bool
}

// newProber returns the prober for a probe, or nil if spec is nil. The probe's periods are counted from the pod's
// probeEpoch, because they do not start again with the container.
func (w *worker) newProber(r *run, kind string, spec *corev1.Probe) *prober {
	if spec == nil {
		return nil
	}
	p := &prober{kind: kind, spec: spec}
	p.next = p.nextTickAfter(w.probeEpoch, p.notBefore(r))
	return p
}

// notBefore returns when the probe's initial delay is over.
func (p *prober) notBefore(r *run) time.Time {
	return r.started.Add(time.Duration(p.spec.InitialDelaySeconds) * time.Second)
}

// nextTickAfter returns the first time after t that is a whole number of periods from epoch.
func (p *prober) nextTickAfter(epoch, t time.Time) time.Time {
	period := time.Duration(p.spec.PeriodSeconds) * time.Second
	return epoch.Add((t.Sub(epoch)/period + 1) * period)
}

// passed reports whether the probe has reached its success threshold. A probe that a container lacks has passed.
func (p *prober) passed() bool { return p == nil || p.successes >= p.spec.SuccessThreshold }

// mayChange reports whether waiting for more probes could change the container's state.
func (p *prober) mayChange() bool {
	if p.failures == 0 {
		return !p.passed()
	}
	return p.failures < p.spec.FailureThreshold || p.stillStarting
}

// active returns the probers that run now, which may include nil ones. A startup probe holds back the others.
func (r *run) active() []*prober {
	switch {
	case r.shutdown != nil:
		return nil
	case !r.startup.passed():
		return []*prober{r.startup}
	}
	return []*prober{r.readiness, r.liveness}
}

// nextProbe returns when the next of the probers that matter is due. If matters is nil, they all do.
func (r *run) nextProbe(matters func(*prober) bool) time.Time {
	var next time.Time
	for _, p := range r.active() {
		if p != nil && (matters == nil || matters(p)) {
			next = earliest(next, p.next)
		}
	}
	return next
}

// runDueProbes runs those of a container's probes that are due.
func (w *worker) runDueProbes(c *container) {
	for _, p := range c.run.active() {
		if p != nil && due(p.next) {
			p.next = p.nextTickAfter(w.probeEpoch, time.Now())
			w.runProbe(c, p)
		}
	}
}

// runProbe runs a probe once, and acts on its result. p may be nil.
// It mirrors doProbe in k8s.io/kubernetes/pkg/kubelet/prober/worker.go.
func (w *worker) runProbe(c *container, p *prober) {
	r := c.run
	if p == nil || r.shutdown != nil || due(r.ends) || !due(p.notBefore(r)) {
		return
	}
	output, err := w.refusedOutput(c, p.spec)
	if err != nil {
		// A kubelet discards the result of such a probe, and would get the same error every time.
		w.event(c, corev1.EventTypeWarning, events.ContainerUnhealthy,
			"%s probe errored and resulted in unknown state: %v", p.kind, err)
		p.next = time.Time{}
		return
	}
	hadPassed := p.passed()
	success := r.up()
	if p == r.readiness {
		output = cmp.Or(r.Unready, output)
		success = success && r.Unready == "" && due(r.started.Add(r.WarmUp))
	}
	p.stillStarting = !success
	if success && r.operator != nil {
		success, output = r.operator.Probe(p.spec)
	} else if success = success && !c.hasClosed(p.spec); success && r.ScriptDecides {
		success, output = w.tryProbe(c, p.spec, output)
	}
	if success {
		p.recordSuccess(r)
	} else {
		w.failProbe(c, p, output)
	}
	if p.passed() != hadPassed && p != r.liveness {
		w.syncBy(time.Now())
	}
}

// recordSuccess counts a success, and stops the prober if its result can no longer change.
func (p *prober) recordSuccess(r *run) {
	p.failures = 0
	p.successes = min(p.successes+1, p.spec.SuccessThreshold)
	if p.passed() && (r.script == nil || p == r.startup) {
		p.next = time.Time{}
	}
}

// failProbe counts a failure. It stops a container whose startup or liveness probe has reached its failure threshold.
func (w *worker) failProbe(c *container, p *prober, output string) {
	r := c.run
	w.event(c, corev1.EventTypeWarning, events.ContainerUnhealthy, "%s probe failed: %s", p.kind, output)
	if p == r.readiness && r.Unready != "" {
		p.next = time.Time{} // the probe will never pass, and each sync runs it anyway
	}
	p.failures++
	reachedThreshold := p.failures >= p.spec.FailureThreshold
	if reachedThreshold || !p.passed() {
		p.successes = 0
	}
	if p == r.readiness || !reachedThreshold {
		return
	}
	restarts := w.restartsAfterProbe(c)
	if !restarts && w.isLastAppContainer(c) {
		// The kubelet kills the whole pod instead, so the probe's own grace period does not apply.
		w.beginStopping(w.gracePeriod(), nil)
		w.wakeUp.raise()
		return
	}
	grace := w.gracePeriod()
	if seconds := p.spec.TerminationGracePeriodSeconds; seconds != nil {
		grace = time.Duration(*seconds) * time.Second
	}
	w.kill(c, c.killMessage("failed "+strings.ToLower(p.kind)+" probe", restarts), grace, restarts)
}

// isLastAppContainer reports whether no other of the pod's app containers is to keep running, or to be started.
func (w *worker) isLastAppContainer(c *container) bool {
	return !slices.ContainsFunc(w.containers, func(other *container) bool {
		return other != c && other.role == appRole && (other.running() || other.shouldRun(w.pod))
	})
}

// restartsAfterProbe reports whether a container that a probe kills is started again, however it exits.
// It mirrors computePodActions in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_manager.go.
func (w *worker) restartsAfterProbe(c *container) bool {
	if policy := c.spec.RestartPolicy; policy != nil {
		return *policy != corev1.ContainerRestartPolicyNever
	}
	return w.pod.Spec.RestartPolicy != corev1.RestartPolicyNever
}

// tryProbe makes a probe of the container's shell. A probe that cannot be simulated succeeds. refused is the output if
// nothing listens. It mirrors runProbe in k8s.io/kubernetes/pkg/kubelet/prober/prober.go.
func (w *worker) tryProbe(c *container, spec *corev1.Probe, refused string) (success bool, output string) {
	timeout := time.Duration(spec.TimeoutSeconds) * time.Second
	if spec.Exec != nil {
		return w.tryExecProbe(c, spec.Exec.Command, timeout)
	}
	if c.run.script == nil || probesAnotherHost(spec) {
		return true, ""
	}
	port, _ := kube.ProbedPort(spec, c.spec)
	server, listening := c.run.stack.Listener(network.TCP(port))
	if !listening || server.StandIn || spec.HTTPGet == nil {
		return listening, refused
	}
	// This cannot fail, because refusedOutput has made the same request.
	request, _ := httpprobe.NewRequestForHTTPGetAction(spec.HTTPGet, c.spec, w.ips[0], "probe")
	client := &http.Client{Transport: kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		return network.RoundTrip(server.Connect(w.kubelet.host.Stack.IPs[0]), r, timeout)
	})}
	result, output, _ := httpprobe.DoHTTPProbe(request, client)
	return result != probe.Failure, output
}

func (w *worker) tryExecProbe(c *container, command []string, timeout time.Duration) (success bool, output string) {
	runCommand := w.command(c, kubecontainer.ExpandContainerCommandOnlyStatic(command, c.spec.Env))
	result := runCommand(timeout)
	if result.timedOut {
		result.output = fmt.Sprintf("command timed out: %q timed out after %s", strings.Join(command, " "), timeout)
	}
	return !result.failed(), result.output
}

func probesAnotherHost(spec *corev1.Probe) bool {
	return spec.HTTPGet != nil && spec.HTTPGet.Host != "" || spec.TCPSocket != nil && spec.TCPSocket.Host != ""
}

// refusedOutput returns a probe's output while nothing listens, or an error if the probe cannot be made at all.
// The output of a gRPC probe is that of k8s.io/kubernetes/pkg/probe/grpc/grpc.go.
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
		return fmt.Sprintf("timeout: failed to connect service %q within %ds: context deadline exceeded",
			address, spec.TimeoutSeconds), nil
	}
	return "", nil // a command's output is not known
}

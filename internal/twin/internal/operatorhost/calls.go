package operatorhost

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	httpprobe "k8s.io/kubernetes/pkg/probe/http"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// ErrNotAnswered says that a call to a webhook is for the stand-in to answer.
var ErrNotAnswered = errors.New("no real program answers this call")

// call makes a call to a program once that has been started. Its error is ErrNotAnswered if the program has ended.
func (p *Program) call(ctx context.Context, call runner.Call) (runner.Answer, error) {
	h := p.host
	defer h.traffic.beginCall(call.IsProbe)()
	select {
	case <-p.started:
	case <-p.ctx.Done():
		return runner.Answer{}, ErrNotAnswered
	}
	h.locked(func() { call.ID = p.process.spec.ID })
	// A program here shares its CPU with a whole control plane, so the timeouts in its manifests would be unfair to it.
	call.Timeout = h.generousWait()
	answer, err := h.Parent.Call(ctx, call)
	p.noteUnanswered(answer.Unanswered)
	return answer, err
}

// Probe makes an HTTP or a TCP probe of the program, and waits for its success for as long as the program may take to
// start. Any other probe succeeds, as does each one of a program that has been given up.
func (p *Program) Probe(spec *corev1.Probe) (success bool, output string) {
	call, isReal := p.probeCall(spec)
	if !isReal {
		return true, ""
	}
	answer, err := p.call(p.ctx, call)
	if err != nil {
		return p.isGivenUp(), ""
	}
	if answer.OK() {
		p.host.locked(func() { p.process.isUp = true })
		return true, ""
	}
	failure := cmp.Or(answer.Error, fmt.Sprintf("HTTP probe failed with statuscode: %d", answer.Status))
	if p.hasUsedUpItsTime() && answer.Status != http.StatusNotFound {
		if obstacle := p.explainSlowStart(failure, answer.Refused); !obstacle.IsZero() {
			p.host.giveUp(p.workload, obstacle)
			return true, ""
		}
	}
	return false, failure
}

func (p *Program) probeCall(spec *corev1.Probe) (call runner.Call, isReal bool) {
	if spec == nil || spec.HTTPGet == nil && spec.TCPSocket == nil {
		return call, false
	}
	container := operators.MainContainer(p.launch.Pod)
	port, hasPort := kube.ProbedPort(spec, container)
	call = runner.Call{Port: uint16(port), IsProbe: true}
	if spec.HTTPGet != nil {
		request, err := httpprobe.NewRequestForHTTPGetAction(spec.HTTPGet, container, "localhost", "probe")
		if err != nil {
			return call, false
		}
		call.URL, call.Header = request.URL.String(), request.Header
	}
	return call, hasPort && !p.isPortOfAnother(port)
}

// probeCopied waits for a program whose pod has been ready since before the copy.
func (p *Program) probeCopied() { p.Probe(operators.MainContainer(p.launch.Pod).ReadinessProbe) }

// hasUsedUpItsTime reports whether the program's process has run for as long as it may take to start.
func (p *Program) hasUsedUpItsTime() bool {
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	started := p.process.started
	return started != 0 && started.age() >= p.process.spec.Patience-time.Second/2
}

func (p *Program) isGivenUp() bool {
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	return !p.workload.givenUp.IsZero()
}

// isPortOfAnother reports whether a container that is only simulated declares a port, as a proxy in front would.
func (p *Program) isPortOfAnother(port int32) bool {
	pod := p.launch.Pod
	isIt := func(declared corev1.ContainerPort) bool { return declared.ContainerPort == port }
	return slices.Contains(kube.DeclaredPorts(pod), port) &&
		!slices.ContainsFunc(operators.MainContainer(pod).Ports, isIt)
}

// CallWebhook passes the API server's call to the program of the first backend that has one. The error is
// ErrNotAnswered if none has, or if the program's answer shows only what a twin lacks.
func (h *Host) CallWebhook(backends []kube.Backend, request *http.Request, body []byte) (*http.Response, error) {
	p, port := h.programBehind(backends)
	if p == nil {
		return nil, ErrNotAnswered
	}
	call := runner.Call{Port: uint16(port), URL: request.URL.String(), Header: request.Header, Body: body}
	answer, err := p.call(request.Context(), call)
	if err != nil {
		return nil, err
	}
	if obstacle := explainAnswer(answer); !obstacle.IsZero() {
		h.locked(func() { p.workload.webhookFailed = obstacle })
		return nil, ErrNotAnswered
	}
	if answer.Refused && p.isGivenUp() {
		return nil, ErrNotAnswered
	}
	if answer.Refused {
		return nil, fmt.Errorf("dial tcp %s:%d: connect: connection refused", p.launch.Pod.Status.PodIP, port)
	}
	return &http.Response{
		StatusCode: answer.Status, Status: http.StatusText(answer.Status), Header: answer.Header,
		Body: io.NopCloser(bytes.NewReader(answer.Body)), ContentLength: int64(len(answer.Body)), Request: request,
	}, nil
}

func (h *Host) programBehind(backends []kube.Backend) (*Program, int32) {
	if h == nil {
		return nil, 0
	}
	for _, backend := range backends {
		if backend.TargetRef == nil {
			continue
		}
		p := h.find(func(p *Program) bool {
			pod := p.launch.Pod
			return pod.Name == backend.TargetRef.Name && pod.Namespace == backend.TargetRef.Namespace
		})
		if p != nil && !p.isPortOfAnother(backend.Port) {
			return p, backend.Port
		}
	}
	return nil, 0
}

// explainAnswer returns an obstacle if a webhook has not answered, or has refused after it could not reach something.
// A port that nothing listens on is no obstacle, since the real cluster's call would be refused too.
func explainAnswer(answer runner.Answer) operators.Obstacle {
	var review admissionv1.AdmissionReview
	_ = json.Unmarshal(answer.Body, &review) // a ConversionReview reads as one that is not allowed
	response := cmp.Or(review.Response, &admissionv1.AdmissionResponse{})
	switch {
	case answer.Refused:
	case answer.Error != "":
		return operators.Obstacle{Reason: "A call to its webhook got no answer.", Message: answer.Error}
	case len(answer.Unanswered) > 0 && !response.Allowed && review.Kind != "ConversionReview":
		const format = "Its webhook refuses a request after trying to reach %s, which a twin does not have."
		obstacle := operators.Obstacle{Reason: fmt.Sprintf(format, textfmt.Some(answer.Unanswered, 3))}
		if response.Result != nil {
			obstacle.Message = response.Result.Message
		}
		return obstacle
	}
	return operators.Obstacle{}
}

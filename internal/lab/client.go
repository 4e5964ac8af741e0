package lab

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/statedir"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/control"
)

// endTimeout is how long a daemon may take to write down why its twin has ended.
const endTimeout = time.Second

// address returns how to reach the lab, or an error that says why it is not running.
func (l Lab) address() (address, error) {
	if err := l.Check(); err != nil {
		return address{}, err
	}
	return statedir.ReadJSON[address](l.file(addressFile))
}

// controlConfig returns the client configuration for the control port, which stays open while the API is down.
func (a address) controlConfig() *rest.Config {
	return &rest.Config{Host: a.Control, BearerToken: a.Token, TLSClientConfig: rest.TLSClientConfig{CAData: a.CA}}
}

// call calls a route of the lab's control port. Its error is ready to be shown to the user.
func call[Input, Result any](
	ctx context.Context, l Lab, route control.Route[Input, Result], input Input, onProgress func(twin.Progress),
) (Result, error) {
	var none Result
	at, err := l.address()
	if err != nil {
		return none, err
	}
	transport, err := rest.TransportFor(at.controlConfig())
	if err != nil {
		return none, err
	}
	result, err := route.Call(ctx, control.Client{URL: at.Control, Transport: transport}, input, onProgress)
	if _, answered := errors.AsType[*control.Error](err); answered || err == nil {
		return result, err
	}
	if errors.Is(err, control.ErrUnknownRoute) {
		return none, fmt.Errorf("lab %[1]q was started by another release of kubedry. Its Kubernetes API still works, "+
			"and kubedry snapshot can save it.\nEnd it with: kubedry lab down %[1]s", l.Name)
	}
	return none, l.explainSilence(ctx, err)
}

// explainSilence returns the error for a call that got no answer. If the lab is seen to end within a moment, the error
// says why it ended.
func (l Lab) explainSilence(ctx context.Context, callErr error) error {
	var ended error
	_ = wait.PollUntilContextTimeout(ctx, pollPeriod, endTimeout, true, func(context.Context) (bool, error) {
		ended = l.Check()
		return ended != nil, nil
	})
	switch {
	case ended != nil:
		return ended
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return fmt.Errorf("lab %[1]q does not answer: %[2]w\nEnd it with: kubedry lab down %[1]s", l.Name, callErr)
	}
}

// ParseSpeed parses a speed that a lab takes: a number, with or without an x after it.
func ParseSpeed(text string) (float64, error) {
	speed, err := strconv.ParseFloat(strings.TrimSuffix(text, "x"), 64)
	if err != nil || !(twin.SpeedRequest{Speed: speed}).Valid() {
		return 0, fmt.Errorf("a speed is a number from %v to %v, where 1 is real time, not %q",
			twin.MinSpeed, twin.MaxSpeed, text)
	}
	return speed, nil
}

// SetSpeed sets how many times as fast as the wall clock the lab's clock runs.
func (l Lab) SetSpeed(ctx context.Context, speed float64) error {
	_, err := call(ctx, l, twin.SpeedRoute, twin.SpeedRequest{Speed: speed}, nil)
	return err
}

// Power switches a node's machine on or off.
func (l Lab) Power(ctx context.Context, node string, on bool) error {
	_, err := call(ctx, l, twin.PowerRoute, twin.PowerRequest{Node: node, On: on}, nil)
	return err
}

// ParseWarp parses a length of time that a lab can warp by.
func ParseWarp(text string) (time.Duration, error) {
	by, err := time.ParseDuration(text)
	if err != nil || !(twin.WarpRequest{By: by}).Valid() {
		return 0, fmt.Errorf("a warp goes forward by a time such as 90s, 10m or 2h, up to a year, not %q", text)
	}
	return by, nil
}

// Warp is what happened while a lab's clock ran ahead.
type Warp twin.Warp

// Warp runs the lab's clock ahead. If ctx ends first, the clock stays where it has got to. onProgress may be nil.
func (l Lab) Warp(ctx context.Context, by time.Duration, onProgress func(twin.Progress)) (*Warp, error) {
	warp, err := call(ctx, l, twin.WarpRoute, twin.WarpRequest{By: by}, onProgress)
	if err != nil {
		return nil, err
	}
	return (*Warp)(&warp), nil
}

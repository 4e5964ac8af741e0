package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/statedir"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/control"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// daemonArgument is the only argument of a process that is to be a lab's daemon.
const daemonArgument = "__lab"

// upRoute is the one call that a daemon serves, to the command that started it. It answers when the lab can be used.
// If it fails, or its caller goes away first, the daemon leaves nothing behind.
var upRoute = control.Route[upRequest, upResult]{Method: http.MethodPost, Path: "/v1/up"}

type upRequest struct {
	Lab  Lab
	Spec Spec
}

type upResult struct {
	// Started is false if another process has the lab.
	Started bool
}

// IsDaemon reports whether this process was started to be a lab's daemon. It must then call DaemonMain.
func IsDaemon() bool { return len(os.Args) == 2 && os.Args[1] == daemonArgument }

// DaemonMain runs a lab's daemon, and returns the process's exit status. Once the lab is open, only a signal or the
// twin's failure ends the daemon.
func DaemonMain() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	socket, err := control.Inherit(control.FirstFD)
	if err != nil {
		fmt.Fprintln(os.Stderr, "the lab's daemon has no connection to the command that started it:", err)
		return 2
	}

	opened := make(chan *openLab, 1)
	mux := http.NewServeMux()
	upRoute.Handle(mux, func(call context.Context, request upRequest, report func(twin.Progress)) (upResult, error) {
		lab, err := request.Lab.open(ctx, call, request.Spec, report)
		if errors.Is(err, errLocked) {
			return upResult{}, nil
		}
		if err != nil {
			return upResult{}, err
		}
		opened <- lab
		return upResult{Started: true}, nil
	})
	go func() {
		control.Serve(socket, mux)
		close(opened)
	}()
	if lab, ok := <-opened; ok {
		lab.awaitEnd(ctx)
	}
	return 0
}

// openLab is a lab that can be used, as its daemon holds it.
type openLab struct {
	Lab
	lock *os.File
	twin *twin.Twin
}

// open takes the lab's lock, starts its twin, and writes down how to reach it. The twin lives until lifetime ends.
// If call ends before open returns, or open fails, nothing is left of the lab.
func (l Lab) open(lifetime, call context.Context, spec Spec, onProgress func(twin.Progress)) (*openLab, error) {
	lock, err := l.lock()
	if err != nil {
		return nil, err
	}
	lifetime, giveUp := context.WithCancel(lifetime)
	detach := context.AfterFunc(call, giveUp)
	t, err := l.startTwin(lifetime, spec, onProgress)
	if !detach() && err == nil {
		t.Close()
		err = call.Err()
	}
	if err != nil {
		giveUp()
		defer lock.Close() //nolint:errcheck // nothing was written to it
		return nil, errors.Join(err, l.remove())
	}
	return &openLab{Lab: l, lock: lock, twin: t}, nil
}

// awaitEnd returns when the twin has ended, and gives up the lab's lock. Unless ctx was the cause, it writes down why.
func (l *openLab) awaitEnd(ctx context.Context) {
	defer l.lock.Close() //nolint:errcheck // nothing was written to it
	failure := l.twin.Wait()
	l.twin.Close()
	if ctx.Err() == nil {
		_ = statedir.Write(l.file(failureFile), []byte(failure.Error())) // without it the lab is still seen to be lost
	}
}

// startTwin starts the lab's twin in a cleared directory, opens it to users, and writes down how to reach it.
func (l Lab) startTwin(ctx context.Context, spec Spec, onProgress func(twin.Progress)) (*twin.Twin, error) {
	if err := l.clear(); err != nil {
		return nil, err
	}
	options := twin.Options{Config: spec.Config, Home: l.Home, APIPort: spec.Port, OnProgress: onProgress}
	var isOpen atomic.Bool // nobody is told of progress after that
	defer isOpen.Store(true)
	options.OnPull = func(now twin.Progress) {
		if !isOpen.Load() {
			onProgress(now)
		}
	}
	options.Lab = true
	options.AuditLog = l.file(auditFile)
	if spec.Online {
		options.LookUp = expiringLookUp(ctx)
	}
	if spec.Verbosity > 0 {
		log, err := os.Create(l.file(logFile))
		if err != nil {
			return nil, err
		}
		options.Log = log
	}
	t, err := twin.Start(ctx, options)
	if errors.Is(err, syscall.EADDRINUSE) {
		const advice = "choose another, or leave out --port to get one that is free"
		return nil, fmt.Errorf("port %d is taken; %s", spec.Port, advice)
	}
	if err != nil {
		return nil, err
	}
	endpoints, err := t.OpenLab()
	if err == nil {
		err = l.writeAddress(endpoints, spec.Source.Namespace())
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// writeAddress writes the lab's kubeconfig, and then the file that makes it count as running.
func (l Lab) writeAddress(endpoints twin.LabEndpoints, namespace string) error {
	api := endpoints.API
	kubeconfig, err := api.Kubeconfig(l.Context(), namespace)
	if err != nil {
		return err
	}
	if err := os.WriteFile(l.Kubeconfig(), kubeconfig, 0o600); err != nil {
		return err
	}
	at := address{Server: api.URL, Control: endpoints.Control.URL, CA: api.CA, Token: api.Token}
	at.DrillToken = endpoints.DrillToken
	return statedir.WriteJSON(l.file(addressFile), at)
}

// imageCacheTTL is how long a registry's answer is kept at most. An image may be pushed while a lab runs.
const imageCacheTTL = time.Minute

// expiringLookUp returns a twin.Options.LookUp that forgets all its answers each imageCacheTTL, until ctx ends.
func expiringLookUp(ctx context.Context) func(context.Context, registry.Query) registry.Image {
	var client atomic.Pointer[registry.Client]
	client.Store(&registry.Client{})
	go func() {
		for {
			select {
			case <-time.After(imageCacheTTL):
				client.Store(&registry.Client{})
			case <-ctx.Done():
				return
			}
		}
	}()
	return func(ctx context.Context, q registry.Query) registry.Image { return client.Load().LookUp(ctx, q) }
}

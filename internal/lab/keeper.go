package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/statedir"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/bridge"
	"github.com/kubedry/kubedry/internal/twin/registry"
)

// IsDaemon reports whether this process was started to be a lab's daemon. It must then call DaemonMain.
func IsDaemon() bool { return len(os.Args) == 2 && os.Args[1] == KeeperArgument }

// DaemonMain runs a lab's daemon, and returns when the lab has ended.
func DaemonMain() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // it outlives the reader of its output
	Keep(ctx, os.Stdin, os.Stdout)
}

// TwinJob is what a lab's twin does.
var TwinJob = twin.Job[Job, struct{}]{Name: "lab", Do: Serve}

// Keep is the life of a keeper. It takes its order from in and tells its news to out.
// Until the lab is open, the end of in ends it. After that only ctx or the twin's end does.
func Keep(ctx context.Context, in io.Reader, out io.Writer) {
	var o order
	if json.NewDecoder(in).Decode(&o) != nil {
		return
	}
	tell := func(n news) { _ = json.NewEncoder(out).Encode(n) } // if nobody listens, in has ended too
	lock, err := o.Lab.lock()
	if err != nil {
		tell(news{Kept: errors.Is(err, errKept), Error: err.Error()})
		return
	}
	defer lock.Close() //nolint:errcheck // nothing was written to it

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var open atomic.Bool
	go func() {
		if _, _ = io.Copy(io.Discard, in); !open.Load() {
			stop(nil)
		}
	}()
	err = o.Lab.runTwin(ctx, o.Spec, func(p twin.Progress) { tell(news{Progress: &p}) }, func(unrecorded error) {
		if unrecorded != nil {
			stop(unrecorded)
			return
		}
		open.Store(true)
		tell(news{Open: true})
	})
	switch {
	case !open.Load():
		tell(news{Error: errors.Join(err, o.Lab.remove()).Error()})
	case ctx.Err() == nil:
		_ = os.WriteFile(o.Lab.file(failureFile), []byte(err.Error()), 0o600) // without it the lab is still seen to be lost
	}
}

// runTwin always ends with an error. It tells onOpen whether it could write down how to reach the lab.
func (l Lab) runTwin(ctx context.Context, spec Spec, onProgress func(twin.Progress), onOpen func(error)) error {
	if err := l.clear(); err != nil {
		return err
	}
	entrance, err := bridge.Listen(spec.Port, 0)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is taken; choose another, or leave out --port to get one that is free", spec.Port)
	} else if err != nil {
		return fmt.Errorf("opening the lab's port: %w", err)
	}
	options := twin.Options{Config: spec.Config, Home: l.Home, Entrance: entrance, OnProgress: onProgress, OnOpen: func() {
		onOpen(l.record(entrance, spec.Source.Namespace()))
	}}
	if options.Lab, options.AuditLog = true, l.file(auditFile); spec.Online {
		options.LookUp = forgetful()
	}
	if spec.Verbosity > 0 {
		if options.Log, err = os.Create(l.file(logFile)); err != nil {
			return err
		}
	}
	_, err = twin.Run(ctx, options, TwinJob, Job{RealTime: spec.RealTime})
	return err
}

func (l Lab) record(entrance *bridge.Entrance, namespace string) error {
	kubeconfig, err := twin.Endpoint{URL: entrance.URLs[0], CA: entrance.Cert, Token: entrance.Token}.Kubeconfig(l.Context(), namespace)
	if err == nil {
		err = os.WriteFile(l.Kubeconfig(), kubeconfig, 0o600)
	}
	if err == nil {
		err = statedir.WriteJSON(l.file(recordFile), record{Server: entrance.URLs[0], Side: entrance.URLs[1], CA: entrance.Cert, Token: entrance.Token})
	}
	return err
}

// memory is how long a registry's answer is kept. An image may be pushed while a lab runs.
const memory = time.Minute

func forgetful() func(context.Context, registry.Query) registry.Image {
	var client atomic.Pointer[registry.Client]
	client.Store(&registry.Client{})
	go func() {
		for range time.Tick(memory) {
			client.Store(&registry.Client{})
		}
	}()
	return func(ctx context.Context, q registry.Query) registry.Image { return client.Load().LookUp(ctx, q) }
}

// Package server is a twin's own process: the clock, the cluster that runs on
// it, and the watchdog that stands outside. Only cmd/kubedry imports it, so
// that few binaries link the control plane.
package server

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"

	"github.com/kubedry/kubedry/internal/twin"
)

// Main runs one job in a new twin for the parent process, and never returns.
func Main(jobs ...twin.JobHandler) {
	// Besides making a signal a clean exit, this starts the runtime's signal
	// handling outside the clock. Started inside, by upstream, it would crash.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // any client that hangs up may cause one

	// Where this cannot be done, as under some emulators, a twin still has no code that connects.
	if err := forbidConnections(); err != nil {
		fmt.Fprintln(os.Stderr, "the kernel will not refuse this twin's connections:", err)
	}

	request, input, err := twin.ReadRequest[json.RawMessage](os.Stdin)
	if err != nil {
		fmt.Fprintln(os.Stderr, "reading the twin's request:", err)
		os.Exit(2)
	}
	parent := &parent[json.RawMessage]{out: json.NewEncoder(os.Stdout), dir: request.Dir}
	os.Stdout = os.Stderr // nothing else may write to the parent
	outside, err := newOutside(request, func(call twin.Call) { parent.send(twin.Message[json.RawMessage]{Call: &call}) })
	if err != nil {
		parent.finish(twin.Message[json.RawMessage]{Fault: "the twin could not open its doorway: " + err.Error()})
	}
	outside.refuse = func(limit error) { parent.finish(twin.Message[json.RawMessage]{Error: limit.Error()}) }
	go watchMemory(outside.memoryLimit.Load, outside.refuse)
	go func() {
		outside.listen(input)
		stopProfile()
		parent.exit()
	}()
	go func() {
		parent.finish(twin.Message[json.RawMessage]{Fault: fmt.Sprintf("the twin was stopped by a signal (%v)", <-signals)})
	}()
	configureLogs(request.Config.Verbosity)
	tuneCollector()
	if err := startProfile(); err != nil {
		parent.finish(twin.Message[json.RawMessage]{Error: profileVariable + ": " + err.Error()})
	}

	go watch(&outside.pulse, defaultLimits, os.Stderr,
		func(p twin.Progress) { parent.send(twin.Message[json.RawMessage]{Progress: &p}) },
		func(reason string) { parent.finish(twin.Message[json.RawMessage]{Fault: reason}) })
	onClock(request.Config, func() {
		ctx := context.Background()
		go outside.pulse.beat()
		cluster, err := start(ctx, request.Config, request.Dir, outside)
		if err != nil {
			parent.finish(twin.Message[json.RawMessage]{Fault: "the twin could not start: " + err.Error()})
		}
		job := jobs[slices.IndexFunc(jobs, func(j twin.JobHandler) bool { return j.JobName() == request.JobName })]
		result, err := job.DoJSON(ctx, cluster, request.Job)
		if err != nil {
			parent.finish(twin.Message[json.RawMessage]{Error: err.Error()})
		}
		parent.finish(twin.Message[json.RawMessage]{Result: &result})
	})
}

type parent[Result any] struct {
	mu  sync.Mutex
	out *json.Encoder
	dir string
}

func (p *parent[Result]) send(m twin.Message[Result]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.out.Encode(m) // if the parent has gone, so has the input, and that ends the process
}

// finish sends the last word and ends the process.
func (p *parent[Result]) finish(m twin.Message[Result]) {
	stopProfile()
	p.send(m)
	p.exit()
}

// exit is the only way to stop a control plane that takes no time.
func (p *parent[Result]) exit() {
	_ = os.RemoveAll(p.dir) // the parent tries too
	syscall.Exit(0)         // os.Exit would panic under the test runner that owns the clock
}

// mostVerbose stops short of the levels at which clients log what they send, Secrets included.
const mostVerbose = 5

func configureLogs(verbosity int) {
	flags := flag.NewFlagSet("", flag.PanicOnError)
	klog.InitFlags(flags)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard))
	if verbosity > 0 {
		_ = flags.Set("v", strconv.Itoa(min(verbosity-1, mostVerbose)))
		return
	}
	// A fatal message is still written, for the diagnostic file.
	_ = flags.Parse([]string{"-logtostderr=false", "-stderrthreshold=FATAL", "-one_output", "-skip_headers"})
	klog.SetOutput(io.Discard)
}

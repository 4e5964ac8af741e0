package server

import (
	"flag"
	"io"
	"strconv"

	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"
)

// maxLogLevel is below the levels at which k8s.io/client-go/transport/round_trippers.go and
// k8s.io/client-go/rest/request.go log what clients send, Secrets included.
const maxLogLevel = 5

// configureLogs has upstream log to standard error at a twin.Config's Verbosity.
func configureLogs(verbosity int) {
	flags := flag.NewFlagSet("", flag.PanicOnError)
	klog.InitFlags(flags)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard))
	if verbosity > 0 {
		_ = flags.Set("v", strconv.Itoa(min(verbosity-1, maxLogLevel)))
		return
	}
	// A fatal message is still written, for the diagnostic file.
	_ = flags.Parse([]string{"-logtostderr=false", "-stderrthreshold=FATAL", "-one_output", "-skip_headers"})
	klog.SetOutput(io.Discard)
}

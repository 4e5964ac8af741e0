package e2e

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // CronJobs name time zones, and the machine may have no database

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubedry/kubedry/internal/cli"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/server"
)

func kubedry() {
	role := ""
	if len(os.Args) == 2 {
		role = os.Args[1]
	}
	switch role {
	case twin.ChildArgument:
		server.Main(rehearse.Play)
	case twin.LabArgument:
		server.Main(lab.Serve)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := 0
	if role == lab.KeeperArgument {
		signal.Ignore(syscall.SIGPIPE) // it outlives the reader of its output
		lab.Keep(ctx, os.Stdin, os.Stdout)
	} else {
		status = cli.Run(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	}
	stop()
	os.Exit(status)
}

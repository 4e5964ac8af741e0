// Command kubedry is a dry run for Kubernetes that runs the controllers.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // CronJobs name time zones, and the machine may have no database

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubedry/kubedry/internal/cli"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/server"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == twin.ChildArgument {
		server.Main(rehearse.Play)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := cli.Run(ctx, os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	stop()
	os.Exit(status)
}

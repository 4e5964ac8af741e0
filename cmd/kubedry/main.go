// Command kubedry is a dry run for Kubernetes that runs the controllers.
package main

import (
	"os"
	_ "time/tzdata" // CronJobs name time zones, and the machine may have no database

	"github.com/kubedry/kubedry/internal/cli"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/server"
)

func main() {
	switch {
	case twin.IsChild():
		server.Main(append(rehearse.Jobs(), lab.TwinJob)...)
	case lab.IsDaemon():
		lab.DaemonMain()
	default:
		os.Exit(cli.Main())
	}
}

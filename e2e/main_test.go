package e2e

import (
	"os"

	"github.com/kubedry/kubedry/internal/cli"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/sandbox"
	"github.com/kubedry/kubedry/internal/twin/server"
)

// kubedry is the main function of cmd/kubedry. With it the test binary is the program, and is linked only once.
func kubedry() {
	switch {
	case twin.IsChild():
		server.Main(server.Work{Jobs: rehearse.Jobs(), PrepareLab: lab.Prepare(rehearse.Settle)})
	case sandbox.IsHelper():
		os.Exit(sandbox.HelperMain())
	case lab.IsDaemon():
		os.Exit(lab.DaemonMain())
	default:
		os.Exit(cli.Main())
	}
}

// Command kubedry is a dry run for Kubernetes that runs the controllers.
//
// The one binary runs as four kinds of process:
//
//	kubedry COMMAND     the user's command. It reads the cluster and the input, starts twins, and prints the result.
//	kubedry __twin      a twin: the control plane and the nodes, on a virtual clock. A rehearsal is played in it.
//	kubedry __lab       a lab's daemon. It outlives "kubedry lab up", and is the parent of the lab's twin.
//	kubedry __sandbox   the helper of a pod whose real program runs. It holds that pod's namespaces.
package main

import (
	"os"

	"github.com/kubedry/kubedry/internal/cli"
	_ "github.com/kubedry/kubedry/internal/kube/inprocess/untranslated" // for its init
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/rehearse"
	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/sandbox"
	"github.com/kubedry/kubedry/internal/twin/server"
)

func main() {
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

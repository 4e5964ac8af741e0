package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/kube/release"
)

type versions struct {
	Kubedry    string `json:"kubedry"`
	Kubernetes string `json:"kubernetes"`
	Emulates   string `json:"emulates"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

func (v versions) String() string {
	return fmt.Sprintf("kubedry %s, built with %s for %s\nKubernetes %s, which can be %s\n",
		v.Kubedry, v.Go, v.Platform, v.Kubernetes, v.Emulates)
}

func newVersionCommand(con *console) *cobra.Command {
	var format plainFormat
	c := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of kubedry, and of the Kubernetes inside it",
		Example: "  kubedry version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return format.print(con, versions{
				Kubedry:    ownVersion(),
				Kubernetes: release.Embedded,
				Emulates:   release.Range(),
				Go:         runtime.Version(),
				Platform:   runtime.GOOS + "/" + runtime.GOARCH,
			})
		},
	}
	format.addTo(c)
	acceptGlobalFlags(c)
	return c
}

// ownVersion returns the version that Go took from the module, or from the checkout's tag.
func ownVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

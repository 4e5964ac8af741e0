package cli

import (
	"cmp"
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
	return fmt.Sprintf("kubedry %s, built with %s for %s\nKubernetes %s, which can be %s\n", v.Kubedry, v.Go, v.Platform, v.Kubernetes, v.Emulates)
}

func (f *rehearsalFlags) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this version, and that of the Kubernetes inside it", Example: "  kubedry version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := f.validatePlain("version"); err != nil {
				return err
			}
			own := ""
			if build, ok := debug.ReadBuildInfo(); ok { // Go takes it from the module, or from the checkout's tag
				own = build.Main.Version
			}
			return f.print(versions{cmp.Or(own, "(devel)"), release.Embedded, release.Range(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH})
		},
	}
}

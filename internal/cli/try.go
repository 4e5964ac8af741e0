package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/rehearse"
)

func (f *rehearsalFlags) tryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "try [flags] -- PROGRAM [ARG...]",
		Short: "Rehearse any program or script, with KUBECONFIG pointing at the twin",
		Long: `Run a program with KUBECONFIG pointing at the twin, let cluster time run fast while it waits, and judge the result.

This is no sandbox. The program runs for real, and one that finds its own way to a cluster can write there.`,
		Example: `  kubedry try --context prod -n shop -- helm upgrade shop ./chart --wait
  kubedry try --against prod.snapshot -- ./deploy.sh`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) == 0 || c.ArgsLenAtDash() != 0 {
				return errors.New("try needs a program after --, as in: kubedry try -- helm upgrade shop ./chart")
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error {
			f.findConfig()
			if err := f.validate(); err != nil {
				return err
			}
			if f.against != "" && *f.connection.Impersonate != "" {
				return errors.New("with --against, --as has no cluster to read; give it to the program")
			}
			guest, err := program.New(args)
			if err != nil {
				return err
			}
			options, err := f.twinOptions(c.Context(), live.Options{Namespaces: guest.Namespaces(), Kubelets: true, HelmReleases: true})
			if err != nil {
				return err
			}
			guest.Namespace, guest.Stdin, guest.Output = cmp.Or(*f.connection.Namespace, options.Source.Namespace()), f.streams.In, f.streams.ErrOut
			options.Program = guest
			return f.rehearse(c.Context(), options, rehearse.Plan{Program: args})
		},
	}
}

package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/change/ask"
	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/rehearse"
)

func newTryCommand(con *console) *cobra.Command {
	r := newRehearsal(con)
	c := &cobra.Command{
		Use:   "try [flags] -- PROGRAM [ARG...]",
		Short: "Rehearse any program or script, with KUBECONFIG pointing at the twin",
		Long: `Run a program with KUBECONFIG pointing at the twin, and judge the result.
Cluster time runs fast while the program waits.

This is not a sandbox. The program really runs, and if it finds its own way to a cluster it can write there.`,
		Example: `  kubedry try --context prod -n shop -- helm upgrade shop ./chart --wait
  kubedry try --against prod.snapshot -- ./deploy.sh`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) == 0 || c.ArgsLenAtDash() != 0 {
				return errors.New("try needs a program after --, as in: kubedry try -- helm upgrade shop ./chart")
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error { return rehearseProgram(c, r, args) },
	}
	r.addTo(c)
	r.addAskFlagTo(c)
	return c
}

func rehearseProgram(c *cobra.Command, r *rehearsal, args []string) error {
	if err := r.parse(c); err != nil {
		return err
	}
	if r.source.against != "" && *r.source.connection.Impersonate != "" {
		return errors.New("with --against, --as has no cluster to read; give it to the program")
	}
	child, err := program.New(args)
	if err != nil {
		return err
	}
	reading := live.Options{Namespaces: child.Namespaces(), Kubelets: true, HelmReleases: true}
	options, err := r.twinOptions(c.Context(), reading)
	if err != nil {
		return err
	}
	child.Namespace = cmp.Or(r.source.namespace(), options.Source.Namespace())
	child.Stdin = r.con.In
	command := program.Command{Args: args, Repeatable: child.IsRepeatable(), Namespaces: child.Namespaces()}
	if len(command.Namespaces) == 0 {
		command.Namespaces = []string{cmp.Or(child.Namespace, metav1.NamespaceDefault)}
	}
	child.MayRunAgain = options.Operators.Auto || command.Repeatable
	child.Output = r.con.ErrOut
	options.Program = child
	if r.askWebhooks {
		options.WebhookAnswers = ask.AboutProgram()
	}
	return r.run(c.Context(), options, rehearse.ChangeSpec{Program: &command})
}

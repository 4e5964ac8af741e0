package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/cluster/live"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/why"
)

type whyCommand struct {
	con           *console
	source        *sourceFlags
	assume        assumeFlag
	config        configFlag
	verdict       verdictFlags
	report        reportFlags
	allNamespaces bool
}

func newWhyCommand(con *console) *cobra.Command {
	w := &whyCommand{con: con, source: newSourceFlags()}
	w.source.readOnly = true
	c := &cobra.Command{
		Use:   "why [TYPE/NAME]",
		Short: "Say what is wrong now, and its cause",
		Long: `Say what is wrong with an object, with a namespace (-n) or with the whole cluster, and why.
It changes nothing and starts no twin.

Exit status: 0 healthy, 1 problems, 2 could not run.`,
		Example: `  kubedry why
  kubedry why deploy/web -n shop
  kubedry why hpa/web --against prod.snapshot`,
		ValidArgsFunction: w.source.completeObjects,
		RunE:              w.run,
	}
	w.source.addTo(c)
	w.config.addTo(c)
	w.verdict.addTo(c)
	w.report.addTo(c)
	c.Flags().BoolVarP(&w.allNamespaces, "all-namespaces", "A", false,
		"Look at the whole cluster, which is the default without -n")
	w.assume.addTo(c.Flags())
	acceptGlobalFlags(c)
	return c
}

func (w *whyCommand) run(c *cobra.Command, args []string) error {
	question, err := w.question(args)
	if err != nil {
		return err
	}
	if err := parseGroups(c, &w.report, w.source, &w.verdict, &w.config); err != nil {
		return err
	}
	ctx := c.Context()
	assumed, err := w.assume.read(ctx, w.config.assumptions)
	if err != nil {
		return err
	}
	question.Assumed = assumed.Dependencies
	src, err := w.source.read(ctx, w.con, live.Options{})
	if errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("%w\n%s", err, why.Refused(w.controlPlaneNodes(ctx)))
	}
	if err != nil {
		return err
	}
	answer, err := why.Ask(src, question, w.verdict.policy(w.config.accepted))
	if err != nil {
		return err
	}
	return w.report.publish(w.con, answer.Verdict, render.Diagnosis(answer))
}

// question reads the arguments, which are TYPE/NAME, TYPE NAME or nothing.
func (w *whyCommand) question(args []string) (why.Question, error) {
	if len(args) == 0 && w.allNamespaces {
		return why.Question{}, nil
	}
	question := why.Question{Namespace: w.source.namespace()}
	if len(args) == 0 {
		return question, nil
	}
	parts := strings.Split(strings.Join(args, "/"), "/")
	if len(parts) != 2 || slices.Contains(parts, "") {
		return question, fmt.Errorf("why takes one TYPE/NAME, such as deploy/web, not %q", strings.Join(args, " "))
	}
	question.Type, question.Name = parts[0], parts[1]
	return question, nil
}

// controlPlaneNodes says where the API server of the kubeconfig's context should be running.
func (w *whyCommand) controlPlaneNodes(ctx context.Context) string {
	cluster, _ := w.source.connection.resolve() // it has just been resolved, to read the cluster
	for _, l := range lab.All(home()) {
		status := l.Status(ctx)
		if status.Server == cluster.server && len(status.ControlPlane) > 0 {
			return textfmt.Some(status.ControlPlane, 3)
		}
	}
	return "the control-plane node behind " + cluster.server
}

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
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/lab"
	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/wake"
	"github.com/kubedry/kubedry/internal/why"
)

func (f *rehearsalFlags) whyCommand() *cobra.Command {
	var everywhere bool
	c := &cobra.Command{
		Use:   "why [TYPE/NAME]",
		Short: "Say what is wrong now, and its cause",
		Long: `Say what is wrong with an object, with a namespace (-n) or with the whole cluster, and why. Nothing is changed or played.

Exit status: 0 healthy, 1 problems, 2 could not run.`,
		Example: `  kubedry why
  kubedry why deploy/web -n shop
  kubedry why hpa/web --against prod.snapshot`,
		ValidArgsFunction: f.objects,
		RunE: func(c *cobra.Command, args []string) error {
			q := why.Question{Namespace: *f.connection.Namespace}
			if len(args) > 0 {
				parts := strings.Split(strings.Join(args, "/"), "/")
				if len(parts) != 2 || slices.Contains(parts, "") {
					return fmt.Errorf("why takes one TYPE/NAME, such as deploy/web, not %q", strings.Join(args, " "))
				}
				q.Type, q.Name = parts[0], parts[1]
			} else if everywhere {
				q.Namespace = ""
			}
			if err := f.validate(); err != nil {
				return err
			}
			src, err := wake.Unless(c.Context(), func() (source.Source, error) { return f.source(c.Context(), live.Options{}) })
			if errors.Is(err, syscall.ECONNREFUSED) {
				return fmt.Errorf("%w\n%s", err, why.Refused(f.controlPlane(c.Context())))
			} else if err != nil {
				return err
			}
			answer, err := why.Ask(src, q, f.policy)
			if err != nil {
				return err
			}
			return f.publish(answer.Verdict, render.Diagnosis(answer))
		},
	}
	c.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "Look at the whole cluster, as is done when no namespace is given")
	return c
}

// controlPlane names where the API server of the kubeconfig's context should be running.
func (f *rehearsalFlags) controlPlane(ctx context.Context) string {
	_, at, _ := f.connect() // it has just been tried
	for _, l := range lab.All(home()) {
		if status := l.Status(ctx); status.Server == at.Server && len(status.ControlPlane) > 0 {
			return textfmt.Some(status.ControlPlane, 3)
		}
	}
	return "the control-plane node behind " + at.Server
}

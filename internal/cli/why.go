package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/live"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/source"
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
			src, err := interruptibly(c.Context(), func() (source.Source, error) { return f.source(c.Context(), live.Options{}) })
			if err != nil {
				return err
			}
			answer, err := why.Ask(src, q, f.policy)
			if err != nil {
				return err
			}
			return f.write(answer, report.WriteDiagnosis)
		},
	}
	c.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "Look at the whole cluster, as is done when no namespace is given")
	return c
}

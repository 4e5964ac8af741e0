package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/history"
	"github.com/kubedry/kubedry/internal/report"
)

func (f *rehearsalFlags) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history [ID]",
		Short: "List the changes that were shipped from here, or show one",
		Example: `  kubedry history
  kubedry history 5f3a9c21 --report json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := f.validate(); err != nil {
				return err
			}
			store, out := history.At(home()), f.streams.Out
			if len(args) == 0 {
				all, unread := store.All()
				if f.report == "json" {
					return errors.Join(report.Encode(out, all), unread)
				}
				return errors.Join(report.WriteHistory(out, all), unread)
			}
			record, err := store.Get(args[0])
			if err != nil {
				return err
			}
			if f.report == "json" {
				return report.Encode(out, record)
			}
			return report.WriteShipment(out, record, terminalOf(out), report.TargetPart, report.ChainPart, report.DiffPart, report.PredictionPart, report.OutcomePart)
		},
	}
}

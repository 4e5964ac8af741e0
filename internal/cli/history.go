package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/ship/history"
)

func (f *rehearsalFlags) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history [ID]",
		Short: "List the changes that were shipped from here, or show one",
		Example: `  kubedry history
  kubedry history 5f3a9c21 --report json`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: inTurn(changeIDs),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return f.listHistory()
			}
			if err := f.validate(); err != nil {
				return err
			}
			record, err := history.At(home()).Get(args[0])
			if err != nil {
				return err
			}
			return errors.Join(f.writeFiles(render.Shipment(record)), f.writeOut(render.Shipment(record)))
		},
	}
}

func (f *rehearsalFlags) listHistory() error {
	if err := f.validatePlain("without an ID, history"); err != nil {
		return err
	}
	all, unread := history.At(home()).All()
	return errors.Join(f.print(render.History(all)), unread)
}

package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/ship/history"
)

func newHistoryCommand(con *console) *cobra.Command {
	var output reportFlags
	c := &cobra.Command{
		Use:   "history [ID]",
		Short: "List the changes that were shipped from this machine, or show one",
		Example: `  kubedry history
  kubedry history 5f3a9c21 --report json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeInTurn(completeChangeIDs),
		RunE: func(c *cobra.Command, args []string) error {
			if err := output.parse(c); err != nil {
				return err
			}
			if len(args) == 0 {
				return listHistory(con, &output)
			}
			record, err := history.At(home()).Get(args[0])
			if err != nil {
				return err
			}
			return output.write(con, render.Shipment(record))
		},
	}
	output.addTo(c)
	acceptGlobalFlags(c)
	return c
}

// listHistory lists the records that can be read, and returns an error for the others.
func listHistory(con *console, output *reportFlags) error {
	var format plainFormat
	if format.Set(output.format) != nil || len(output.files) > 0 {
		return errors.New("without an ID, history writes only text or json, and only to standard output")
	}
	records, unreadable := history.At(home()).All()
	return errors.Join(format.print(con, render.History(records)), unreadable)
}
